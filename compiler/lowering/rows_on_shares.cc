#include "compiler/lowering/rows.h"
#include "ir/infer_rows.h"
#include "ir/tensor_maps.h"
#include "protocols/guard.h"
#include "protocols/order.h"
#include "protocols/rows/group_by.h"
#include "protocols/rows/join.h"
#include "protocols/rows/short_sort.h"
#include "protocols/rows/sort.h"

namespace moose {
namespace {

const Ordering& OrderOf(const Node& node, const Number& keys, DType dtype, const Dims& x,
                        Orderings& orderings) {
  const Number lines = Narrowed(View(keys, KeysInLines(node, keys.shares.dims, x)));
  const Dims& dims = lines.shares.dims;
  const bool descending = node.Flag("descending"), is_unsigned = dtype == DType::kUint64;
  const std::tuple key(IdentityOf(lines.shares), dims, descending, is_unsigned);
  if (const auto found = orderings.find(key); found != orderings.end()) {
    const auto& [bound, ordering] = found->second;
    if (lines.bound.below <= bound.below && lines.bound.above <= bound.above) return ordering;
    orderings.erase(found);
  }
  Trio& trio = *keys.shares.trio;
  const Builder::Hoisting hoisting(trio.builder(), lines.shares.loop());
  const Ordering ordering = PaysToCompareAllPairs(lines)
                                ? OrderByAllPairs(lines, descending)
                                : SortedOrder(trio, SortKeys(lines, descending, is_unsigned), dims);
  return orderings.try_emplace(key, lines.bound, ordering).first->second.second;
}

Number Sorted(const Node& node, const Number& keys, DType dtype, const Number& x,
              Orderings& orderings) {
  const AlongLastAxis along(node, x.shares.dims);
  const Ordering& ordering = OrderOf(node, keys, dtype, x.shares.dims, orderings);
  if (node.op == Op::kArgsort) {
    const int64_t extent = along.there.dims.back();
    return {x.guard, View(Sources(*x.shares.trio, ordering, along.there.dims), along.back),
            Bound::Of(std::max<int64_t>(extent - 1, 0))};
  }
  Number checked = x;
  x.guard->Tighten(checked);
  return x.With(along(x.shares, [&](const Shared& lines) { return ordering.Apply(lines); }),
                checked.bound);
}

Number Gathered(const Node& node, const Number& indices, DType dtype, const Number& x) {
  if (dtype != DType::kUint64) Refuse(InvalidArgument("the indices must be Uint64"));
  const AlongLastAxis along(node, x.shares.dims, &indices.shares.dims);
  const int64_t extent = along.there.dims.back();
  const Number flat = View(indices, Layout::Dense({indices.shares.count()}));
  const auto gather = [&](const Shared& lines) {
    if (flat.shares.is_public()) {
      Dims dims = lines.dims;
      dims.back() = flat.shares.count();
      return MapLinear(lines, dims,
                       [&](Wire part) { return Pick(flat.shares.CopyAt(part.host()), part); });
    }
    if (flat.bound.below > 0 || flat.bound.above >= extent) {
      const Number last = flat.With(Shared::Constant(*lines.trio, DType::kRing64, extent - 1),
                                    Bound::Of(extent - 1));
      x.guard->ReportDomain(IsNegative(flat) + Less(last, flat),
                            fmt::format("an index is not below {}", extent));
    }
    return Gather(flat.shares, lines);
  };
  return x.With(along(x.shares, gather), x.bound);
}

Number ByColumns(const Number& matrix) { return View(matrix, Transposed(matrix.shares.dims)); }

Number Joined(const Node& node, std::span<const Number> operands) {
  CheckJoinOperands(operands.size());
  const Number& like = operands[1];
  if (!like.fixed) Refuse(InvalidArgument("the rows must be fixed point"));
  std::vector<JoinedTable> tables;
  Dims result = {kMaxElements, 1};
  for (size_t i = 0; i < operands.size(); i += 2) {
    const Number &ids = operands[i], &rows = operands[i + 1];
    CheckSameType(like, rows);
    CheckSameType(operands[0], ids);
    const DType dtype = ids.fixed ? DType::kFixed64 : ids.ring();
    tables.push_back(
        {View(ids, IdsOfRows(dtype, ids.shares.dims, rows.shares.dims)), ByColumns(rows)});
    result = {std::min(result[0], rows.shares.dims[0]), result[1] + rows.shares.dims[1]};
  }
  if (result[0] == 0) return like.With(Shared::Zero(*like.shares.trio, like.ring(), result), {});
  return ByColumns(node.Flag("by_tags") ? JoinByTags(tables) : Join(tables));
}

Number Grouped(const Node& node, const Shared& valid, const Number& keys, const Number& values) {
  CheckSameType(keys, values);
  const Dims dims = OrRefuse(GroupedDims(node, valid.dims, keys.shares.dims, values.shares.dims));
  if (dims[0] == 0) return values.With(Shared::Zero(*valid.trio, values.ring(), dims), {});
  return ByColumns(GroupBy(valid, ByColumns(keys), ByColumns(values),
                           {node.Int("minima"), node.Int("maxima"), node.Int("min_count")}));
}

}  // namespace

Number RowsOnShares(const Node& node, std::span<const Number> operands, DType first,
                    const Dims& shape, Orderings& orderings) {
  const Number& x = operands.back();
  const Dims& dims = x.shares.dims;
  switch (node.op) {
    case Op::kCumSum:
      return SumBy(x, dims[OrRefuse(ResolveAxis(node.Int("axis"), dims))], dims,
                   [&](Wire part) { return Emit(Op::kCumSum, {part}, node.attributes); });
    case Op::kSumTo:
      if (dims == shape) return x;
      return SumBy(x, TermsOfSumTo(dims, shape), shape,
                   [&](Wire part) { return SumTo(part, shape); });
    case Op::kScatter: {
      const Shared& numbers = operands[0].shares;
      if (!numbers.is_public() || operands[0].fixed) {
        Refuse(InvalidArgument("the numbers must be Uint64 that all three members know"));
      }
      return SumBy(x, x.shares.count(), shape,
                   [&](Wire part) { return Scattered(numbers.CopyAt(part.host()), part, shape); });
    }
    case Op::kShuffle: return x.With(AlongLastAxis(node, dims)(x.shares, Shuffle), x.bound);
    case Op::kGather: return Gathered(node, operands[0], first, x);
    case Op::kJoin: return Joined(node, operands);
    case Op::kGroupBy: return Grouped(node, operands[0].shares, operands[1], x);
    default: return Sorted(node, operands[0], first, x, orderings);
  }
}

}  // namespace moose
