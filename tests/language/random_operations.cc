// The operations of random programs, each with its meaning.
#include <cmath>
#include <numeric>

#include "tests/language/random_program.h"

namespace moose::test {
namespace {

using Cells = std::vector<Cell>;

constexpr DTypeSet kCounts{DType::kUint64};
constexpr DTypeSet kSigned = kFixed | kRings;
constexpr DTypeSet kOrdered = kSigned | kCounts;
constexpr DTypeSet kAll = kOrdered | kBits;

int128 Signed(Cell x, DType ring) {
  return ring == DType::kRing64 ? static_cast<int64_t>(x.word) : static_cast<int128>(x.word);
}

Cell Less(Cell x, Cell y, DType dtype) {
  if (kRings.Has(dtype)) return Cell::Exactly(Signed(x, dtype) < Signed(y, dtype));
  return Cell::Bit(x.high < y.low, x.low < y.high);
}

Cell Not(Cell bit) { return {1 - bit.high, 1 - bit.low}; }
Cell Xor(Cell x, Cell y) { return Larger(x * Not(y), Not(x) * y); }

Cell Equal(Cell x, Cell y, DType dtype) { return Not(Less(x, y, dtype)) * Not(Less(y, x, dtype)); }

Cell Mux(Cell bit, Cell x, Cell y) { return bit.low == 1 ? x : bit.high == 0 ? y : Hull(x, y); }

Cell Maximum(const Cells& cells, DType dtype) {
  return std::accumulate(cells.begin(), cells.end(), cells[0], [&](Cell x, Cell y) {
    return kRings.Has(dtype) ? Mux(Less(x, y, dtype), y, x) : Larger(x, y);
  });
}

Cell Total(const Cells& cells) { return std::accumulate(cells.begin(), cells.end(), Cell{}); }

// The positions that no earlier value surely reaches, and no later one surely exceeds.
Cell FirstLargest(const Cells& line) {
  std::optional<Cell> positions;
  for (size_t i = 0; i < line.size(); ++i) {
    bool may_win = true;
    for (size_t j = 0; j < line.size(); ++j) {
      may_win &= j < i ? line[i].high > line[j].low : line[i].high >= line[j].low;
    }
    if (may_win) positions = Hull(positions.value_or(Cell::Exactly(i)), Cell::Exactly(i));
  }
  return positions.value();
}

bool IsCertain(const Array& x) {
  return std::ranges::all_of(x.cells, [](const Cell& cell) { return cell.low == cell.high; });
}

}  // namespace

void RandomProgram::Arithmetic() {
  const std::string op = dice_.Pick({"Add", "Sub", "Mul", "Mul", "Mul", "AddN"});
  const Value first = Any(kOrdered);
  Values operands = Partners(first, op == "AddN" ? dice_.Between(1, 9) : 2);
  const Kind kind = Align(operands);
  Elementwise(op, operands, kind, [&](const Cells& x) {
    if (op != "Mul") return op == "Sub" ? x[0] + -x[1] : Total(x);
    NoteProduct(kind, (x[0] * x[1]).magnitude());
    return Shifted(x[0] * x[1], -kind.fractional);
  });
}

void RandomProgram::Dot() {
  const Value first = Any(kOrdered);
  const Dims& dims = first.array.dims;
  if (dims.empty() || dims.size() > 2) return;
  const bool on_left = dice_.OneIn(2);
  const int64_t terms = on_left ? dims.back() : dims.front();
  Values operands = {first};
  for (const Value& other : values_) {
    const Dims& d = other.array.dims;
    const bool suits = other.kind == first.kind && !d.empty() && d.size() <= 2 &&
                       (on_left ? d.front() : d.back()) == terms;
    if (suits && operands.size() == 1 && dice_.OneIn(2)) operands.push_back(other);
  }
  if (operands.size() == 1) {
    Dims own = {terms};
    if (!dice_.OneIn(3)) own.insert(on_left ? own.end() : own.begin(), dice_.Between(1, 4));
    operands.push_back(Fresh(first.kind, own));
  }
  if (!on_left) std::swap(operands[0], operands[1]);
  const Array &x = operands[0].array, &y = operands[1].array;
  Dims result(x.dims.begin(), x.dims.end() - 1);
  result.insert(result.end(), y.dims.begin() + 1, y.dims.end());
  Emit("Dot", operands, first.kind, Array::Of(result, [&](const Index& index) {
         const int64_t row = x.dims.size() == 2 ? index.front() : 0;
         Cells products;
         Real size = 0;
         for (int64_t k = 0; k < terms; ++k) {
           products.push_back(x.At({row, k}) *
                              y.At(y.dims.size() == 2 ? Index{k, index.back()} : Index{k}));
           size += products.back().magnitude();
         }
         NoteProduct(first.kind, size);
         return Shifted(Total(products), -first.kind.fractional);
       }));
}

void RandomProgram::Reduce() {
  const std::string op = dice_.Pick({"Sum", "Sum", "Mean", "Argmax"});
  const Value x = Any(op == "Sum" ? kOrdered : kFixed);
  const size_t rank = x.array.dims.size();
  const bool whole = rank == 0 || dice_.OneIn(4);
  const Array array = whole ? Array{{std::ssize(x.array.cells)}, x.array.cells} : x.array;
  const int axis = whole ? 0 : static_cast<int>(dice_.Below(std::ssize(array.dims)));
  const std::string along = whole ? "" : fmt::format("axis = {}", Spelled(axis, rank));
  const int64_t extent = array.dims[axis];
  const int f = x.kind.fractional;
  if (op == "Sum") {
    Emit("Sum{" + along + "}", Values{x}, x.kind, Reduced(array, axis, Total));
  } else if (op == "Mean" && extent > 0) {
    Emit("Mean{" + along + "}", Values{x}, x.kind, Reduced(array, axis, [&](const Cells& line) {
           const Cell sum = Total(line);
           return Approximately(std::ldexp(sum.low, -f) / extent, std::ldexp(sum.high, -f) / extent,
                                f);
         }));
  } else if (extent > 0 && !whole) {
    Emit(fmt::format("Argmax{{{}, upmost_index = {}}}", along, extent), Values{x}, {DType::kUint64},
         Reduced(array, axis, FirstLargest));
  }
}

void RandomProgram::Compare() {
  const std::string op = dice_.Pick({"Less", "Greater", "Equal", "EqualZero", "Msb"});
  const bool binary = op != "EqualZero" && op != "Msb";
  const Value first = Any(op == "Msb" ? kSigned : kOrdered);
  Values operands = Partners(first, binary ? 2 : 1);
  const DType dtype = Align(operands).dtype;
  Elementwise(op, operands, {DType::kBit}, [&](const Cells& x) {
    const Cell y = binary ? x[1] : Cell{};
    if (op == "Greater") return Less(y, x[0], dtype);
    return op.starts_with("Equal") ? Equal(x[0], y, dtype) : Less(x[0], y, dtype);
  });
}

void RandomProgram::Choose() {
  const bool is_mux = dice_.OneIn(2);
  const Value first = Any(is_mux ? kAll : kOrdered);
  Values operands = Partners(first, is_mux ? 2 : dice_.Between(1, 4));
  const Kind kind = Align(operands);
  if (!is_mux) {
    return Elementwise("Maximum", operands, kind,
                       [&](const Cells& x) { return Maximum(x, kind.dtype); });
  }
  const Value bit =
      Partner({DType::kBit}, JointDims(operands[0].array.dims, operands[1].array.dims).value());
  if (kind.is_word() && !IsCertain(bit.array)) return;
  operands.insert(operands.begin(), bit);
  Elementwise("Mux", operands, kind, [](const Cells& x) { return Mux(x[0], x[1], x[2]); });
}

void RandomProgram::Unary() {
  const std::string op = dice_.Pick({"Neg", "Abs", "Relu", "Sign", "Floor", "Identity"});
  const Value x = Any(op == "Floor" ? kFixed : op == "Identity" ? kAll : kSigned);
  const int f = x.kind.fractional;
  const auto floor = [&](Real units) { return std::ldexp(std::floor(std::ldexp(units, -f)), f); };
  Elementwise(op, {x}, x.kind, [&](const Cells& cells) {
    const Cell c = cells[0], one{std::ldexp(1.0L, f), std::ldexp(1.0L, f), 1};
    if (op == "Abs") return Maximum({c, -c}, x.kind.dtype);
    if (op == "Relu") return Maximum({c, {}}, x.kind.dtype);
    if (op == "Sign") return Mux(Less(c, {}, x.kind.dtype), -one, one);
    if (op == "Floor") return Cell{floor(c.low), floor(c.high)};
    return op == "Neg" ? -c : c;
  });
}

// Each is monotone, and is used only where it is surely defined.
void RandomProgram::RealFunction() {
  struct Function {
    std::string op;
    Real (*at)(Real);
    bool needs_positive = false;
  };
  const Function function =
      dice_.Pick<Function>({{"Exp", [](Real x) { return std::exp(x); }},
                            {"Sigmoid", [](Real x) { return 1 / (1 + std::exp(-x)); }},
                            {"Tanh", [](Real x) { return std::tanh(x); }},
                            {"Log", [](Real x) { return std::log(x); }, true},
                            {"Sqrt", [](Real x) { return std::sqrt(x); }, true},
                            {"Div", [](Real x) { return 1 / x; }, true}});
  const Value x = Any(kFixed);
  const int f = x.kind.fractional;
  // Other types may be refused; tests/reals covers them.
  if (f < 6 || f > 40 || 2 * (x.kind.integral + f) > x.kind.ring_bits()) return;
  const auto real = [&](Real units) { return std::ldexp(units, -f); };
  const bool divides = function.op == "Div";
  const auto defined = [&](const Cell& c) { return c.low > 0 || (divides && c.high < 0); };
  if (function.needs_positive && !std::ranges::all_of(x.array.cells, defined)) return;
  if (function.op == "Exp" && real(x.array.magnitude()) > 500) return;
  const Values operands = divides ? Values{Partner(x.kind, x.array.dims), x} : Values{x};
  if (operands[0].kind != x.kind) return;
  Elementwise(function.op, operands, x.kind, [&](const Cells& cells) {
    const Real a = function.at(real(cells.back().low)), b = function.at(real(cells.back().high));
    if (!divides) return Approximately(a, b, f);
    const Real low = real(cells[0].low), high = real(cells[0].high);
    return Hull(Approximately(low * a, low * b, f), Approximately(high * a, high * b, f));
  });
}

void RandomProgram::Cast() {
  const Value x = Any(kAll);
  const Kind to = RandomKind(kAll);
  const bool from_bit = x.kind.dtype == DType::kBit, from_word = x.kind.is_word();
  if (to.dtype == DType::kBit) {
    return Elementwise("Cast", {x}, to,
                       [&](const Cells& c) { return Not(Equal(c[0], {}, x.kind.dtype)); });
  }
  if (to.is_fixed()) {
    return Elementwise("Cast", {x}, to, [&](const Cells& c) {
      const Cell whole = Cell::Exactly(static_cast<Real>(Signed(c[0], x.kind.dtype))) + Cell{};
      return Shifted(from_word ? whole : c[0], to.fractional - x.kind.fractional);
    });
  }
  if (x.kind.is_fixed() || !IsCertain(x.array)) return;
  Elementwise("Cast", {x}, to, [&](const Cells& c) {
    uint128 word = from_word ? c[0].word : static_cast<uint128>(c[0].low);
    if (!from_bit && std::min(x.kind.ring_bits(), to.ring_bits()) == 64) word &= ~uint64_t{0};
    return to.is_word() ? Cell::Word(word) : Cell::Exactly(static_cast<Real>(word));
  });
}

void RandomProgram::Bitwise() {
  const Value x = Any(kBits | kRings);
  const bool on_bits = x.kind.dtype == DType::kBit;
  if (dice_.OneIn(2)) {
    const std::string op = dice_.Pick({"And", "Or", "Xor"});
    return Elementwise(op, Partners(x, 2), x.kind, [&](const Cells& c) {
      const uint128 a = c[0].word, b = c[1].word;
      if (!on_bits) return Cell::Word(op == "And" ? a & b : op == "Or" ? a | b : a ^ b);
      return op == "And" ? c[0] * c[1] : op == "Or" ? Larger(c[0], c[1]) : Xor(c[0], c[1]);
    });
  }
  const Kind ring = on_bits ? RandomKind(kRings) : x.kind;
  const int top = ring.ring_bits() - 1;
  const auto at = dice_.Pick<int64_t>({0, 1, top - 1, top, dice_.Below(top)});
  const auto word = [&](const Cells& c) {
    return top == 63 ? c[0].word & ~uint64_t{0} : c[0].word;
  };
  const auto with = [&](std::string_view op) { return fmt::format("{} = {}}}", op, at); };
  const int64_t choice = dice_.Below(4);
  if (on_bits && (choice < 2 || !IsCertain(x.array))) {
    Elementwise("Neg", {x}, x.kind, [](const Cells& c) { return Not(c[0]); });
  } else if (on_bits) {
    Elementwise(with("RingInject{bit_idx"), {x}, ring,
                [&](const Cells& c) { return Cell::Word(uint128{c[0].low == 1} << at); });
  } else if (choice < 2) {
    Elementwise(with(choice ? "Shl{amount" : "Shr{amount"), {x}, ring,
                [&](const Cells& c) { return Cell::Word(choice ? word(c) << at : word(c) >> at); });
  } else if (choice == 2) {
    Elementwise(with("BitExtract{bit_idx"), {x}, {DType::kBit},
                [&](const Cells& c) { return Cell::Exactly(word(c) >> at & 1); });
  } else if (x.array.cells.size() <= 8) {
    Dims dims = x.array.dims;
    dims.insert(dims.begin(), top + 1);
    Emit("BitDecompose", Values{x}, {DType::kBit}, Array::Of(dims, [&](const Index& index) {
           return Cell::Exactly(x.array.At(index).word >> index[0] & 1);
         }));
    if (dice_.OneIn(2)) Emit("BitCompose", Values{values_.back()}, ring, x.array);
  }
}

void RandomProgram::Rearrange() {
  const Value x = Any(kAll);
  Dims dims = x.array.dims;
  const size_t rank = dims.size();
  const auto picked = [&](const std::function<Index(Index)>& from) {
    return Array::Of(dims, [&](const Index& index) { return x.array.At(from(index)); });
  };
  const int64_t choice = dice_.Below(7), axis = dice_.Between(0, std::ssize(dims));
  if (choice == 0) {
    std::ranges::reverse(dims);
    Emit("Transpose", Values{x}, x.kind,
         picked([](Index i) { return Index(i.rbegin(), i.rend()); }));
  } else if (choice == 1) {
    dims.insert(dims.begin() + axis, 1);
    Emit(fmt::format("ExpandDims{{axis = [{}]}}", Spelled(axis, rank + 1)), Values{x}, x.kind,
         {dims, x.array.cells});
  } else if (choice == 2) {
    dims.erase(std::remove(dims.begin(), dims.end(), 1), dims.end());
    Emit("Squeeze", Values{x}, x.kind, {dims, x.array.cells});
  } else if (choice == 3) {
    std::ranges::sort(dims);
    if (dice_.OneIn(2)) dims = {ElementCount(dims)};
    Emit("Reshape", {x.text, ShapeOf(dims)}, x.kind, {dims, x.array.cells});
  } else if (choice == 4) {
    for (int64_t& extent : dims) extent = extent == 1 ? dice_.Below(4) : extent;
    if (ElementCount(dims) < 50) dims.insert(dims.begin(), dice_.Between(1, 3));
    Emit("Broadcast", {ShapeOf(dims), x.text}, x.kind, picked([](Index i) { return i; }));
  } else if (choice == 5 && rank > 0) {
    dims = {std::ranges::min(dims)};
    Emit("Diag", Values{x}, x.kind, picked([&](Index i) { return Index(rank, i[0]); }));
  } else if (axis < rank && dims[axis] > 0) {
    const int64_t index = dice_.Below(dims[axis]), spelled = Spelled(index, dims[axis]);
    Emit(fmt::format("IndexAxis{{axis = {}, index = {}}}", Spelled(axis, rank), spelled), Values{x},
         x.kind,
         Reduced(x.array, static_cast<int>(axis), [&](const Cells& line) { return line[index]; }));
  }
}

void RandomProgram::Slice() {
  const Value x = Any(kAll);
  Dims dims = x.array.dims;
  if (dims.empty()) return;
  std::vector<Index> kept(dice_.Between(1, std::ssize(dims)));
  std::vector<std::string> ranges;
  for (size_t axis = 0; axis < kept.size(); ++axis) {
    const int64_t extent = dims[axis], start = dice_.Below(extent / 2 + 1);
    const int64_t end = extent - dice_.Below(extent / 2 + 1), step = dice_.Pick({1, 1, 2, -1, -3});
    for (int64_t i = step > 0 ? start : end - 1; i >= start && i < end; i += step) {
      kept[axis].push_back(i);
    }
    dims[axis] = std::ssize(kept[axis]);
    const int64_t first = Spelled(start, extent);
    ranges.push_back(
        fmt::format("{{start = {}, end = {}, step = {}}}", first, Spelled(end, extent), step));
  }
  Emit(fmt::format("Slice{{slice = [{}]}}", fmt::join(ranges, ", ")), Values{x}, x.kind,
       Array::Of(dims, [&](Index index) {
         for (size_t axis = 0; axis < kept.size(); ++axis) index[axis] = kept[axis][index[axis]];
         return x.array.At(index);
       }));
}

void RandomProgram::Concat() {
  const Value first = Any(kAll);
  Dims dims = first.array.dims;
  if (dims.empty() || first.array.cells.size() > 200) return;
  const int64_t axis = dice_.Below(std::ssize(dims));
  Values parts = {first};
  for (const Value& other : values_) {
    Dims others = other.array.dims;
    if (others.size() == dims.size()) others[axis] = dims[axis];
    if (other.kind.dtype == first.kind.dtype && others == dims && parts.size() < 4 &&
        dice_.OneIn(2)) {
      parts.push_back(other);
    }
  }
  dims[axis] = dice_.Below(3);
  if (dice_.OneIn(2)) parts.insert(parts.begin(), Fresh(first.kind, dims));
  const Kind kind = Align(parts);
  dims[axis] = 0;
  for (const Value& part : parts) dims[axis] += part.array.dims[axis];
  Emit(fmt::format("Concat{{axis = {}}}", Spelled(axis, dims.size())), parts, kind,
       Array::Of(dims, [&](Index index) {
         const Value* part = parts.data();
         while (index[axis] >= part->array.dims[axis]) index[axis] -= part++->array.dims[axis];
         return part->array.At(index);
       }));
}

}  // namespace moose::test
