#include "compiler/lowering/loop_slices.h"

#include "protocols/carried.h"
#include "protocols/guard.h"

namespace moose {
namespace {

Dims SlicedDims(const Node& node, Wire index, const Dims& dims) {
  const int axis = OrRefuse(ResolveAxis(node.Int("axis"), dims));
  Dims sliced = dims;
  if (const int64_t* size = node.GetIf<int64_t>("size")) {
    sliced[axis] = *size;
    if (const Status status = CheckDims(sliced); !status.ok()) Refuse(status);
    return sliced;
  }
  const int64_t count = index.builder().graph().loops[index.loop()].count;
  if (count > dims[axis]) {
    Refuse(InvalidArgument("the loop runs {} times, but axis {} of shape {} is shorter", count,
                           axis, ToString(dims)));
  }
  sliced.erase(sliced.begin() + axis);
  return sliced;
}

Wire SlicedAt(const Node& node, Wire index, Wire x) {
  const Dims dims = SlicedDims(node, index, x.dims());
  return View(Emit(Op::kSliceAt, {index, x}, node.attributes), Layout::Dense(dims));
}

// A value that does not change in the loop is opened once, before it.
Number SlicedAt(const Node& node, const Shared& index, const Number& x) {
  const auto slice = [&](Wire part) { return SlicedAt(node, index.CopyAt(part.host()), part); };
  const Dims dims = SlicedDims(node, index.dealers_copy, x.shares.dims);
  Number z = x.With(MapLinear(Masked(x.shares), dims, slice), x.bound);
  if (x.owners_copy) z.owners_copy = slice(x.owners_copy);
  return z;
}

// Such a value changes in a loop, and fits what a loop carries. If what is put into it is checked
// to fit too, the loop need not check all of it in each iteration.
bool MayBeState(LoopId loop_of_whole, Bound whole, int ring_bits) {
  return loop_of_whole != kNoLoop && whole.signed_bits() <= CarriedBits(ring_bits);
}

Number SetAt(const Node& node, const Shared& index, const Number& x, Number value) {
  CheckSameType(x, value);
  if (x.fixed && MayBeState(x.shares.loop(), x.bound, x.bits())) {
    x.guard->LimitToBits(value, CarriedBits(x.bits()));
  }
  const Dims one = SlicedDims(node, index.dealers_copy, x.shares.dims);
  const auto set = [&](std::span<const Wire> parts) {
    return Emit(Op::kSetAt, {index.CopyAt(parts[0].host()), parts[0], BroadcastTo(parts[1], one)},
                node.attributes);
  };
  return x.With(Assemble({{Masked(x.shares), Masked(value.shares)}}, set), x.bound.Or(value.bound));
}

}  // namespace

Clear LoopSliceOnHost(const Node& node, std::span<const Clear> operands) {
  const Wire index = operands[0].wire;
  Clear x = operands.back();
  if (node.op == Op::kSliceAt) {
    x.wire = SlicedAt(node, index, x.wire);
    return x;
  }
  const Clear& whole = operands[1];
  CheckSameType(whole, x);
  const int bits = WordBits(x.wire.dtype());
  if (x.is_fixed() && MayBeState(whole.wire.loop(), whole.bound, bits)) {
    x = LimitedToBits(x, CarriedBits(bits));
  }
  const Wire value = BroadcastTo(x.wire, SlicedDims(node, index, whole.wire.dims()));
  return {Emit(Op::kSetAt, {index, whole.wire, value}, node.attributes), x.dtype, x.precision,
          x.bound.Or(whole.bound)};
}

Number LoopSliceOnShares(const Node& node, std::span<const Number> operands) {
  const Shared& index = operands[0].shares;
  return node.op == Op::kSliceAt ? SlicedAt(node, index, operands[1])
                                 : SetAt(node, index, operands[1], operands[2]);
}

}  // namespace moose
