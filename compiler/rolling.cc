#include "compiler/rolling.h"

#include <map>

#include "compiler/loops.h"
#include "compiler/passes.h"
#include "compiler/signatures.h"

namespace moose {
namespace {

constexpr NodeId kLongestPeriod = 2048;
// Below this many operations saved, compiling is quick anyway.
constexpr NodeId kFewestSaved = 120;
// An iteration ends with a round of its own, so short periods are taken several at a time.
constexpr NodeId kShortestBody = 16;
// A period is looked for at every so many operations.
constexpr NodeId kProbeDistance = 32;

bool IsSecret(const Node& node) {
  return node.placement.kind == Placement::Kind::kReplicated && !node.is_public();
}

// Only the guard may fail in a rolled loop, and nothing in it may be meant to be new each time.
bool MayRoll(const Node& node) {
  using enum Op;
  constexpr Op kNever[] = {kShuffle, kAddNoise, kJoin, kInput, kLoad, kSave, kSample, kPrfKeyGen};
  return node.placement.members().size() == 3 && node.loop == kNoLoop &&
         std::ranges::count(kNever, node.op) == 0 && Definition(node.op).family != OpFamily::kLoops;
}

// Where a slice that moves along an axis is, and how far it goes in a step.
struct Window {
  int64_t axis, start, size;
};

std::optional<Window> WindowOf(const Node& node) {
  if (node.op == Op::kIndexAxis) return Window{node.Int("axis"), node.Int("index"), 1};
  if (node.op != Op::kSlice || node.GetIf<int64_t>("ellipsis")) return std::nullopt;
  const Slices& slices = node.Get<Slices>("slice");
  if (slices.size() != 1 || slices[0].step.value_or(1) != 1 || slices[0].start < 0 ||
      slices[0].end.value_or(0) <= slices[0].start) {
    return std::nullopt;
  }
  return Window{0, slices[0].start, *slices[0].end - slices[0].start};
}

bool Follows(const std::optional<Window>& later, const std::optional<Window>& window) {
  return window && later && window->axis >= 0 && window->axis < kMaxRank && window->start >= 0 &&
         window->start < kMaxElements && window->size < kMaxElements &&
         later->axis == window->axis && later->size == window->size &&
         later->start == window->start + window->size;
}

// `count` iterations of `period` operations from `first` on. One more follows, and stays as it is.
struct Stretch {
  NodeId first, period, count;

  NodeId end() const { return first + period * count; }
};

class Finder {
 public:
  explicit Finder(const Graph& source) : source_(source), last_use_(source.size()) {
    for (NodeId id = 0; id < source.size(); ++id) {
      for (const NodeId operand : source[id].operands) last_use_[operand] = id;
      may_roll_.push_back(MayRoll(source[id]));
    }
  }

  // The first that begins at `from` or later.
  std::optional<Stretch> Next(NodeId from) const {
    for (NodeId probe = from; probe + kFewestSaved < source_.size(); probe += kProbeDistance) {
      for (NodeId period = 1; period <= kLongestPeriod && may_roll_[probe]; ++period) {
        if (!Repeats(probe, period) || !Repeats(probe + period, period)) continue;
        NodeId first = probe, end = probe;
        while (first > from && Repeats(first - 1, period)) --first;
        while (Repeats(end, period)) ++end;
        if (end - first < std::max(3 * period, period + kFewestSaved)) continue;
        if (const auto stretch = Cut(first, end, period)) return stretch;
        probe = end;  // No multiple of the period would do better.
        break;
      }
    }
    return std::nullopt;
  }

 private:
  // Whether the operation a period later is the same, on the same values or their successors.
  bool Repeats(NodeId id, NodeId period) const {
    if (id + period >= source_.size()) return false;
    const Node &node = source_[id], &later = source_[id + period];
    if (node.op != later.op || !may_roll_[id] || !may_roll_[id + period] ||
        node.placement != later.placement || node.result != later.result ||
        node.operands.size() != later.operands.size()) {
      return false;
    }
    bool is_fixed = true;
    for (size_t i = 0; i < node.operands.size(); ++i) {
      const NodeId operand = node.operands[i], step = later.operands[i] - operand;
      if (step != 0 && (step != period || id - operand >= 2 * period)) return false;
      is_fixed &= step == 0;
    }
    return last_use_[id] < id + 2 * period &&
           (node.attributes == later.attributes ||
            (is_fixed && IsSecret(node) && Follows(WindowOf(later), WindowOf(node))));
  }

  // Starts the iterations where the fewest values go from one to the next.
  std::optional<Stretch> Cut(NodeId first, NodeId end, NodeId period) const {
    const NodeId alike = first + period;  // From here on, even the last uses repeat.
    std::vector<NodeId> crossing(period);
    bool slides = false;
    for (NodeId id = first; id < alike + period; ++id) {
      const NodeId weight = IsSecret(source_[id]) ? 1 : period;
      for (NodeId cut = std::max(id + 1, alike); cut <= std::min(last_use_[id], alike + period - 1);
           ++cut) {
        crossing[cut - alike] += weight;
      }
      slides |= source_[id].attributes != source_[id + period].attributes;
    }
    first += static_cast<NodeId>(std::ranges::min_element(crossing) - crossing.begin());
    const NodeId body = slides ? period : (kShortestBody + period - 1) / period * period;
    // The first step may take its operands from a host.
    for (const NodeId start : {first, first + period}) {
      if (const Stretch stretch{start, body, (end - start) / body}; IsSound(stretch, period))
        return stretch;
    }
    return std::nullopt;
  }

  // Whether each operand is the same throughout, or of this iteration, or a secret of the last.
  bool IsSound(const Stretch& stretch, NodeId period) const {
    if (stretch.count < 2) return false;
    for (NodeId id = stretch.first; id < stretch.end(); ++id) {
      const Node& node = source_[id];
      const NodeId model = stretch.first + (id - stretch.first) % period;
      const NodeId start = id - (id - stretch.first) % stretch.period;
      if (last_use_[id] >= start + 2 * stretch.period) return false;
      const auto slides = [&](NodeId at) {
        return source_[at].attributes != source_[at + period].attributes;
      };
      if (slides(id) != slides(model)) return false;
      for (size_t i = 0; i < node.operands.size(); ++i) {
        const NodeId operand = node.operands[i];
        const auto stays = [&](NodeId at) {
          return source_[at].operands[i] == source_[at + period].operands[i];
        };
        if (stays(id) != stays(model) || (stays(id) && operand >= stretch.first)) return false;
        if (stays(id)) continue;
        if (operand < start - stretch.period) return false;
        const bool is_secret = IsSecret(source_[operand]);
        if ((operand < start && !is_secret) ||
            (is_secret && !IsSecret(node) && node.op != Op::kShape))
          return false;
      }
    }
    return true;
  }

  const Graph& source_;
  std::vector<NodeId> last_use_;
  std::vector<bool> may_roll_;
};

class Roller {
 public:
  explicit Roller(const Graph& source)
      : source_(source),
        rolled_{{.file = source.file, .roles = source.roles}},
        moved_to_(source.size(), -1) {}

  // False if an operand has gone into a loop that does not hand it on.
  bool CopyUpTo(NodeId end) {
    for (; next_ < end; ++next_) {
      Node node = source_[next_];
      for (NodeId& operand : node.operands) {
        if ((operand = moved_to_[operand]) < 0) return false;
      }
      moved_to_[next_] = Add(std::move(node), next_);
    }
    return true;
  }

  bool AddLoop(const Stretch& stretch) {
    const auto [first, period, count] = stretch;
    const Placement& placement = source_[first].placement;
    const NodeId index = Add({.op = Op::kLoop,
                              .placement = placement,
                              .attributes = {int64_t{count}},
                              .result = LogicalType(DType::kUint64)},
                             first);
    const auto beside = [&](NodeId id, Op op, std::initializer_list<NodeId> operands,
                            Attributes attributes = {}) {
      const Type result =
          op == Op::kNext || op == Op::kRepeat ? Type::Host(DType::kUnit) : source_[id].result;
      attributes.resize(Definition(op).attributes.size());
      return Add({.op = op,
                  .placement = source_[id].placement,
                  .operands = operands,
                  .attributes = std::move(attributes),
                  .result = result},
                 id);
    };

    std::map<NodeId, NodeId> carries;  // By the operation whose result they hand on.
    std::vector<NodeId> body;
    for (NodeId id = first; id < first + period; ++id) {
      Node node = source_[id];
      const Node& later = source_[id + period];
      for (size_t i = 0; i < node.operands.size(); ++i) {
        const NodeId operand = node.operands[i];
        NodeId& moved = node.operands[i] =
            operand >= first ? body[operand - first] : moved_to_[operand];
        if (moved < 0) return false;
        if (operand >= first || later.operands[i] == operand) continue;
        const auto [carry, is_new] = carries.try_emplace(operand + period);
        if (is_new) carry->second = beside(operand + period, Op::kCarry, {index, moved});
        moved = carry->second;
      }
      if (node.attributes == later.attributes) {
        body.push_back(Add(std::move(node), id));
        continue;
      }
      const auto [axis, start, size] = *WindowOf(node);
      Slices all(axis + 1);
      all[axis] = {start, start + size * count};
      const NodeId passed = beside(id, Op::kSlice, {node.operands[0]}, {all});
      body.push_back(beside(id, Op::kSliceAt, {index, passed},
                            {axis, node.op == Op::kSlice ? Attribute(size) : Attribute()}));
    }

    if (carries.empty()) return false;
    absl::InlinedVector<NodeId, 4> nexts;
    for (const auto& [id, carry] : carries)
      nexts.push_back(beside(id, Op::kNext, {carry, body[id - first]}));
    const NodeId repeat = beside(first, Op::kRepeat, {});
    rolled_.graph.nodes[repeat].operands = nexts;
    for (const auto& [id, carry] : carries) {
      moved_to_[id + period * (count - 1)] = beside(id, Op::kFinal, {repeat, carry});
    }
    next_ = stretch.end();
    return true;
  }

  std::optional<Rolled> Finish() && {
    // Grouping reorders the nodes, which so take their origins along.
    StatusOr<Graph> pruned = Prune(std::move(rolled_.graph));
    StatusOr<Graph> graph = pruned.ok() ? FindLoops(*std::move(pruned)) : pruned;
    if (!graph.ok()) return std::nullopt;
    rolled_.graph = *std::move(graph);
    for (Node& node : rolled_.graph.nodes)
      rolled_.origins.push_back(std::exchange(node.origin, -1));
    return std::move(rolled_);
  }

 private:
  NodeId Add(Node node, NodeId origin) {
    node.origin = origin;
    rolled_.graph.nodes.push_back(std::move(node));
    return rolled_.graph.size() - 1;
  }

  const Graph& source_;
  Rolled rolled_;
  std::vector<NodeId> moved_to_;
  NodeId next_ = 0;
};

}  // namespace

std::optional<Rolled> Roll(const Graph& source) {
  // The stages of a Select must all begin alike, since they have the same keys.
  if (source.size() <= kFewestSaved ||
      std::ranges::count(source.nodes, Op::kSelect, &Node::op) > 0) {
    return std::nullopt;
  }
  const Finder finder(source);
  std::optional<Stretch> stretch = finder.Next(0);
  if (!stretch) return std::nullopt;
  Roller roller(source);
  for (; stretch; stretch = finder.Next(stretch->end() + stretch->period)) {
    if (!roller.CopyUpTo(stretch->first) || !roller.AddLoop(*stretch)) return std::nullopt;
  }
  return roller.CopyUpTo(source.size()) ? std::move(roller).Finish() : std::nullopt;
}

}  // namespace moose
