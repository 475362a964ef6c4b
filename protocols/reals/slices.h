// Bounds the memory of a function with many rounds, whose working values are many times its
// operands.
#pragma once

#include <absl/functional/function_ref.h>

#include <optional>
#include <span>

#include "protocols/number.h"

namespace moose {

using SlicedFunction = absl::FunctionRef<Number(std::span<const Number>)>;

// Applies `function` to large operands slice after slice, and to any others whole. It must keep the
// shape, and treat alone each element, or each line along `whole_axis`.
// Cost: the function's rounds for each slice, of which there are eight at most.
// Privacy: each slice is a run of the same protocol with fresh masks, and the cuts follow from the
// shape. The checks of all slices go into one digest.
Number InSlices(std::span<const Number> operands, std::optional<int> whole_axis,
                SlicedFunction function);

}  // namespace moose
