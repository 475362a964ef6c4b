// Moose has no loops, so its programs repeat a step's operations as often as it runs. This finds
// such stretches on shares and makes them loops, which are compiled once.
#pragma once

#include <optional>
#include <vector>

#include "ir/graph.h"

namespace moose {

struct Rolled {
  Graph graph;
  std::vector<NodeId> origins;  // In the source. For a loop's body, those of the first iteration.
};

// Nothing if there is no stretch that is worth it. `source` has been through FindLoops.
std::optional<Rolled> Roll(const Graph& source);

}  // namespace moose
