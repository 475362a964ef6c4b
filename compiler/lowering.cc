#include "compiler/lowering.h"

#include <algorithm>

#include "compiler/edges.h"
#include "compiler/lowering/lowerer.h"
#include "compiler/narrowing.h"
#include "compiler/passes.h"
#include "ir/interruption.h"

namespace moose {
namespace {

// Whether a lowered node can stand for the value. Precision, bounds and shares cannot be passed on.
bool IsPlain(const Node& node) {
  return node.placement.is_host() && node.op != Op::kSend && !kFixed.Has(node.result.dtype) &&
         !node.result.IsPlaceholder();
}

// What waits for a shape: whatever depends on an unknown one, and whatever feeds such operations
// with anything but a plain host value.
std::vector<bool> FindDeferred(const Graph& graph, const Lowerer& lowerer) {
  const std::vector<NodeId> sends = FindSends(graph);
  std::vector<std::vector<NodeId>> drags(graph.size());
  std::vector<NodeId> unvisited;
  for (NodeId id = 0; id < graph.size(); ++id) {
    auto producers = graph[id].operands;
    if (sends[id] >= 0) producers.push_back(sends[id]);
    for (const NodeId producer : producers) {
      drags[producer].push_back(id);
      if (!IsPlain(graph[producer])) drags[id].push_back(producer);
    }
    // These stay as they were written: a lowered program could not state their rounds or files.
    const Node& node = graph[id];
    const bool stays =
        Definition(node.op).family == OpFamily::kLoops ||
        (node.placement.is_secret() && (node.op == Op::kLoad || node.op == Op::kSave));
    if (stays || !lowerer.KnowsShapeOf(id)) unvisited.push_back(id);
  }
  std::vector<bool> deferred(graph.size());
  while (!unvisited.empty()) {
    const NodeId id = unvisited.back();
    unvisited.pop_back();
    if (deferred[id]) continue;
    deferred[id] = true;
    unvisited.insert(unvisited.end(), drags[id].begin(), drags[id].end());
  }
  return deferred;
}

}  // namespace

Status Catching(const Graph& source, NodeId id, absl::FunctionRef<void()> lower) {
  Checkpoint();
  try {
    lower();
    return OkStatus();
  } catch (const Refusal& refusal) {
    return At(source.Describe(id), refusal.status);
  }
}

DType FedDType(const Node& node) {
  const DType dtype = Stored(node.result.dtype);
  if (!node.placement.is_secret()) return kFixed.Has(dtype) ? DType::kFloat64 : dtype;
  if (dtype == DType::kFixed64 || dtype == DType::kUint64) return DType::kRing64;
  return dtype == DType::kFixed128 ? DType::kRing128 : dtype;
}

std::string ShareArgument(const Graph& graph, const Node& input, RoleId holder, RoleId other) {
  // Party j holds the parts j and j + 1, and has the latter in common with the next party.
  const auto& roles = input.placement.roles;
  const auto party = std::ranges::find(roles, holder) - roles.begin();
  const auto part = roles[(party + 1) % 3] == other ? (party + 1) % 3 : party;
  return fmt::format("{}/{}/share{}", input.Get<std::string>("arg_name"), graph.roles[holder],
                     part);
}

StatusOr<Lowered> Lower(const Graph& source, const Shapes& shapes, const CompileOptions& options,
                        int dealer) {
  Lowerer lowerer(source, shapes, options, dealer);
  std::optional<NodeId> select;
  for (NodeId id = 0; id < source.size() && !select; ++id) {
    if (source[id].op == Op::kSelect && !lowerer.KnowsShapeOf(id)) select = id;
    RETURN_IF_ERROR(
        Catching(source, id, [&] { select ? lowerer.OutputCount(id) : lowerer.Lower(id); }));
  }
  Lowered lowered{std::move(lowerer).Finish(), select};
  for (Node& node : lowered.graph.nodes) {
    // Results wait for the last stage. As plain copies that nothing uses, they are pruned.
    if (select && node.origin != *select && (node.op == Op::kOutput || node.op == Op::kSave)) {
      node.op = Op::kIdentity;
    }
  }
  NarrowMessages(lowered.graph);
  return lowered;
}

StatusOr<Graph> LowerWhatIsKnown(Graph graph, const Shapes& shapes, const CompileOptions& options) {
  ASSIGN_OR_RETURN(graph, Checked(std::move(graph)));

  Lowerer lowerer(graph, shapes, options);
  const std::vector<bool> deferred = FindDeferred(graph, lowerer);
  std::vector<NodeId> moved_to(graph.size(), -1);
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (deferred[id]) continue;
    RETURN_IF_ERROR(Catching(graph, id, [&] { lowerer.Lower(id); }));
    if (IsPlain(graph[id])) moved_to[id] = lowerer.LoweredNode(id);
  }
  Graph result = std::move(lowerer).Finish();
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (!deferred[id]) continue;
    moved_to[id] = result.size();
    Node& node = result.nodes.emplace_back(std::move(graph.nodes[id]));
    for (NodeId& operand : node.operands) operand = moved_to[operand];
  }
  NarrowMessages(result);
  return result;
}

}  // namespace moose
