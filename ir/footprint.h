// About how much memory graphs take.
#pragma once

#include <cstddef>

#include "ir/graph.h"

namespace moose {

size_t Footprint(const Node& node);
size_t Footprint(const Graph& graph);

// Charges the thread's Meter for a new node, with the copies and tables that passes make of it.
void ChargeFor(const Node& node);

}  // namespace moose
