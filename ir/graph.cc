#include "ir/graph.h"

#include <algorithm>

#include "ir/quoting.h"
#include "ir/text.h"

namespace moose {

const Attribute& Node::Find(std::string_view attribute) const {
  static const Attribute kAbsent;
  const auto& defs = Definition(op).attributes;
  const size_t index = std::ranges::find(defs, attribute, &AttributeDef::name) - defs.begin();
  return index < attributes.size() ? attributes[index] : kAbsent;
}

bool Node::Flag(std::string_view attribute) const {
  const int64_t* flag = GetIf<int64_t>(attribute);
  return flag != nullptr && *flag != 0;
}

StatusOr<RoleId> Graph::AddRole(std::string_view name) {
  if (const RoleId role = FindRole(name); role >= 0) return role;
  if (roles.size() == kMaxRoles) return InvalidArgument("more than {} roles", kMaxRoles);
  roles.emplace_back(name);
  return static_cast<RoleId>(roles.size() - 1);
}

RoleId Graph::FindRole(std::string_view name) const {
  const auto found = std::ranges::find(roles, name);
  return static_cast<RoleId>(found == roles.end() ? -1 : found - roles.begin());
}

bool Graph::IsWithin(LoopId inner, LoopId loop) const {
  while (inner != loop && inner != kNoLoop) inner = loops[inner].parent;
  return inner == loop;
}

int64_t Graph::Repetitions(LoopId loop) const {
  return loop == kNoLoop ? 1 : loops[loop].count * Repetitions(loops[loop].parent);
}

std::string Graph::ToString(const Placement& placement) const {
  return PrintPlacement(*this, placement);
}

std::string Graph::Describe(NodeId id) const {
  constexpr size_t kMostOperandsShown = 6;
  const auto name_of = [&](NodeId n) {
    if (n < 0) return SpellName(undefined[~n]);
    return nodes[n].name.empty() ? fmt::format("op_{}", n) : SpellName(nodes[n].name);
  };
  const Node& node = nodes[id];
  std::vector<std::string> operands;
  for (const NodeId operand : node.operands) {
    operands.push_back(operands.size() < kMostOperandsShown ? name_of(operand) : "...");
    if (operands.size() > kMostOperandsShown) break;
  }
  std::string where = node.line > 0 ? fmt::format("{}:{}:{}", file, node.line, node.column) : file;
  if (!where.empty()) where += ": ";
  return fmt::format("{}{} = {}({}) {}", where, name_of(id), Name(node.op),
                     fmt::join(operands, ", "), ToString(node.placement));
}

}  // namespace moose
