// A loop's body is whatever depends on its Loop, up to its Repeat. docs/loops.md has the rules.
#pragma once

#include "ir/graph.h"

namespace moose {

inline constexpr int kDeepestLoop = 8;

// Fills Graph::loops and each Node::loop, refuses loops that are not well formed, and groups them.
// `source` is ordered, well-formed and pruned.
StatusOr<Graph> FindLoops(Graph source);

// Reorders a graph in dependency order so that each loop's nodes lie in a row.
Graph GroupLoops(Graph graph);

}  // namespace moose
