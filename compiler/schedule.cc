#include "compiler/schedule.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <limits>
#include <map>

#include "compiler/edges.h"
#include "compiler/lowering.h"
#include "compiler/passes.h"
#include "ir/digest.h"

namespace moose {
namespace {

// Credits hold a sender back only between rounds, so a link's further messages wait for the next
// round once it carries this much. Otherwise a whole program of independent steps could share one.
constexpr size_t kFullRound = 2 * kCreditBytes;

std::vector<int32_t> EarliestRounds(const Graph& graph, const std::vector<NodeId>& sends) {
  std::vector<int32_t> earliest(graph.size());
  absl::flat_hash_map<std::tuple<RoleId, RoleId, int32_t>, size_t> carried;  // By link and round.
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (const NodeId send = sends[id]; send >= 0) {
      const auto load = [&]() -> size_t& {
        return carried[{graph[send].host(), graph[id].host(), earliest[send]}];
      };
      // What could leave at the start is spread out by AssignRounds.
      while (earliest[send] > 0 && load() >= kFullRound) ++earliest[send];
      load() += graph[id].value.ByteSize();
      earliest[id] = earliest[send] + 1;
    }
    for (const NodeId operand : graph[id].operands) {
      earliest[id] = std::max(earliest[id], earliest[operand]);
    }
  }
  return earliest;
}

// Most nodes run as early as they can, so that independent work shares its rounds. But masks,
// deals and slices of inputs could all run at the start, and would then fill the memory. So what
// lies within one message of the start runs just before it is needed, and no later than the code
// that follows it in the program.
std::vector<int32_t> AssignRounds(const Graph& graph, const std::vector<NodeId>& sends,
                                  const std::vector<int32_t>& earliest) {
  constexpr int32_t kUnused = std::numeric_limits<int32_t>::max();
  std::vector<int32_t> round(graph.size(), kUnused);
  int32_t following = kUnused;
  for (NodeId id = graph.size() - 1; id >= 0; --id) {
    const Node& node = graph[id];
    const bool is_transfer = node.op == Op::kSend || node.op == Op::kReceive;
    if (earliest[id] > 1 || round[id] == kUnused) {
      round[id] = earliest[id];
      if (earliest[id] > 1 && !is_transfer) following = round[id];
    } else if (!is_transfer) {
      round[id] = std::min(round[id], following);
    }
    if (sends[id] >= 0) round[sends[id]] = round[id] - 1;
    for (const NodeId operand : node.operands) round[operand] = std::min(round[operand], round[id]);
  }
  return round;
}

std::vector<Credit> PlaceCredits(const Schedule& schedule) {
  std::map<std::pair<RoleId, RoleId>, std::map<int32_t, size_t>> traffic;
  for (NodeId id = 0; id < schedule.graph.size(); ++id) {
    const NodeId send = schedule.sends[id];
    if (send < 0) continue;
    traffic[{schedule.graph[send].host(), schedule.graph[id].host()}][schedule.round[send]] +=
        schedule.BytesOf(send);
  }
  std::vector<Credit> credits;
  for (const auto& [link, rounds] : traffic) {
    std::vector<int32_t> full;  // The rounds by which another kCreditBytes have been sent.
    size_t bytes = 0, waited_for = 0;
    for (const auto& [round, size] : rounds) {
      if (full.size() >= waited_for + 2) {
        credits.push_back({link.first, link.second, full[waited_for++] + 1, round});
      }
      bytes += size;
      if (bytes < kCreditBytes) continue;
      bytes = 0;
      full.push_back(round);
    }
  }
  return credits;
}

}  // namespace

StatusOr<Schedule> Compile(const Graph& source, const Shapes& shapes,
                           const CompileOptions& options) {
  ASSIGN_OR_RETURN(Lowered lowered, Lower(source, shapes, options));
  ASSIGN_OR_RETURN(Graph pruned, Prune(std::move(lowered.graph)));
  Schedule schedule{InsertTransfers(std::move(pruned)), lowered.select};
  schedule.digest = Digest(schedule.graph);
  schedule.sends = FindSends(schedule.graph);
  schedule.earliest = EarliestRounds(schedule.graph, schedule.sends);
  schedule.round = AssignRounds(schedule.graph, schedule.sends, schedule.earliest);
  schedule.credits = PlaceCredits(schedule);
  return schedule;
}

}  // namespace moose
