#pragma once

#include "ir/graph.h"

namespace moose {

// Sends only those bits of a ring value that its receiver goes on to use. Sums and products carry
// upward only, so an input that is merely compared, say, travels at the width of the comparison.
// A message only ever loses bits, so this cannot disclose anything. Leaves dead nodes for Prune.
void NarrowMessages(Graph& lowered);

}  // namespace moose
