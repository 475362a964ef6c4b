#include "compiler/lowering/picking.h"

#include "ir/tensor_maps.h"
#include "protocols/order.h"

namespace moose {

Number CopiedOnShares(const Node& node, const Number& x) {
  const Dims dims = CopiedDims(node, x.shares.dims);
  // Opening first is cheaper if elements are repeated or added.
  const Shared source = ElementCount(dims) > x.shares.count() ? Masked(x.shares) : x.shares;
  return x.With(MapLinear(source, dims, [&](Wire part) { return Copied(node, part); }), x.bound);
}

Wire MaxOnHost(const Node& node, Wire x) {
  const int axis = OrRefuse(ResolveAxis(node.Int("axis"), x.dims()));
  if (x.dims()[axis] == 0) Refuse(InvalidArgument("an empty axis has no largest value"));
  for (Dims dims = x.dims(); dims[axis] > 1; dims = x.dims()) {
    const int64_t half = (dims[axis] + 1) / 2;  // The halves of an odd extent overlap.
    x = Emit(Op::kMaximum, {View(x, Layout::Range(dims, axis, 0, half)),
                            View(x, Layout::Range(dims, axis, dims[axis] - half, half))});
  }
  return View(x, OrRefuse(Layout::Index(x.dims(), axis, 0)));
}

Number MaxOnShares(const Node& node, const Number& x) {
  const int axis = OrRefuse(ResolveAxis(node.Int("axis"), x.shares.dims));
  const Number largest = LargestAlong(x, axis).value;
  return View(largest, OrRefuse(Layout::Index(largest.shares.dims, axis, 0)));
}

}  // namespace moose
