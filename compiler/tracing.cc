#include "compiler/tracing.h"

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <charconv>

#include "ir/names.h"
#include "ir/quoting.h"

namespace moose {
namespace {

using Operation = Expression::Operation;
using Kind = Placement::Kind;

class Tracer {
 public:
  Tracer(const RoleMap& roles, std::string file) : roles_(roles) {
    traced_.graph.file = std::move(file);
  }

  Status AddResult(const Expression& result, size_t position) {
    RETURN_IF_ERROR(Visit(*result));
    if (result->op == Op::kOutput) return OkStatus();
    return Add({.op = Op::kOutput,
                .operands = {result},
                .attributes = {fmt::format("output_{}", position)},
                .site = result->site,
                .label = "output",
                .source = result->source,
                .result = result->result})
        .status();
  }

  // Inputs go by their arguments' names, which are only known once all are there.
  Traced Finish() && {
    absl::flat_hash_set<std::string> taken;
    std::vector<bool> named(graph().size());
    for (NodeId id = 0; id < graph().size(); ++id) {
      const std::string* argument = graph()[id].GetIf<std::string>("arg_name");
      named[id] = argument != nullptr && taken.insert(*argument).second;
      if (named[id]) graph().nodes[id].name = *argument;
    }
    absl::flat_hash_map<std::string, int> counters;
    for (NodeId id = 0; id < graph().size(); ++id) {
      if (named[id]) continue;
      const std::string label = std::move(graph().nodes[id].name);
      do {
        graph().nodes[id].name = fmt::format("{}_{}", label, counters[label]++);
      } while (taken.contains(graph()[id].name));
    }
    return std::move(traced_);
  }

 private:
  Graph& graph() { return traced_.graph; }

  Status Visit(const Operation& root) {
    std::vector<std::pair<const Operation*, size_t>> path;
    if (!ids_.contains(&root)) path.emplace_back(&root, 0);
    while (!path.empty()) {
      const auto [operation, next] = path.back();
      if (next < operation->operands.size()) {
        ++path.back().second;
        const Operation* operand = &*operation->operands[next];
        if (!ids_.contains(operand)) path.emplace_back(operand, 0);
        continue;
      }
      ASSIGN_OR_RETURN(const NodeId id, Add(*operation));
      ids_[operation] = id;
      path.pop_back();
    }
    return OkStatus();
  }

  StatusOr<Placement> Place(const Site& site) {
    if (const auto known = placements_.find(&site); known != placements_.end())
      return known->second;
    Placement placement{site.kind};
    for (size_t i = 0; i < site.roles.size(); ++i) {
      const std::string& old_name = site.roles[i];
      const auto renamed = roles_.find(old_name);
      const std::string& name = renamed == roles_.end() ? old_name : renamed->second;
      const std::string& first = old_names_.try_emplace(name, old_name).first->second;
      if (first != old_name) {
        return InvalidArgument("the role map merges {} and {} into {}", SpellRole(first),
                               SpellRole(old_name), SpellRole(name));
      }
      ASSIGN_OR_RETURN(placement.roles[i], graph().AddRole(name));
    }
    return placements_[&site] = placement;
  }

  // Requires the operands to be there.
  StatusOr<NodeId> Add(const Operation& operation) {
    if (graph().size() >= kMaxOperations) {
      return InvalidArgument("the program has more than {} operations", kMaxOperations);
    }
    Node node{.op = operation.op,
              .attributes = operation.attributes,
              .result = operation.result,
              .name = operation.label};
    ASSIGN_OR_RETURN(node.placement, Place(*operation.site));
    for (const Expression& operand : operation.operands)
      node.operands.push_back(ids_.at(&*operand));
    if (node.placement.kind == Kind::kReplicated) KeepOffShares(node);
    if (node.placement.kind == Kind::kReplicated) {
      EncodeFloats(node, operation.source);
    } else if (node.op != Op::kShape) {
      DecodeFloats(node, operation);
    }
    return Append(std::move(node), operation.source);
  }

  // What is done on shares for nothing, or cannot be, stays where the value is known anyway.
  void KeepOffShares(Node& node) {
    if (node.op == Op::kConstant) {
      node.placement.kind = Kind::kMirrored;
      if (!kNumbers.Has(node.result.dtype)) node.placement = Placement::Host(node.host());
    } else if (node.op == Op::kOutput && node.result.dtype == DType::kUnit) {
      node.placement = Placement::Host(node.host());
    } else if (node.op == Op::kCast) {
      const Node& operand = graph()[node.operands[0]];
      const bool is_clear_float = kFloats.Has(operand.result.dtype) && operand.placement.is_host();
      if (is_clear_float || operand.placement.kind == Kind::kMirrored) {
        node.placement = operand.placement;
      }
    }
  }

  void EncodeFloats(Node& node, const std::string& source) {
    for (NodeId& operand : node.operands) {
      if (!kFloats.Has(graph()[operand].result.dtype)) continue;
      const auto [encoded, is_new] = encoded_.try_emplace(operand);
      if (is_new)
        encoded->second = Cast(operand, kImplicitFixed, graph()[operand].placement, source);
      operand = encoded->second;
    }
    if (kFloats.Has(node.result.dtype) && node.op != Op::kInput) node.result = kImplicitFixed;
    if (node.result.dtype == DType::kShape) node.result.shape_family = Family::kReplicated;
  }

  void DecodeFloats(Node& node, const Operation& operation) {
    for (size_t i = 0; i < node.operands.size(); ++i) {
      const Type& meant = operation.operands[i]->result;
      if (!kFloats.Has(meant.dtype) || graph()[node.operands[i]].result == meant) continue;
      node.operands[i] = Cast(node.operands[i], meant, node.placement, operation.source);
    }
  }

  NodeId Cast(NodeId operand, const Type& to, Placement placement, const std::string& source) {
    return Append({.op = Op::kCast,
                   .placement = placement,
                   .operands = {operand},
                   .result = to,
                   .name = "cast"},
                  source);
  }

  NodeId Append(Node node, const std::string& source) {
    node.line = graph().size() + 1;
    node.column = 1;
    graph().nodes.push_back(std::move(node));
    traced_.sources.push_back(source);
    return graph().size() - 1;
  }

  const RoleMap& roles_;
  Traced traced_;
  absl::flat_hash_map<const Operation*, NodeId> ids_;
  absl::flat_hash_map<const Site*, Placement> placements_;
  absl::flat_hash_map<NodeId, NodeId> encoded_;
  RoleMap old_names_;
};

}  // namespace

std::string Traced::Locate(std::string_view message) const {
  const std::string prefix = graph.file + ":";
  std::string located;
  for (size_t at = 0; (at = message.find(prefix)) != std::string_view::npos;) {
    located += message.substr(0, at);
    message.remove_prefix(at + prefix.size());
    size_t line = 0;
    const char* end = std::from_chars(message.data(), message.data() + message.size(), line).ptr;
    if (line == 0 || line > sources.size()) {
      located += prefix;
      continue;
    }
    located += sources[line - 1];
    message.remove_prefix(end - message.data());
    if (message.starts_with(":1:")) message.remove_prefix(2);  // The column.
  }
  return located += message;
}

StatusOr<Traced> Trace(std::span<const Expression> results, const RoleMap& roles,
                       std::string file) {
  Tracer tracer(roles, std::move(file));
  for (size_t i = 0; i < results.size(); ++i) RETURN_IF_ERROR(tracer.AddResult(results[i], i));
  return std::move(tracer).Finish();
}

}  // namespace moose
