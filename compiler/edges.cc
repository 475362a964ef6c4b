#include "compiler/edges.h"

#include <absl/container/flat_hash_map.h>

#include "ir/quoting.h"

namespace moose {
namespace {

// Pairs what it can, and keeps the first thing that is wrong in `fault`.
std::vector<NodeId> Pair(const Graph& graph, Status& fault) {
  struct Channel {
    NodeId send = -1;
    NodeId receive = -1;
  };
  absl::flat_hash_map<Key, Channel> channels;
  std::vector<NodeId> receives;
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    if (node.op != Op::kSend && node.op != Op::kReceive) continue;
    if (node.op == Op::kReceive) receives.push_back(id);
    Channel& channel = channels[node.Get<Key>("rendezvous_key")];
    NodeId& first = node.op == Op::kSend ? channel.send : channel.receive;
    if (first < 0) {
      first = id;
    } else if (fault.ok()) {
      fault = InvalidArgument("{}: its rendezvous key is already taken by {}", graph.Describe(id),
                              graph.Describe(first));
    }
  }
  std::vector<NodeId> sends(graph.size(), -1);
  for (const NodeId id : receives) {
    sends[id] = channels[graph[id].Get<Key>("rendezvous_key")].send;
    if (sends[id] < 0 && fault.ok()) {
      fault = InvalidArgument("{}: no Send has its rendezvous key", graph.Describe(id));
    }
  }
  return sends;
}

}  // namespace

std::vector<NodeId> FindSends(const Graph& graph) {
  Status ignored;
  return Pair(graph, ignored);
}

StatusOr<std::vector<NodeId>> MatchSends(const Graph& graph) {
  Status fault;
  std::vector<NodeId> sends = Pair(graph, fault);
  RETURN_IF_ERROR(fault);
  return sends;
}

Status CheckDefined(const Graph& graph) {
  if (graph.undefined.empty()) return OkStatus();
  for (NodeId id = 0; id < graph.size(); ++id) {
    for (const NodeId operand : graph[id].operands) {
      if (operand >= 0) continue;
      return InvalidArgument("{}: the operand {} is not defined", graph.Describe(id),
                             SpellName(graph.undefined[~operand]));
    }
  }
  return OkStatus();
}

Status CheckOperandCount(const Node& node) {
  const OpDef& def = Definition(node.op);
  const size_t count = node.operands.size();
  if (def.variadic() && count == 0) {
    return InvalidArgument("{} takes one or more operands, but has none", def.name);
  }
  if (!def.variadic() && count != def.arity()) {
    return InvalidArgument("{} takes {} operand{}, but has {}", def.name, def.arity(),
                           def.arity() == 1 ? "" : "s", count);
  }
  if (!node.argument_types.empty() &&
      (node.variadic ? count == 0 : count != node.argument_types.size())) {
    return InvalidArgument("the signature does not list one type for each of the {} operands",
                           count);
  }
  return OkStatus();
}

}  // namespace moose
