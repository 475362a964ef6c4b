// Decision trees whose features, thresholds and leaves are all secret. Every node of every tree is
// compared in one batch, so only the padded shape shows.
#pragma once

#include <span>

#include "protocols/number.h"

namespace moose {

// The extents of a Forest's operands. Refuses operands that do not fit each other.
struct ForestShape {
  explicit ForestShape(std::span<const Dims> operands);

  int64_t rows, features, trees, nodes, leaves, outputs;
  int depth = 0;  // Of complete trees; 0 where a matrix of paths gives the structure.
};

// `operands` are those of Forest, on one ring, and the result is additive.
// Cost for each node of a complete tree and each row, with ℓ = 64 and one output: 195 bits to pick
// the feature, a sign test, about 25 bits to find the leaf and two Deals for its value; 5 rounds up
// to depth 4, and 6 up to depth 16. Paths take 2 rounds more.
// Privacy: Deals and Opens are the only messages.
Number Forest(std::span<const Number> operands);

// The same at one host, on floats or a ring.
Wire Forest(std::span<const Wire> operands);

}  // namespace moose
