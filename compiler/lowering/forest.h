// A Forest's operands differ in their fractional bits, so these take them as they are.
#pragma once

#include "compiler/lowering/values.h"

namespace moose {

Clear ForestOnHost(std::span<const Clear> operands);
Number ForestOnShares(std::span<const Number> operands);

}  // namespace moose
