#include "ir/names.h"

#include <absl/container/flat_hash_set.h>

#include "ir/footprint.h"
#include "ir/memory.h"
#include "ir/quoting.h"

namespace moose {
namespace {

Status CheckLength(std::string_view name) {
  if (name.size() <= kMaxNameBytes) return OkStatus();
  return InvalidArgument("the name {} is past the limit of {} bytes", Excerpt(name), kMaxNameBytes);
}

}  // namespace

StatusOr<NodeId> Linker::Operand(std::string_view name) {
  RETURN_IF_ERROR(CheckLength(name));
  const auto [entry, is_new] =
      ids_.try_emplace(std::string(name), ~static_cast<NodeId>(awaited_.size()));
  if (is_new) {
    Charge(6 * sizeof(std::string));
    awaited_.emplace_back(name);
  }
  if (awaited_.size() > kMaxOperations) {
    return InvalidArgument("more than {} operands are not defined", kMaxOperations);
  }
  return entry->second;
}

StatusOr<RoleId> Linker::Role(std::string_view name) {
  RETURN_IF_ERROR(CheckLength(name));
  return graph_.AddRole(name);
}

Status Linker::Add(Node node) {
  RETURN_IF_ERROR(CheckLength(node.name));
  if (graph_.size() == kMaxOperations) {
    return InvalidArgument("the program is past the limit of {} operations", kMaxOperations);
  }
  NodeId& id = ids_.try_emplace(node.name, -1).first->second;
  if (id >= 0) {
    const int line = graph_[id].line;
    return InvalidArgument("{} is already defined{}", SpellName(node.name),
                           line > 0 ? fmt::format(" on line {}", line) : "");
  }
  ChargeFor(node);
  id = graph_.size();
  graph_.nodes.push_back(std::move(node));
  return OkStatus();
}

Graph Linker::Finish() && {
  std::vector<NodeId> found;
  for (std::string& name : awaited_) {
    const NodeId id = ids_.at(name);
    found.push_back(id >= 0 ? id : ~static_cast<NodeId>(graph_.undefined.size()));
    if (id < 0) graph_.undefined.push_back(std::move(name));
  }
  for (Node& node : graph_.nodes) {
    for (NodeId& operand : node.operands) {
      if (operand < 0) operand = found[~operand];
    }
  }
  return std::move(graph_);
}

NodeNames::NodeNames(const Graph& graph) : names_(graph.size()), undefined_(graph.undefined) {
  absl::flat_hash_set<std::string_view> taken(undefined_.begin(), undefined_.end());
  for (NodeId id = 0; id < graph.size(); ++id) {
    const std::string& name = graph[id].name;
    if (!name.empty() && taken.insert(name).second) names_[id] = name;
  }
  // A node's own position comes first, since that is what Graph::Describe calls it.
  int64_t spare = graph.size();
  for (NodeId id = 0; id < graph.size(); ++id) {
    std::string& name = names_[id];
    if (!name.empty()) continue;
    name = fmt::format("op_{}", id);
    while (taken.contains(name)) name = fmt::format("op_{}", spare++);
  }
}

Signature WrittenSignature(const Graph& graph, const Node& node) {
  if (!node.argument_types.empty()) return {node.argument_types, node.variadic, node.result};
  const OpDef& def = Definition(node.op);
  const bool is_uniform = def.variadic() && def.letter(0) != '?' && !node.operands.empty();
  Signature signature{{}, is_uniform, node.result};
  for (const NodeId operand : node.operands) {
    signature.arguments.push_back(operand < 0 ? Type{} : graph[operand].result);
  }
  if (signature.variadic) signature.arguments.resize(1);
  return signature;
}

}  // namespace moose
