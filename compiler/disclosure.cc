#include "compiler/disclosure.h"

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <map>

#include "compiler/edges.h"

namespace moose {
namespace {

using Kind = ClassifiedSend::Kind;

// How far into a sum a pad is looked for. The protocols add theirs last.
constexpr int kDeepestPad = 3;
constexpr int kDeepestPermutation = 10;

bool HoldsInClear(const Node& node, RoleId role) {
  return !node.placement.is_secret() && std::ranges::count(node.placement.members(), role) > 0;
}

// The source values that `operation` brings to `role`.
std::vector<NodeId> Brought(const Graph& source, const std::vector<NodeId>& sends, NodeId operation,
                            RoleId role) {
  const Node& node = source[operation];
  std::vector<NodeId> values;
  if (!HoldsInClear(node, role) || node.op == Op::kShape) return values;
  for (const NodeId value : (sends[operation] >= 0 ? source[sends[operation]] : node).operands) {
    const bool is_public = IsLoop(source[value].op) ||
                           DTypeSet{DType::kShape, DType::kUnit}.Has(source[value].result.dtype);
    if (!is_public && !HoldsInClear(source[value], role)) values.push_back(value);
  }
  return values;
}

// The one-time pad argument, for one receiver. Take its messages in any one order. If each adds a
// draw on which neither the rest of it nor an earlier message depends, all are jointly uniform.
class Observer {
 public:
  Observer(const Graph& source, const Schedule& schedule, RoleId role)
      : source_(source),
        graph_(schedule.graph),
        sends_(schedule.sends),
        role_(role),
        met_(graph_.size()) {
    for (const Node& node : graph_.nodes) {
      if (node.op != Op::kPositions || node.host() != role || IsWritten(node)) continue;
      const Node& unpack = graph_[node.operands[1]];
      positions_[sends_[unpack.operands[0]]] = &node;
    }
  }

  // The Draw that `id` is, or that it stretches into at least `width` uniform bits; otherwise -1.
  NodeId AsPad(NodeId id, int width = 0) const {
    const Node& node = graph_[id = Unwrapped(id)];
    if (node.op == Op::kDraw) return node.Int("width") >= width ? id : -1;
    if (node.op != Op::kSampleSeeded || node.Flag("max_value")) return -1;
    return AsPad(node.operands[1], WordBits(DType::kSeed));
  }

  // Takes the next message, and gives it a kind if it is hidden.
  void Take(ClassifiedSend& message) {
    NodeId payload = Unwrapped(graph_[message.send].operands[0]);
    const TensorType& type = graph_[payload].value;
    const int width = type.bits != 0 ? type.bits : WordBits(type.dtype);
    if (graph_[payload].op == Op::kPack) payload = Unwrapped(graph_[payload].operands[0]);

    loop_ = graph_[message.send].loop;
    const bool is_tag = graph_[payload].op == Op::kTag;
    message.draw = is_tag ? FindTagKey(graph_[payload]) : FindPad(payload, width);
    if (message.draw >= 0) {
      message.kind = is_tag ? Kind::kTag : AsPad(payload) >= 0 ? Kind::kRandom : Kind::kPadded;
    } else if (const auto found = positions_.find(message.send); found != positions_.end()) {
      message.draw = FindPermutation(found->second->operands);
      if (message.draw >= 0) message.kind = Kind::kShuffled;
    } else if (graph_[payload].op == Op::kPick && !IsWritten(graph_[payload])) {
      TakeForJoinByTags(message, graph_[payload]);
    }
    Meet(payload);
  }

 private:
  using Stream = std::tuple<RoleId, RoleId, int64_t>;

  Stream StreamOf(NodeId draw) const {
    const Node& node = graph_[draw];
    const RoleId with = graph_.FindRole(node.Get<std::string>("with"));
    return {std::min(node.host(), with), std::max(node.host(), with), node.Int("stream")};
  }

  bool IsFresh(NodeId draw) const { return Lacks(draw) && !spent_.contains(StreamOf(draw)); }

  // A draw from an outer loop is the same in each iteration of the message's, and so hides nothing.
  bool Lacks(NodeId draw) const {
    const Stream stream = StreamOf(draw);
    return std::get<0>(stream) != role_ && std::get<1>(stream) != role_ &&
           graph_[draw].loop == loop_;
  }

  // Whether the program has the operation itself, so that no argument of ours stands behind it.
  bool IsWritten(const Node& node) const { return source_[node.origin].op == node.op; }

  // The draw of a permutation that the values last went through, which the receiver lacks and which
  // hides no other positions from it.
  NodeId FindPermutation(std::span<const NodeId> values) {
    std::vector<NodeId> level(values.begin(), values.end());
    for (int depth = 0; depth < kDeepestPermutation; ++depth) {
      for (const NodeId id : std::exchange(level, {})) {
        const Node& node = graph_[Unwrapped(id)];
        if (node.op != Op::kPermutation) {
          level.insert(level.end(), node.operands.begin(), node.operands.end());
        } else if (const NodeId draw = node.operands[0]; Lacks(draw)) {
          return permutations_.insert(StreamOf(draw)).second ? draw : -1;
        }
      }
    }
    return -1;
  }

  void TakeForJoinByTags(ClassifiedSend& message, const Node& pick) {
    const Node& picked = graph_[pick.operands[1]];
    if (!source_[pick.origin].Flag("by_tags")) return;
    const bool are_tags = picked.op == Op::kPseudonyms;
    if (are_tags && !Lacks(picked.operands[0])) return;
    message.draw = FindPermutation({&pick.operands[are_tags ? 0 : 1], 1});
    if (message.draw >= 0) message.kind = are_tags ? Kind::kPseudonyms : Kind::kShuffled;
  }

  // Looks through the operations that pass a value on as it is.
  NodeId Unwrapped(NodeId id) const {
    while (sends_[id] >= 0 || graph_[id].op == Op::kIdentity || graph_[id].op == Op::kAfter) {
      id = graph_[sends_[id] >= 0 ? sends_[id] : id].operands[0];
    }
    return id;
  }

  // Spends every draw on which the value depends, at whichever host.
  void Meet(NodeId start) {
    for (std::vector<NodeId> unvisited = {start}; !unvisited.empty();) {
      const NodeId id = Unwrapped(unvisited.back());
      unvisited.pop_back();
      if (met_[id]) continue;
      met_[id] = true;
      const Node& node = graph_[id];
      if (node.op == Op::kDraw) spent_.insert(StreamOf(id));
      unvisited.insert(unvisited.end(), node.operands.begin(), node.operands.end());
    }
  }

  // With all other addends fixed, the low bits of the sum are a bijection of any one's.
  void ListAddends(NodeId id, int depth, std::vector<NodeId>& addends) const {
    const Node& node = graph_[id = Unwrapped(id)];
    const bool adds =
        node.op == Op::kAdd || node.op == Op::kSub || node.op == Op::kXor || node.op == Op::kNeg;
    if (!adds || depth == kDeepestPad) return addends.push_back(id);
    for (const NodeId operand : node.operands) ListAddends(operand, depth + 1, addends);
  }

  NodeId FindPad(NodeId payload, int width) {
    std::vector<NodeId> addends, pads;
    ListAddends(payload, 0, addends);
    for (const NodeId addend : addends) {
      const NodeId pad = AsPad(addend, width);
      pad >= 0 ? pads.push_back(pad) : Meet(addend);
    }
    // A program's own Draw may be an addend too, and a review must not rest on that one.
    std::ranges::stable_partition(
        pads, [&](NodeId pad) { return source_[graph_[pad].origin].op != Op::kDraw; });
    const auto stream = [&](NodeId draw) { return StreamOf(draw); };
    for (const NodeId pad : pads) {
      if (IsFresh(pad) && std::ranges::count(pads, stream(pad), stream) == 1) return pad;
    }
    return -1;
  }

  NodeId FindTagKey(const Node& tag) {
    const NodeId key = AsPad(tag.operands[0], WordBits(DType::kPrfKey));
    if (key < 0 || unpaired_tags_.erase(StreamOf(key))) return key;
    Meet(tag.operands[1]);
    if (!IsFresh(key)) return -1;
    unpaired_tags_.insert(StreamOf(key));
    return key;
  }

  const Graph& source_;
  const Graph& graph_;
  const std::vector<NodeId>& sends_;
  RoleId role_;
  std::vector<bool> met_;
  absl::flat_hash_set<Stream> spent_, unpaired_tags_, permutations_;
  absl::flat_hash_map<NodeId, const Node*> positions_;  // By the Send of their other share.
  LoopId loop_ = kNoLoop;                               // Of the message at hand.
};

std::vector<bool> FindPublic(const Schedule& schedule) {
  std::vector<bool> is_public(schedule.graph.size());
  for (NodeId id = 0; id < schedule.graph.size(); ++id) {
    const Node& node = schedule.graph[schedule.sends[id] >= 0 ? schedule.sends[id] : id];
    is_public[id] = node.op != Op::kInput && node.op != Op::kLoad && node.op != Op::kDraw &&
                    node.op != Op::kCarry &&
                    std::ranges::all_of(node.operands, [&](NodeId x) { return is_public[x]; });
  }
  return is_public;
}

// Pairs messages in the clear with declared values, each of which explains one message to a party.
class Declarations {
 public:
  Declarations(const Graph& source, const Graph& lowered)
      : source_(source), lowered_(lowered), sends_(FindSends(source)) {}

  bool MayReveal(const ClassifiedSend& message) const {
    return std::ranges::any_of(ValuesFor(message), [&](NodeId x) { return IsSecret(x); });
  }

  void Explain(ClassifiedSend& message) {
    const Node& send = lowered_[message.send];
    const NodeId producer = lowered_[send.operands[0]].origin;
    const bool looks_moved =
        producer != send.origin && HoldsInClear(source_[producer], message.sender);
    std::vector<NodeId> values = ValuesFor(message);
    std::ranges::stable_partition(values, [&](NodeId x) { return IsSecret(x) != looks_moved; });
    for (const NodeId value : values) {
      if (!IsSecret(value) && !HoldsInClear(source_[value], message.sender) &&
          source_[send.origin].op != Op::kReceive) {
        continue;
      }
      if (!used_.emplace(value, message.receiver).second) continue;
      message.kind = IsSecret(value) ? Kind::kReveal : Kind::kMove;
      message.value = value;
      return;
    }
  }

 private:
  bool IsSecret(NodeId value) const { return source_[value].placement.is_secret(); }
  std::vector<NodeId> ValuesFor(const ClassifiedSend& message) const {
    return Brought(source_, sends_, lowered_[message.send].origin, message.receiver);
  }

  const Graph& source_;
  const Graph& lowered_;
  std::vector<NodeId> sends_;
  absl::flat_hash_set<std::pair<NodeId, RoleId>> used_;
};

std::string Label(const Node& node) { return fmt::format("{} = {}", node.name, Name(node.op)); }

}  // namespace

std::vector<Disclosure> DeclaredDisclosures(const Graph& source) {
  const std::vector<NodeId> sends = FindSends(source);
  absl::flat_hash_set<std::pair<NodeId, RoleId>> listed;
  std::vector<Disclosure> disclosures;
  for (NodeId id = 0; id < source.size(); ++id) {
    for (const RoleId role : source[id].placement.members()) {
      for (const NodeId value : Brought(source, sends, id, role)) {
        if (listed.emplace(value, role).second) disclosures.push_back({role, value, id});
      }
    }
  }
  return disclosures;
}

std::vector<ClassifiedSend> ClassifySends(const Graph& source, const Schedule& schedule) {
  const Graph& graph = schedule.graph;
  const std::vector<bool> is_public = FindPublic(schedule);
  std::vector<ClassifiedSend> messages;
  std::map<RoleId, std::vector<size_t>> to_examine;
  for (NodeId id = 0; id < graph.size(); ++id) {
    const NodeId send = schedule.sends[id];
    if (send < 0) continue;
    const Kind kind = schedule.BytesOf(send) == 0 ? Kind::kEmpty
                      : is_public[id]             ? Kind::kPublic
                                                  : Kind::kUnexplained;
    if (kind == Kind::kUnexplained) to_examine[graph[id].host()].push_back(messages.size());
    messages.push_back({kind, send, graph[send].host(), graph[id].host()});
  }

  Declarations declarations(source, graph);
  for (auto& [role, order] : to_examine) {
    Observer observer(source, schedule, role);
    // A mask that is revealed as it is stands in the graph before the message that it hid.
    std::ranges::stable_partition(order, [&](size_t i) {
      return observer.AsPad(graph[messages[i].send].operands[0]) < 0 ||
             !declarations.MayReveal(messages[i]);
    });
    for (const size_t i : order) {
      observer.Take(messages[i]);
      if (messages[i].kind == Kind::kUnexplained) declarations.Explain(messages[i]);
    }
  }
  return messages;
}

std::string DescribeDisclosures(const Graph& source, const Schedule& schedule) {
  std::vector<std::string> learns(source.roles.size());
  for (const auto& [role, value, operation] : DeclaredDisclosures(source)) {
    learns[role] += fmt::format("  {}, {} for {}\n", source[value].name,
                                source[value].placement.is_secret() ? "revealed" : "sent",
                                Label(source[operation]));
  }
  std::vector<size_t> hidden_bytes(source.roles.size());
  int64_t tags = 0;
  absl::flat_hash_set<NodeId> joins;
  for (const ClassifiedSend& message : ClassifySends(source, schedule)) {
    const size_t bytes = schedule.BytesOf(message.send) *
                         schedule.graph.Repetitions(schedule.graph[message.send].loop);
    if (message.draw >= 0) hidden_bytes[message.receiver] += bytes;
    tags += message.kind == Kind::kTag;
    const NodeId origin = schedule.graph[message.send].origin;
    if (message.kind == Kind::kPseudonyms && joins.insert(origin).second) {
      learns[message.receiver] += fmt::format("  the match count of {}\n", Label(source[origin]));
    }
    if (message.kind != Kind::kUnexplained) continue;
    learns[message.receiver] += fmt::format("  UNDECLARED: {} bytes from {}, for {}\n", bytes,
                                            source.roles[message.sender], Label(source[origin]));
  }

  std::string text;
  for (RoleId role = 0; role < source.roles.size(); ++role) {
    text += fmt::format("{}, besides {} bytes that are random to it:\n{}", source.roles[role],
                        hidden_bytes[role], learns[role].empty() ? "  nothing\n" : learns[role]);
  }
  text += "Every party:\n  the program and its shapes\n";
  for (const Node& node : source.nodes) {
    if (node.op == Op::kSelect) text += fmt::format("  how many {} keeps\n", Label(node));
  }
  if (tags > 0) {
    text += fmt::format("  whether the overflow guard trips, at {} barrier{}\n", tags / 2,
                        tags / 2 == 1 ? "" : "s");
  }
  return text;
}

}  // namespace moose
