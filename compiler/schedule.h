// When each host operation runs. All parties follow one schedule, so none can wait for ever.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "compiler/options.h"
#include "ir/graph.h"

namespace moose {

// Lets a sender go on once its receiver has caught up, which bounds what the receiver must hold.
struct Credit {
  RoleId sender, receiver;
  int32_t granted_in;  // The receiver grants it at the end of this round.
  int32_t needed_in;   // The sender waits for it at the start of this later round.
};

// A sender is never more than about twice this, plus two rounds' messages, ahead of its receiver.
inline constexpr size_t kCreditBytes = size_t{16} << 20;

// In a loop, a sender that hears nothing from its receiver waits for a credit every `stride`
// iterations, and so is less than twice that many ahead.
struct Pace {
  RoleId sender, receiver;
  int64_t stride;
};

// A loop has rounds of its own, which no message enters or leaves.
struct ScheduledLoop {
  int32_t first_round = -1, last_round = -1;  // -1 if nothing is left of it.
  std::vector<Pace> paces;
  size_t first_pace = 0;                                    // Numbers the paces of all loops.
  std::map<std::pair<RoleId, RoleId>, size_t> bytes_ahead;  // At most, by sender and receiver.
};

struct Schedule {
  Graph graph;                   // Lowered and pruned, with Send and Receive, in dependency order.
  std::optional<NodeId> select;  // See Lowered.
  std::string digest;            // Of the graph.

  // By node. What is sent in one round is received in the next.
  std::vector<int32_t> round;
  std::vector<int32_t> earliest;  // Dependent messages before the node; full links add some.
  std::vector<NodeId> sends;      // For each Receive its Send, otherwise -1.
  std::vector<Credit> credits;
  std::vector<ScheduledLoop> loops;
  std::vector<int64_t> repetitions;  // By round: how often its messages are waited for.

  size_t BytesOf(NodeId send) const { return graph[graph[send].operands[0]].value.ByteSize(); }
};

// `source` is typed, ordered and well-formed. The result depends on nothing but the arguments.
StatusOr<Schedule> Compile(const Graph& source, const Shapes& shapes,
                           const CompileOptions& options);

}  // namespace moose
