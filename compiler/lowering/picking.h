// Take, Pad and Max, whose results are elements of their operand.
#pragma once

#include "compiler/lowering/values.h"

namespace moose {

Number CopiedOnShares(const Node& node, const Number& x);

Wire MaxOnHost(const Node& node, Wire x);
Number MaxOnShares(const Node& node, const Number& x);

}  // namespace moose
