#include "compiler/lowering/rows.h"

namespace moose {

bool IsOnRows(Op op) {
  using enum Op;
  constexpr Op kOps[] = {kSort,   kArgsort, kSortBy,  kGather, kShuffle,
                         kCumSum, kSumTo,   kScatter, kJoin,   kGroupBy};
  return std::ranges::count(kOps, op) > 0;
}

AlongLastAxis::AlongLastAxis(const Node& node, const Dims& dims, const Dims* indices) {
  const int axis = OrRefuse(ResolveAxis(node.Int("axis"), dims));
  const int last = static_cast<int>(dims.size()) - 1;
  there = Layout::Moved(dims, axis, last);
  Dims worked = there.dims, result = dims;
  if (indices != nullptr) {
    if (dims[axis] == 0) Refuse(InvalidArgument("an empty axis has no positions"));
    worked.back() = ElementCount(*indices);
    result.insert(result.erase(result.begin() + axis), indices->begin(), indices->end());
    if (const Status status = CheckDims(result); !status.ok()) Refuse(status);
  }
  back = Layout::Moved(worked, last, axis);
  regrouped = Layout::Dense(result);
}

Layout KeysInLines(const Node& node, const Dims& keys, const Dims& x) {
  const Layout lines = AlongLastAxis(node, x).there;
  if (keys == x) return lines;
  if (keys == Dims{lines.dims.back()}) return Layout::Dense(keys);
  Refuse(
      InvalidArgument("keys of shape {} cannot order shape {}: they must have that shape, or [{}]",
                      ToString(keys), ToString(x), lines.dims.back()));
}

Layout IdsOfRows(DType dtype, const Dims& ids, const Dims& rows) {
  if (!kRings.Has(dtype) && dtype != DType::kUint64) {
    Refuse(InvalidArgument("ids must be Uint64 or a ring"));
  }
  if (rows.size() != 2 || (ids != Dims{rows[0]} && ids != Dims{rows[0], 1})) {
    Refuse(InvalidArgument("ids of shape {} are not one for each row of a matrix of shape {}",
                           ToString(ids), ToString(rows)));
  }
  return Layout::Dense({rows[0]});
}

void CheckJoinOperands(size_t count) {
  constexpr size_t kMostTables = 16;
  if (count % 2 == 0 && count >= 4 && count <= 2 * kMostTables) return;
  Refuse(
      InvalidArgument("it takes the ids and then the rows of each of 2 to {} tables", kMostTables));
}

}  // namespace moose
