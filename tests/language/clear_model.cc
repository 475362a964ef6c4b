#include "tests/language/clear_model.h"

#include <cmath>

namespace moose::test {
namespace {

// Below 2^63 a long double holds every whole number.
Cell Outward(Real low, Real high, uint128 word) {
  const auto slack = [](Real x) { return std::abs(x) < 0x1p63L ? 0 : std::abs(x) * 0x1p-61L; };
  return {low - slack(low), high + slack(high), word};
}

}  // namespace

Real Cell::magnitude() const { return std::max(-low, high); }

Cell operator+(Cell x, Cell y) { return Outward(x.low + y.low, x.high + y.high, x.word + y.word); }
Cell operator-(Cell x) { return {-x.high, -x.low, -x.word}; }

Cell operator*(Cell x, Cell y) {
  const auto [low, high] =
      std::minmax({x.low * y.low, x.low * y.high, x.high * y.low, x.high * y.high});
  return Outward(low, high, x.word * y.word);
}

Cell Hull(Cell x, Cell y) { return {std::min(x.low, y.low), std::max(x.high, y.high)}; }
Cell Larger(Cell x, Cell y) { return {std::max(x.low, y.low), std::max(x.high, y.high)}; }

Cell Shifted(Cell x, int amount) {
  return {std::floor(std::ldexp(x.low, amount)), std::ceil(std::ldexp(x.high, amount)), x.word};
}

Cell Approximately(Real a, Real b, int f) {
  const auto around = [&](Real y) {
    const Real error = 2 + std::abs(y);
    return Outward(std::ceil(std::ldexp(y, f) - error), std::floor(std::ldexp(y, f) + error), 0);
  };
  return Hull(around(a), around(b));
}

Array Array::Of(const Dims& dims, const std::function<Cell(const Index&)>& cell) {
  Array array{dims};
  Index index(dims.size());
  for (int64_t flat = 0; flat < ElementCount(dims); ++flat) {
    array.cells.push_back(cell(index));
    for (size_t axis = dims.size(); axis-- > 0 && ++index[axis] == dims[axis];) index[axis] = 0;
  }
  return array;
}

Cell Array::At(const Index& index) const {
  int64_t flat = 0;
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    flat = flat * dims[axis] + (dims[axis] == 1 ? 0 : index[index.size() - dims.size() + axis]);
  }
  return cells.at(flat);
}

Real Array::magnitude() const {
  Real largest = 0;
  for (const Cell& cell : cells) largest = std::max(largest, cell.magnitude());
  return largest;
}

std::optional<Dims> JointDims(const Dims& x, const Dims& y) {
  Dims joint;
  for (size_t back = std::max(x.size(), y.size()); back > 0; --back) {
    const int64_t a = back > x.size() ? 1 : x[x.size() - back];
    const int64_t b = back > y.size() ? 1 : y[y.size() - back];
    if (a != b && a != 1 && b != 1) return std::nullopt;
    joint.push_back(a == 1 ? b : a);
  }
  return joint;
}

Array Reduced(const Array& x, int axis, const std::function<Cell(const std::vector<Cell>&)>& line) {
  Dims dims = x.dims;
  dims.erase(dims.begin() + axis);
  return Array::Of(dims, [&](Index index) {
    std::vector<Cell> cells;
    for (index.insert(index.begin() + axis, 0); index[axis] < x.dims[axis]; ++index[axis]) {
      cells.push_back(x.At(index));
    }
    return line(cells);
  });
}

}  // namespace moose::test
