#include "protocols/constants.h"

#include <algorithm>

#include "kernels/call.h"

namespace moose {
namespace {

constexpr int64_t kMostElementsFolded = 1 << 22;
// Past this in all, only small values are still folded.
constexpr size_t kMostBytesFolded = size_t{512} << 20;
constexpr size_t kSmallValueBytes = 1024;

bool IsFoldable(const Node& node) {
  using enum Op;
  // A product or an inverse can take far longer than its size suggests.
  constexpr Op kLeftToTheRun[] = {kInput, kLoad, kDraw,   kDeriveSeed, kOutput,
                                  kSave,  kDot,  kMatMul, kInverse,    kLoop};
  return node.op == kConstant || (std::ranges::count(kLeftToTheRun, node.op) == 0 &&
                                  node.value.count() <= kMostElementsFolded);
}

}  // namespace

std::optional<Tensor> ConstantFolder::ValueOf(Wire x) {
  while (is_constant_.size() <= x.id()) {
    const Node& node = graph_.nodes[is_constant_.size()];
    const auto constant = [&](NodeId operand) { return is_constant_[operand]; };
    is_constant_.push_back(std::ranges::all_of(node.operands, constant) && IsFoldable(node));
  }
  if (!is_constant_[x.id()]) return std::nullopt;

  for (std::vector<NodeId> wanted = {x.id()}; !wanted.empty();) {
    const NodeId id = wanted.back();
    const Node& node = graph_[id];
    std::vector<Tensor> operands;
    for (const NodeId operand : node.operands) {
      const auto found = values_.find(operand);
      if (found == values_.end()) wanted.push_back(operand);
      if (found != values_.end()) operands.push_back(found->second);
    }
    if (operands.size() < node.operands.size()) continue;
    wanted.pop_back();
    if (values_.contains(id)) continue;
    if (node.op != Op::kConstant && node.value.ByteSize() > kSmallValueBytes) {
      folded_bytes_ += node.value.ByteSize();
      if (folded_bytes_ > kMostBytesFolded) return std::nullopt;
    }
    values_[id] =
        node.op == Op::kConstant
            ? node.Get<Literal>("value").value
            : OrRefuse(
                  OrRefuse(KernelCall::Create(graph_, node, Cpu::kPortable)).Evaluate(operands));
  }
  return values_[x.id()];
}

Bound BoundOf(const Tensor& ring_tensor) {
  Bound bound;
  if (ring_tensor.dtype() == DType::kRing64) {
    for (const int64_t x : ring_tensor.elements<int64_t>()) bound = bound.Or(Bound::Of(x));
  } else {
    for (const int128 x : ring_tensor.elements<int128>()) bound = bound.Or(Bound::Of(x));
  }
  return bound;
}

}  // namespace moose
