// The tables of `moose stats`: a count and a key to a line, by falling count and then by key.
#pragma once

#include <string>

#include "ir/graph.h"

namespace moose {

// op-hist: how often each operator occurs.
std::string OperatorHistogram(const Graph& graph, bool by_placement);

// op-count: the number of operations on a line, or a table by placement.
std::string OperatorCount(const Graph& graph, bool by_placement);

// out-degree: how many values are used that often. Unused values are left out.
std::string OutDegrees(const Graph& graph, bool by_operator);

}  // namespace moose
