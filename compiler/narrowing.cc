#include "compiler/narrowing.h"

#include <algorithm>
#include <numeric>
#include <vector>

namespace moose {
namespace {

constexpr int kAllBits = 128;

// How many low bits of its operands a node needs, for `wanted` low bits of its result.
int NeededBits(const Node& node, int wanted) {
  const auto attribute = [&](std::string_view name) { return static_cast<int>(node.Int(name)); };
  if (node.origin < 0) return kAllBits;  // Not lowered yet.
  if (node.op == Op::kPack) return std::min(attribute("width"), wanted);
  if (node.op == Op::kToPlanes) return attribute("width");
  if (node.op == Op::kExtract) return attribute("first") + std::min(attribute("width"), wanted);
  if (!kRings.Has(node.value.dtype)) return kAllBits;
  switch (node.op) {
    case Op::kAdd:
    case Op::kSub:
    case Op::kNeg:
    case Op::kMul:
    case Op::kDot:
    case Op::kMatMul:
    case Op::kTake:
    case Op::kPick:
    case Op::kPlace:
    case Op::kCumSum:
    case Op::kSum:
    case Op::kXor:
    case Op::kView:
    case Op::kConcat:
    case Op::kIdentity:
    case Op::kAfter:
    case Op::kUnpack: return wanted;
    case Op::kShl:
      return std::max(std::min(wanted, WordBits(node.value.dtype)) - attribute("amount"), 1);
    case Op::kShr:
    case Op::kSar: return std::min(wanted + attribute("amount"), kAllBits);
    default: return kAllBits;
  }
}

}  // namespace

void NarrowMessages(Graph& lowered) {
  std::vector<int> wanted(lowered.size());
  for (NodeId id = lowered.size() - 1; id >= 0; --id) {
    Node& node = lowered.nodes[id];
    if (node.is_root() || node.origin < 0) wanted[id] = kAllBits;
    if (wanted[id] == 0) continue;
    const int needed = NeededBits(node, wanted[id]);
    for (const NodeId operand : node.operands) wanted[operand] = std::max(wanted[operand], needed);
    if (node.op == Op::kPick || node.op == Op::kPlace) wanted[node.operands[0]] = kAllBits;
    if (node.op == Op::kPack && node.origin >= 0) {
      node.attributes = {needed};
      node.value.bits = needed;
    }
  }

  // What is packed at its full width may as well travel as it is.
  std::vector<NodeId> stands_for(lowered.size());
  std::iota(stands_for.begin(), stands_for.end(), 0);
  for (NodeId id = 0; id < lowered.size(); ++id) {
    Node& node = lowered.nodes[id];
    for (NodeId& operand : node.operands) operand = stands_for[operand];
    if (node.op != Op::kUnpack || !kRings.Has(node.value.dtype)) continue;
    const Node& pack = lowered[node.operands[0]];
    if (pack.op == Op::kPack && lowered[pack.operands[0]].value == node.value &&
        pack.value.bits == WordBits(node.value.dtype)) {
      stands_for[id] = pack.operands[0];
    }
  }
}

}  // namespace moose
