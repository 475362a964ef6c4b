// What one operator costs on shares, counted on a small program around it.
#pragma once

#include <optional>

#include "ir/op.h"
#include "ir/type.h"

namespace moose {

// The extent of both axes of the operands.
inline constexpr int64_t kCostedExtent = 64;

struct OperatorCost {
  int rounds = 0;    // Messages that wait for each other, and for an operand.
  double bytes = 0;  // For each element, among all three parties.
};

// From masked operands to a masked result of the bits that it can have, without the guard.
// The operands are `fixed` if the operator takes that, and otherwise its ring or bits. Nothing if
// the operator computes nothing, or has no typical shape.
std::optional<OperatorCost> CostOnShares(const OpDef& def, const Type& fixed);

}  // namespace moose
