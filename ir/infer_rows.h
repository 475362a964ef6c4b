#pragma once

#include <optional>
#include <span>

#include "ir/graph.h"

namespace moose {

// InferResult for the host operators that slice by a loop, order rows or group them; nothing for
// any other. `x` is the operand that gives the operator its dtype.
std::optional<StatusOr<TensorType>> InferOnRows(const Node& node,
                                                std::span<const TensorType* const> operands,
                                                const TensorType& x);

// Of a GroupBy on (valid, keys, values), whose attributes it checks.
StatusOr<Dims> GroupedDims(const Node& node, const Dims& valid, const Dims& keys,
                           const Dims& values);

}  // namespace moose
