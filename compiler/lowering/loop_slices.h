// SliceAt and SetAt, which read and write the part of a value that a loop's index names.
#pragma once

#include "compiler/lowering/values.h"

namespace moose {

inline bool IsLoopSlice(Op op) { return op == Op::kSliceAt || op == Op::kSetAt; }

// The first operand is the loop's index.
Clear LoopSliceOnHost(const Node& node, std::span<const Clear> operands);
Number LoopSliceOnShares(const Node& node, std::span<const Number> operands);

}  // namespace moose
