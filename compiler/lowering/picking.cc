#include "compiler/lowering/model_operators.h"

#include "ir/tensor_maps.h"
#include "protocols/forest.h"
#include "protocols/order.h"

namespace moose {
namespace {

struct Encoding {
  DType held_in;
  int fractional;
};

void CheckForestEncodings(const std::vector<Encoding>& operands) {
  for (size_t i = 0; i < operands.size(); ++i) {
    const bool is_whole = i == 1 || i == 4;
    const int fractional = is_whole ? 0 : operands[0].fractional;
    if (operands[i].held_in != operands[0].held_in || operands[i].fractional != fractional) {
      Refuse(
          InvalidArgument("operand {} must be held in {}, like the rows, with {} fractional bits",
                          i + 1, Name(operands[0].held_in), fractional));
    }
  }
}

}  // namespace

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

Clear ForestOnHost(std::span<const Clear> operands) {
  std::vector<Encoding> encodings;
  std::vector<Wire> wires;
  for (const Clear& x : operands) {
    encodings.push_back({x.wire.dtype(), x.precision.fractional});
    wires.push_back(x.wire);
  }
  CheckForestEncodings(encodings);
  const Wire values = Forest(wires);
  Clear result = operands[3];
  result.wire = values;
  return result;
}

Number ForestOnShares(std::span<const Number> operands) {
  std::vector<Encoding> encodings;
  for (const Number& x : operands) encodings.push_back({x.ring(), x.fractional()});
  CheckForestEncodings(encodings);
  return Forest(operands);
}

}  // namespace moose
