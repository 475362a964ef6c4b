// Take, Pad, Max and Forest, on a host and on shares.
#pragma once

#include "compiler/lowering/values.h"

namespace moose {

Number CopiedOnShares(const Node& node, const Number& x);

Wire MaxOnHost(const Node& node, Wire x);
Number MaxOnShares(const Node& node, const Number& x);

// A Forest's operands differ in their fractional bits, so these take them as they are.
Clear ForestOnHost(std::span<const Clear> operands);
Number ForestOnShares(std::span<const Number> operands);

}  // namespace moose
