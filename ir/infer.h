#pragma once

#include <span>

#include "ir/graph.h"

namespace moose {

// Whether element i of the result depends on element i of each operand alone. In a lowered graph
// such operands have equal shapes.
bool IsElementwise(Op op);

// The type of a lowered host operation's result. Checks arity, dtypes, shapes and attributes, so
// that a kernel can trust them. `wanted` supplies what the operands leave open: the dtype of a
// conversion, the shape of a sample, and the whole type of an Input, Load or Receive.
StatusOr<TensorType> InferResult(const Node& node, std::span<const TensorType* const> operands,
                                 const TensorType& wanted);

}  // namespace moose
