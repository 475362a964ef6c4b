#include "ir/names.h"
#include "ir/quoting.h"
#include "ir/text.h"
#include "ir/text_values.h"

namespace moose {
namespace {

template <typename Range, typename Spell>
void AppendList(std::string& out, std::string_view brackets, const Range& items, Spell spell) {
  out += brackets[0];
  std::string_view separator;
  for (const auto& item : items) {
    out += std::exchange(separator, ", ");
    out += spell(item);
  }
  out += brackets[1];
}

// Moose's parser wants the braces wherever it knows of an attribute, even with none inside.
void AppendAttributes(std::string& out, const Node& node) {
  const std::vector<AttributeDef>& defs = Definition(node.op).attributes;
  const size_t start = out.size();
  for (size_t i = 0; i < node.attributes.size(); ++i) {
    if (std::holds_alternative<std::monostate>(node.attributes[i])) continue;
    out += out.size() == start ? "{" : ", ";
    out += defs[i].name;
    out += " = ";
    AppendAttribute(out, node.attributes[i], defs[i].kind);
  }
  if (out.size() > start) {
    out += '}';
  } else if (!defs.empty() && defs[0].presence != Presence::kExtension) {
    out += "{}";
  }
}

}  // namespace

std::string PrintPlacement(const Graph& graph, const Placement& placement) {
  std::string out = "@";
  out += kPlacementNames[static_cast<int>(placement.kind)];
  AppendList(out, "()", placement.members(),
             [&](RoleId role) { return SpellRole(graph.roles[role]); });
  return out;
}

std::string PrintText(const Graph& graph) {
  const NodeNames names(graph);
  std::string out;
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    const Signature signature = WrittenSignature(graph, node);
    out += SpellName(names[id]);
    out += " = ";
    out += Name(node.op);
    AppendAttributes(out, node);
    out += ": ";
    AppendList(out, signature.variadic ? "[]" : "()", signature.arguments,
               [](const Type& type) { return ToString(type); });
    out += " -> ";
    out += ToString(signature.result);
    out += ' ';
    AppendList(out, "()", node.operands, [&](NodeId operand) { return SpellName(names[operand]); });
    out += ' ';
    out += PrintPlacement(graph, node.placement);
    out += '\n';
  }
  return out;
}

}  // namespace moose
