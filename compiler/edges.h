// A graph's edges: from each operand to its user, and from each Send to the Receive with its key.
#pragma once

#include <vector>

#include "ir/graph.h"
#include "ir/status.h"

namespace moose {

// For each Receive the first Send with its key, and -1 if there is none or for other nodes.
std::vector<NodeId> FindSends(const Graph& graph);

// As FindSends, but refuses a Receive without a Send, and two Sends or two Receives with one key.
StatusOr<std::vector<NodeId>> MatchSends(const Graph& graph);

// Refuses a fragment, naming the first operand that is not defined.
Status CheckDefined(const Graph& graph);

// Refuses a node whose operands are more or fewer than its operator or its signature takes.
Status CheckOperandCount(const Node& node);

}  // namespace moose
