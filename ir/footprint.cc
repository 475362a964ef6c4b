#include "ir/footprint.h"

#include "ir/memory.h"

namespace moose {
namespace {

size_t HeapBytes(const Attribute& attribute) {
  if (const auto* text = std::get_if<std::string>(&attribute)) return text->size();
  if (const auto* dims = std::get_if<Dims>(&attribute)) return dims->size() * sizeof(int64_t);
  if (const auto* slices = std::get_if<Slices>(&attribute)) {
    return slices->size() * sizeof(SliceRange);
  }
  const auto* literal = std::get_if<Literal>(&attribute);
  return literal == nullptr ? 0 : literal->value.buffer().size();
}

}  // namespace

size_t Footprint(const Node& node) {
  size_t bytes = sizeof(Node) + node.name.size() + node.operands.size() * sizeof(NodeId) +
                 node.argument_types.size() * sizeof(Type);
  for (const Attribute& attribute : node.attributes) {
    bytes += sizeof(Attribute) + HeapBytes(attribute);
  }
  return bytes;
}

size_t Footprint(const Graph& graph) {
  size_t bytes = 0;
  for (const Node& node : graph.nodes) bytes += Footprint(node);
  return bytes;
}

void ChargeFor(const Node& node) { Charge(Footprint(node) + 3 * sizeof(Node)); }

}  // namespace moose
