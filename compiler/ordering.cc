// The passes that drop and reorder nodes. They also run on lowered graphs, so they are linear and
// keep their own stacks.
#include "compiler/edges.h"
#include "compiler/passes.h"

namespace moose {
namespace {

// What each node waits for: its operands, and then its Send if it is a Receive.
class Dependencies {
 public:
  static StatusOr<Dependencies> Of(const Graph& graph) {
    RETURN_IF_ERROR(CheckDefined(graph));
    ASSIGN_OR_RETURN(std::vector<NodeId> sends, MatchSends(graph));
    return Dependencies(graph, std::move(sends));
  }

  // -1 past the last one.
  NodeId Get(NodeId id, size_t index) const {
    const auto& operands = (*graph_)[id].operands;
    if (index < operands.size()) return operands[index];
    return index == operands.size() ? sends_[id] : -1;
  }

 private:
  Dependencies(const Graph& graph, std::vector<NodeId> sends)
      : graph_(&graph), sends_(std::move(sends)) {}

  const Graph* graph_;
  std::vector<NodeId> sends_;
};

void Renumber(Node& node, const std::vector<NodeId>& new_ids) {
  for (NodeId& operand : node.operands) operand = new_ids[operand];
}

}  // namespace

StatusOr<Graph> Prune(Graph graph) {
  ASSIGN_OR_RETURN(const Dependencies dependencies, Dependencies::Of(graph));
  std::vector<bool> needed(graph.size());
  std::vector<NodeId> pending;
  const auto need = [&](NodeId id) {
    if (!needed[id]) pending.push_back(id);
    needed[id] = true;
  };
  for (NodeId root = 0; root < graph.size(); ++root) {
    if (graph[root].is_root()) need(root);
    while (!pending.empty()) {
      const NodeId id = pending.back();
      pending.pop_back();
      for (size_t i = 0; dependencies.Get(id, i) >= 0; ++i) need(dependencies.Get(id, i));
    }
  }

  std::vector<NodeId> new_ids(graph.size(), -1);
  NodeId count = 0;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (needed[id]) new_ids[id] = count++;
  }
  if (count == graph.size()) return graph;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (!needed[id]) continue;
    Renumber(graph.nodes[id], new_ids);
    if (new_ids[id] != id) graph.nodes[new_ids[id]] = std::move(graph.nodes[id]);
  }
  graph.nodes.resize(count);
  return graph;
}

StatusOr<Graph> SortTopologically(Graph graph) {
  ASSIGN_OR_RETURN(const Dependencies dependencies, Dependencies::Of(graph));
  constexpr NodeId kUnseen = -1;
  constexpr NodeId kOnPath = -2;
  struct Step {
    NodeId id;
    size_t next = 0;
  };
  // Depth first, so each node is placed as soon as all that it waits for is.
  std::vector<NodeId> new_ids(graph.size(), kUnseen);
  std::vector<NodeId> order;
  order.reserve(graph.size());
  std::vector<Step> path;
  const auto enter = [&](NodeId id) {
    if (new_ids[id] != kUnseen) return;
    new_ids[id] = kOnPath;
    path.push_back({id});
  };
  for (NodeId start = 0; start < graph.size(); ++start) {
    enter(start);
    while (!path.empty()) {
      const NodeId id = path.back().id;
      const NodeId awaited = dependencies.Get(id, path.back().next++);
      if (awaited < 0) {
        new_ids[id] = static_cast<NodeId>(order.size());
        order.push_back(id);
        path.pop_back();
      } else if (new_ids[awaited] == kOnPath) {
        return InvalidArgument("{}: the operation is on a cycle: it needs its own result",
                               graph.Describe(id));
      } else {
        enter(awaited);
      }
    }
  }

  return Reordered(std::move(graph), order);
}

Graph Reordered(Graph graph, std::span<const NodeId> order) {
  if (std::ranges::is_sorted(order)) return graph;
  std::vector<NodeId> new_ids(graph.size());
  for (NodeId id = 0; id < graph.size(); ++id) new_ids[order[id]] = id;
  std::vector<Node> sorted;
  sorted.reserve(graph.size());
  for (const NodeId id : order) Renumber(sorted.emplace_back(std::move(graph.nodes[id])), new_ids);
  graph.nodes = std::move(sorted);
  return graph;
}

}  // namespace moose
