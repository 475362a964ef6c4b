// What the language means, stated again in the clear and with none of the engine's code.
// Rounding may go either way, so an element is the interval of the values that it may have.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "ir/tensor.h"

namespace moose::test {

using Real = long double;

// Whole numbers: bits, positions, and fixed point in units of its last place. A ring element is
// certain, and is `word`.
struct Cell {
  Real low = 0, high = 0;
  uint128 word = 0;

  static Cell Exactly(Real x) { return {x, x}; }
  static Cell Word(uint128 x) { return {.word = x}; }
  // The bit that is 1 if `surely`, 0 unless `possibly`, and otherwise either.
  static Cell Bit(bool surely, bool possibly) { return {Real(surely), Real(possibly)}; }
  Real magnitude() const;
};

// These allow for their own rounding.
Cell operator+(Cell x, Cell y);
Cell operator-(Cell x);
Cell operator*(Cell x, Cell y);
Cell Hull(Cell x, Cell y);
Cell Larger(Cell x, Cell y);
// x·2^amount, rounded either way.
Cell Shifted(Cell x, int amount);
// The promise for real functions, 2^-f·(2 + |y|), around the real values from `a` to `b`.
Cell Approximately(Real a, Real b, int f);

using Index = std::vector<int64_t>;

struct Array {
  Dims dims;
  std::vector<Cell> cells;

  static Array Of(const Dims& dims, const std::function<Cell(const Index&)>& cell);

  // Broadcasts: the index may have more axes, and any position along an axis of extent 1.
  Cell At(const Index& index) const;
  Real magnitude() const;
};

// Empty if the shapes do not broadcast.
std::optional<Dims> JointDims(const Dims& x, const Dims& y);

// Maps each line along `axis` to one cell.
Array Reduced(const Array& x, int axis, const std::function<Cell(const std::vector<Cell>&)>& line);

}  // namespace moose::test
