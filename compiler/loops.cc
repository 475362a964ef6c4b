#include "compiler/loops.h"

#include <absl/container/flat_hash_set.h>

#include "compiler/passes.h"

namespace moose {
namespace {

using LoopSet = absl::InlinedVector<LoopId, 2>;

// Returns whether `set` grew.
bool AddAll(LoopSet& set, const LoopSet& others, LoopId except = kNoLoop) {
  const size_t size = set.size();
  for (const LoopId loop : others) {
    if (loop != except && std::ranges::count(set, loop) == 0) set.push_back(loop);
  }
  return set.size() > size;
}

bool MayRepeat(Op op) {
  using enum Op;
  constexpr Op kOnce[] = {kLoad, kSave, kOutput, kAwait, kSelect, kSend, kRequire};
  return std::ranges::count(kOnce, op) == 0;
}

class LoopFinder {
 public:
  explicit LoopFinder(Graph& graph) : graph_(graph), own_(graph.size(), kNoLoop) {}

  Status Run() {
    RETURN_IF_ERROR(ForEachNode([&](NodeId id) { return Link(id); }));
    // A loop lies within each loop that its Repeat depends on, and so then does all of its body.
    within_.resize(graph_.size());
    around_.resize(graph_.loops.size());
    for (grew_ = true; std::exchange(grew_, false);) {
      RETURN_IF_ERROR(ForEachNode([&](NodeId id) { return Spread(id); }));
    }
    return ForEachNode([&](NodeId id) { return Place(id); });
  }

 private:
  Status ForEachNode(absl::FunctionRef<Status(NodeId)> visit) {
    for (NodeId id = 0; id < graph_.size(); ++id) {
      if (const Status status = visit(id); !status.ok()) return At(graph_.Describe(id), status);
    }
    return OkStatus();
  }

  // Finds the loop that an operator of loops belongs to.
  Status Link(NodeId id) {
    const Node& node = graph_[id];
    const auto from = [&](size_t operand, Op op, std::string_view what) {
      const Op found = graph_[node.operands[operand]].op;
      if (found != op && !(IsLoop(op) && IsLoop(found))) {
        return InvalidArgument("operand {} must be {}", operand + 1, what);
      }
      if (operand == 0) own_[id] = own_[node.operands[0]];
      if (own_[id] == own_[node.operands[operand]]) return OkStatus();
      return InvalidArgument("its operands belong to different loops");
    };
    const auto beside_its_carry = [&](size_t operand) {
      if (node.placement == graph_[node.operands[operand]].placement) return OkStatus();
      return InvalidArgument("it must have the placement of its Carry");
    };
    switch (node.op) {
      case Op::kLoop:
      case Op::kLoopOver:
        own_[id] = static_cast<LoopId>(graph_.loops.size());
        graph_.loops.emplace_back();
        return OkStatus();
      case Op::kCarry:
      case Op::kSliceAt:
      case Op::kSetAt: return from(0, Op::kLoop, "a Loop");
      case Op::kNext:
        RETURN_IF_ERROR(from(0, Op::kCarry, "a Carry"));
        if (!paired_.insert(node.operands[0]).second) {
          return InvalidArgument("its Carry already has a Next");
        }
        return beside_its_carry(0);
      case Op::kRepeat:
        for (size_t i = 0; i < node.operands.size(); ++i) {
          RETURN_IF_ERROR(from(i, Op::kNext, "a Next"));
        }
        if (repeated_.insert(own_[id]).second) return OkStatus();
        return InvalidArgument("its loop already has a Repeat");
      case Op::kFinal:
        RETURN_IF_ERROR(from(0, Op::kRepeat, "a Repeat"));
        RETURN_IF_ERROR(from(1, Op::kCarry, "a Carry"));
        if (paired_.contains(node.operands[1])) return beside_its_carry(1);
        return InvalidArgument("the Repeat has no Next for its Carry");
      default: return OkStatus();
    }
  }

  Status Spread(NodeId id) {
    const Node& node = graph_[id];
    LoopSet& loops = within_[id];
    const size_t operands = node.op == Op::kFinal ? 1 : node.operands.size();
    for (size_t i = 0; i < operands; ++i) {
      AddAll(loops, within_[node.operands[i]], node.op == Op::kRepeat ? own_[id] : kNoLoop);
    }
    if (node.op == Op::kRepeat) grew_ |= AddAll(around_[own_[id]], loops);
    if (IsLoop(node.op)) {
      AddAll(loops, around_[own_[id]]);
      AddAll(loops, {own_[id]});
    }
    if (loops.size() <= kDeepestLoop) return OkStatus();
    return InvalidArgument("it lies within more than {} loops", kDeepestLoop);
  }

  LoopId Innermost(const LoopSet& loops) const {
    if (loops.empty()) return kNoLoop;
    return std::ranges::max(loops, {}, [&](LoopId loop) { return around_[loop].size(); });
  }

  Status Place(NodeId id) {
    Node& node = graph_.nodes[id];
    node.loop = Innermost(within_[id]);
    if (node.loop == kNoLoop) return OkStatus();
    if (!MayRepeat(node.op)) {
      return InvalidArgument("{} cannot be in a loop: carry the value, and take its Final",
                             Name(node.op));
    }
    const LoopSet& around = around_[node.loop];
    const LoopId parent = graph_.loops[node.loop].parent = Innermost(around);
    const bool nested = parent == kNoLoop || around_[parent].size() + 1 == around.size();
    if (!nested || around.size() + 1 != within_[id].size() ||
        (own_[id] != kNoLoop && own_[id] != node.loop &&
         (IsLoop(node.op) || node.op == Op::kNext))) {
      return InvalidArgument("it takes a value out of a loop: carry the value, and take its Final");
    }
    if (node.op != Op::kCarry || !paired_.contains(id)) return OkStatus();
    if (std::ranges::count(within_[node.operands[1]], own_[id]) == 0) return OkStatus();
    return InvalidArgument("its first value must not depend on its own loop");
  }

  Graph& graph_;
  std::vector<LoopId> own_;
  std::vector<LoopSet> within_;  // By node.
  std::vector<LoopSet> around_;  // By loop.
  absl::flat_hash_set<NodeId> paired_;
  absl::flat_hash_set<LoopId> repeated_;
  bool grew_ = false;
};

}  // namespace

StatusOr<Graph> FindLoops(Graph source) {
  source.loops.clear();
  const auto is_of_loops = [](const Node& node) {
    return Definition(node.op).family == OpFamily::kLoops;
  };
  if (std::ranges::none_of(source.nodes, is_of_loops)) return source;
  RETURN_IF_ERROR(LoopFinder(source).Run());
  return GroupLoops(std::move(source));
}

Graph GroupLoops(Graph graph) {
  if (graph.loops.empty()) return graph;
  // A loop takes the place of its last node, by which all that it uses is there, and its results
  // follow it. Going backwards, each list is built in reverse; ~loop stands for a whole loop.
  std::vector<std::vector<int32_t>> members(graph.loops.size() + 1), results(graph.loops.size());
  std::vector<bool> placed(graph.loops.size());
  for (NodeId id = graph.size() - 1; id >= 0; --id) {
    const Node& node = graph[id];
    if (node.op == Op::kRepeat || node.op == Op::kFinal) {
      results[graph[node.operands.back()].loop].push_back(id);
      continue;
    }
    members[node.loop + 1].push_back(id);
    for (LoopId loop = node.loop; loop != kNoLoop && !placed[loop];) {
      placed[loop] = true;
      const LoopId inner = std::exchange(loop, graph.loops[loop].parent);
      members[loop + 1].push_back(~inner);
    }
  }
  std::vector<NodeId> order;
  for (std::vector<int32_t> pending = members[0]; !pending.empty();) {
    const int32_t next = pending.back();
    pending.pop_back();
    if (next >= 0) {
      order.push_back(next);
      continue;
    }
    pending.insert(pending.end(), results[~next].begin(), results[~next].end());
    pending.insert(pending.end(), members[~next + 1].begin(), members[~next + 1].end());
  }
  return Reordered(std::move(graph), order);
}

}  // namespace moose
