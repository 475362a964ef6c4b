#include "compiler/lowering/rows.h"
#include "ir/infer_rows.h"
#include "ir/tensor_maps.h"

namespace moose {
namespace {

// As Float64 or Ring128, in the same order.
Wire Widened(Wire x) {
  if (kFloats.Has(x.dtype())) return Cast(x, DType::kFloat64);
  const Wire wide = Cast(x, DType::kRing128);
  return x.dtype() == DType::kRing64 ? SignExtend(wide, 64) : wide;
}

Wire SortedOrder(const Node& node, Wire keys, const Dims& x) {
  return Emit(Op::kArgsort, {Widened(View(keys, KeysInLines(node, keys.dims(), x)))},
              {-1, int64_t{node.Flag("descending")}});
}

Wire Ordered(const Node& node, Wire first, Wire x) {
  if (node.op == Op::kGather && first.dtype() != DType::kUint64) {
    Refuse(InvalidArgument("the indices must be Uint64"));
  }
  const Dims indices = first.dims();
  const AlongLastAxis along(node, x.dims(), node.op == Op::kGather ? &indices : nullptr);
  return along(x, [&](Wire lines) {
    switch (node.op) {
      case Op::kGather:
        return Pick(Regrouped(Cast(first, DType::kRing64), {ElementCount(indices)}), lines);
      case Op::kShuffle:
        return Pick(DrawPermutation(x.builder(), x.host(), x.host(), {lines.dims().back()})[0],
                    lines);
      case Op::kArgsort: return SortedOrder(node, first, x.dims());
      default: return Pick(SortedOrder(node, first, x.dims()), lines);
    }
  });
}

Wire Range(Wire x, int axis, int64_t start, int64_t length) {
  return View(x, Layout::Range(x.dims(), axis, start, length));
}

// The matches come first, in the order of the first table.
Clear Joined(std::span<const Clear> operands) {
  CheckJoinOperands(operands.size());
  Clear result = operands[1];
  if (!(kFixed | kFloats).Has(result.dtype))
    Refuse(InvalidArgument("the rows must be real numbers"));
  Builder& builder = result.wire.builder();
  const RoleId host = result.wire.host();
  std::vector<Wire> ids;
  int64_t fewest = kMaxElements, first = 0;
  for (size_t i = 0; i < operands.size(); i += 2) {
    const Clear &own = operands[i], &rows = operands[i + 1];
    CheckSameType(result, rows);
    const Layout vector = IdsOfRows(own.dtype, own.wire.dims(), rows.wire.dims());
    ids.push_back(Cast(View(own.wire, vector), DType::kRing128));
    fewest = std::min(fewest, vector.dims[0]);
    result.bound = result.bound.Or(rows.bound).Or({0, Power(result.precision.fractional)});
  }
  const Wire match = builder.Emit(Op::kMatch, host, ids);
  const Wire matched =
      Extract(Range(match, 0, match.dims()[0] - fewest, fewest), 0, 1, DType::kBit);
  const DType dtype = result.wire.dtype();
  std::vector<Wire> lines = {Regrouped(Cast(matched, dtype), {1, fewest})
                             << result.precision.fractional};
  for (size_t t = 0; t < ids.size(); ++t) {
    const Wire rows = operands[2 * t + 1].wire;
    lines.push_back(Pick(Range(match, 0, first, fewest), View(rows, Transposed(rows.dims()))));
    first += rows.dims()[0];
  }
  const Wire all = Emit(Op::kMux, {matched, builder.Emit(Op::kConcat, host, lines, {0}),
                                   builder.Scalar(host, dtype, 0)});
  result.wire = View(all, Transposed(all.dims()));
  return result;
}

Clear Grouped(const Node& node, Wire valid, const Clear& keys, Clear values) {
  CheckSameType(keys, values);
  const Dims dims = OrRefuse(GroupedDims(node, valid.dims(), keys.wire.dims(), values.wire.dims()));
  const DType dtype = values.wire.dtype();
  const int f = values.precision.fractional, spare = WordBits(dtype) - BitLength(dims[0]) - 1;
  if (values.is_fixed() && f >= spare)
    Refuse(InvalidArgument("the type cannot count {} rows", dims[0]));
  if (values.is_fixed()) values = LimitedToBits(values, spare);
  const Wire groups =
      Cast(Emit(Op::kGroupBy, {valid, Widened(keys.wire), Widened(values.wire)}, node.attributes),
           dtype);
  values.wire = f == 0 ? groups
                       : Emit(Op::kConcat,
                              {Range(groups, 1, 0, 1) << f, Range(groups, 1, 1, dims[1] - 1)}, {1});
  values.bound = values.bound.Or({0, Power(f)}).Times(std::max<int64_t>(dims[0], 1)).Or(keys.bound);
  return values;
}

}  // namespace

Clear RowsOnHost(const Node& node, std::span<const Clear> operands) {
  const Wire first = operands[0].wire;
  Clear x = operands.back();
  const Dims dims = x.wire.dims();
  switch (node.op) {
    case Op::kCumSum:
      return SumBy(x, dims[OrRefuse(ResolveAxis(node.Int("axis"), dims))],
                   [&](Wire part) { return Emit(Op::kCumSum, {part}, node.attributes); });
    case Op::kSumTo: {
      const Dims shape = ShapeValue(operands[0]);
      return SumBy(x, TermsOfSumTo(dims, shape), [&](Wire part) { return SumTo(part, shape); });
    }
    case Op::kScatter: {
      if (operands[1].dtype != DType::kUint64)
        Refuse(InvalidArgument("the numbers must be Uint64"));
      const Wire numbers = Cast(operands[1].wire, DType::kRing64);
      return SumBy(x, ElementCount(dims),
                   [&](Wire part) { return Scattered(numbers, part, ShapeValue(operands[0])); });
    }
    case Op::kJoin: return Joined(operands);
    case Op::kGroupBy: return Grouped(node, first, operands[1], x);
    case Op::kArgsort: {
      const bool as_ring = node.result.dtype == DType::kRing64;
      return Clear::Plain(
          Cast(Ordered(node, first, x.wire), as_ring ? DType::kRing64 : DType::kUint64));
    }
    default: x.wire = Ordered(node, first, x.wire); return x;
  }
}

}  // namespace moose
