#include "compiler/schedule.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <limits>
#include <map>

#include "compiler/edges.h"
#include "compiler/loops.h"
#include "compiler/lowering.h"
#include "compiler/passes.h"
#include "compiler/prediction.h"
#include "compiler/rolling.h"
#include "ir/digest.h"

namespace moose {
namespace {

// Credits hold a sender back only between rounds, so a link's further messages wait for the next
// round once it carries this much. Otherwise a whole program of independent steps could share one.
constexpr size_t kFullRound = 2 * kCreditBytes;

constexpr int32_t kUnused = std::numeric_limits<int32_t>::max();

// Putting a value off by fewer rounds would only part it from the kernels that it is fused with.
constexpr int32_t kMostRoundsAhead = 3;
// Smaller values take no room, and sending them early saves frames.
constexpr int64_t kLarge = 4096;

// A dealer runs this far ahead in a loop, which spares it a wait in each iteration.
constexpr size_t kPaceBytes = size_t{512} << 10;
constexpr int64_t kLongestStride = 16;
constexpr size_t kLetterBytes = 512;

using Link = std::pair<RoleId, RoleId>;  // From the sender to the receiver.

// The nodes between two starts or ends of loops. Its rounds follow those of the one before.
struct Stretch {
  NodeId first, end;
  int32_t start;  // Its first round.
};

// Returns the last of them.
int32_t FindEarliestRounds(Schedule& schedule, const Stretch& stretch) {
  const Graph& graph = schedule.graph;
  std::vector<int32_t>& earliest = schedule.earliest;
  absl::flat_hash_map<std::tuple<RoleId, RoleId, int32_t>, size_t> carried;  // By link and round.
  int32_t last = stretch.start;
  for (NodeId id = stretch.first; id < stretch.end; ++id) {
    earliest[id] = stretch.start;
    if (const NodeId send = schedule.sends[id]; send >= 0) {
      const auto load = [&]() -> size_t& {
        return carried[{graph[send].host(), graph[id].host(), earliest[send]}];
      };
      // What could leave at the start is spread out by AssignRounds.
      while (earliest[send] > stretch.start && load() >= kFullRound) ++earliest[send];
      load() += graph[id].value.ByteSize();
      earliest[id] = earliest[send] + 1;
    }
    for (const NodeId operand : graph[id].operands) {
      earliest[id] = std::max(earliest[id], earliest[operand]);
    }
    last = std::max(last, earliest[id]);
  }
  return last;
}

// Most nodes run as early as they can, so that independent work shares its rounds. But masks,
// deals and slices of inputs could all run at the start, and would then fill the memory. So what
// lies within one message of the start runs just before it is needed, and no later than the code
// that follows it in the program. So does any large value that could run far ahead of that code.
void AssignRounds(Schedule& schedule, const Stretch& stretch) {
  std::vector<int32_t>& round = schedule.round;
  int32_t following = kUnused;
  for (NodeId id = stretch.end - 1; id >= stretch.first; --id) {
    const Node& node = schedule.graph[id];
    const bool is_transfer = node.op == Op::kSend || node.op == Op::kReceive;
    const int32_t earliest = schedule.earliest[id], latest = std::min(round[id], following);
    const bool is_late = earliest > stretch.start + 1;
    if (round[id] == kUnused) {
      round[id] = earliest;
    } else if (is_late && node.op != Op::kSend) {
      const bool waits = latest - earliest > kMostRoundsAhead && node.value.count() >= kLarge;
      round[id] = waits ? latest : earliest;
    } else if (!is_transfer) {
      round[id] = latest;
    }
    if (is_late && !is_transfer) following = round[id];
    if (schedule.sends[id] >= 0) round[schedule.sends[id]] = round[id] - 1;
    for (const NodeId operand : node.operands) round[operand] = std::min(round[operand], round[id]);
  }
}

void PlaceCredits(Schedule& schedule, const Stretch& stretch) {
  std::map<Link, std::map<int32_t, size_t>> traffic;
  for (NodeId id = stretch.first; id < stretch.end; ++id) {
    const NodeId send = schedule.sends[id];
    if (send < 0) continue;
    traffic[{schedule.graph[send].host(), schedule.graph[id].host()}][schedule.round[send]] +=
        schedule.BytesOf(send);
  }
  for (const auto& [link, rounds] : traffic) {
    std::vector<int32_t> full;  // The rounds by which another kCreditBytes have been sent.
    size_t bytes = 0, waited_for = 0;
    for (const auto& [round, size] : rounds) {
      if (full.size() >= waited_for + 2) {
        schedule.credits.push_back({link.first, link.second, full[waited_for++] + 1, round});
      }
      bytes += size;
      if (bytes < kCreditBytes) continue;
      bytes = 0;
      full.push_back(round);
    }
  }
}

void PaceLoops(Schedule& schedule) {
  const Graph& graph = schedule.graph;
  // Of one iteration; of a loop within it, only what can be under way at once.
  std::vector<std::map<Link, size_t>> traffic(graph.loops.size());
  for (NodeId id = 0; id < graph.size(); ++id) {
    const NodeId send = schedule.sends[id];
    if (send < 0 || graph[id].loop == kNoLoop) continue;
    traffic[graph[id].loop][{graph[send].host(), graph[id].host()}] +=
        schedule.BytesOf(send) + kLetterBytes;
  }
  size_t paces = 0;
  for (auto loop = static_cast<LoopId>(graph.loops.size()) - 1; loop >= 0; --loop) {
    schedule.loops[loop].first_pace = paces;
    paces += traffic[loop].size();
    for (const auto& [link, bytes] : traffic[loop]) {
      int64_t stride = 1;
      if (!traffic[loop].contains({link.second, link.first})) {
        stride = std::clamp<int64_t>(kPaceBytes / bytes, 1, kLongestStride);
        schedule.loops[loop].paces.push_back({link.first, link.second, stride});
      }
      const size_t ahead = std::min(graph.loops[loop].count, 2 * stride) * bytes;
      schedule.loops[loop].bytes_ahead[link] = ahead;
      if (graph.loops[loop].parent != kNoLoop) traffic[graph.loops[loop].parent][link] += ahead;
    }
  }
}

void PlaceInRounds(Schedule& schedule) {
  const Graph& graph = schedule.graph;
  schedule.earliest.resize(graph.size());
  schedule.round.resize(graph.size(), kUnused);
  schedule.loops.resize(graph.loops.size());
  for (Stretch stretch{}; stretch.first < graph.size();) {
    const LoopId loop = graph[stretch.first].loop;
    while (stretch.end < graph.size() && graph[stretch.end].loop == loop) ++stretch.end;
    const int32_t last = FindEarliestRounds(schedule, stretch);
    AssignRounds(schedule, stretch);
    PlaceCredits(schedule, stretch);
    schedule.repetitions.push_back(0);
    schedule.repetitions.resize(last + 1, graph.Repetitions(loop));
    for (LoopId around = loop; around != kNoLoop; around = graph.loops[around].parent) {
      ScheduledLoop& scheduled = schedule.loops[around];
      if (scheduled.first_round < 0) scheduled.first_round = stretch.start;
      scheduled.last_round = last;
    }
    stretch = {stretch.end, stretch.end, last + 1};
  }
  PaceLoops(schedule);
}

// The fast run alone rolls loops up: it has a careful run behind it that names each operation.
StatusOr<Lowered> LowerRolled(const Graph& source, const Shapes& shapes,
                              const CompileOptions& options, int dealer) {
  const std::optional<Rolled> rolled = options.guard == Guard::kFast ? Roll(source) : std::nullopt;
  if (!rolled) return Lower(source, shapes, options, dealer);
  StatusOr<Lowered> lowered = Lower(rolled->graph, shapes, options, dealer);
  // Shapes may differ from one repetition to the next.
  if (!lowered.ok()) return Lower(source, shapes, options, dealer);
  for (Node& node : lowered->graph.nodes) node.origin = rolled->origins[node.origin];
  for (Loop& loop : lowered->graph.loops) loop.origin = rolled->origins[loop.origin];
  return lowered;
}

StatusOr<Schedule> CompileWith(int dealer, const Graph& source, const Shapes& shapes,
                               const CompileOptions& options) {
  ASSIGN_OR_RETURN(Lowered lowered, LowerRolled(source, shapes, options, dealer));
  ASSIGN_OR_RETURN(Graph pruned, Prune(std::move(lowered.graph)));
  Schedule schedule{InsertTransfers(GroupLoops(std::move(pruned))), lowered.select};
  schedule.sends = FindSends(schedule.graph);
  PlaceInRounds(schedule);
  return schedule;
}

}  // namespace

StatusOr<Schedule> Compile(const Graph& source, const Shapes& shapes,
                           const CompileOptions& options) {
  ASSIGN_OR_RETURN(Schedule best, CompileWith(2, source, shapes, options));
  // The stages of a Select must all begin alike, since they have the same keys.
  if (options.links.is_stated() && std::ranges::count(source.nodes, Op::kSelect, &Node::op) == 0) {
    for (const int dealer : {1, 0}) {
      ASSIGN_OR_RETURN(Schedule other, CompileWith(dealer, source, shapes, options));
      if (PredictMicroseconds(other, options.links) < PredictMicroseconds(best, options.links)) {
        best = std::move(other);
      }
    }
  }
  best.digest = Digest(best.graph);
  return best;
}

}  // namespace moose
