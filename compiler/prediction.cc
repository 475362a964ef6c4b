#include "compiler/prediction.h"

namespace moose {
namespace {

// By then a loop has found its pace.
constexpr int64_t kIterationsFollowed = 3;

// In integers, since all parties must make the same choices by it. Times are in nanoseconds.
class Timeline {
 public:
  Timeline(const Schedule& schedule, const Links& links)
      : schedule_(schedule),
        graph_(schedule.graph),
        links_(links),
        roles_(graph_.roles.size()),
        by_round_(schedule.repetitions.size()),
        ready_(graph_.size()),
        clocks_(roles_ + roles_ * roles_, int128{links.microseconds} * 1000) {
    for (NodeId id = 0; id < graph_.size(); ++id) by_round_[schedule.round[id]].push_back(id);
    for (LoopId loop = 0; loop < graph_.loops.size(); ++loop) {
      loops_[{graph_.loops[loop].parent, schedule.loops[loop].first_round}] = loop;
    }
    Follow(kNoLoop, 0, static_cast<int32_t>(by_round_.size()) - 1, kIterationsFollowed);
  }

  int128 end() const { return clocks_.empty() ? 0 : std::ranges::max(clocks_); }

 private:
  // Loops far within others are followed less often, so that the work stays near the graph's size.
  void Follow(LoopId loop, int32_t first, int32_t last, int64_t iterations) {
    for (int32_t round = first; round <= last; ++round) {
      const auto inner = loops_.find({loop, round});
      if (inner == loops_.end()) {
        FollowRound(round);
        continue;
      }
      const int32_t end = schedule_.loops[inner->second].last_round;
      const int64_t count = graph_.loops[inner->second].count,
                    followed = std::min(count, iterations);
      std::vector<int128> before;
      for (int64_t i = 0; i < followed; ++i) {
        before = clocks_;
        Follow(inner->second, round, end, std::max<int64_t>(iterations - 1, 1));
      }
      for (size_t i = 0; i < clocks_.size(); ++i)
        clocks_[i] += (clocks_[i] - before[i]) * (count - followed);
      round = end;
    }
  }

  // A party sends what it can before it waits, but ends a round only once all of it has arrived.
  void FollowRound(int32_t round) {
    for (const NodeId id : by_round_[round]) {
      const Node& node = graph_[id];
      int128& ready = ready_[id] = clocks_[node.host()];
      for (const NodeId operand : node.operands) ready = std::max(ready, ready_[operand]);
      if (const NodeId send = schedule_.sends[id]; send >= 0) {
        int128& free = clocks_[roles_ * (1 + graph_[send].host()) + node.host()];
        free = std::max(free, ready_[send]) +
               int128{8'000'000'000} * schedule_.BytesOf(send) / links_.bits_per_second;
        ready = std::max(ready, free + int128{links_.microseconds} * 1000);
      }
    }
    for (const NodeId id : by_round_[round]) {
      clocks_[graph_[id].host()] = std::max(clocks_[graph_[id].host()], ready_[id]);
    }
  }

  const Schedule& schedule_;
  const Graph& graph_;
  const Links links_;
  const size_t roles_;
  std::vector<std::vector<NodeId>> by_round_;
  std::map<std::pair<LoopId, int32_t>, LoopId>
      loops_;  // By the loop around it and its first round.
  std::vector<int128> ready_;
  std::vector<int128> clocks_;  // Of each party, and then when each link is free.
};

}  // namespace

int64_t PredictMicroseconds(const Schedule& schedule, const Links& links) {
  return static_cast<int64_t>(std::min<int128>(Timeline(schedule, links).end() / 1000,
                                               std::numeric_limits<int64_t>::max()));
}

}  // namespace moose
