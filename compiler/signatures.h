// The type rules that the letters of OpDef::signature stand for.
#pragma once

#include <optional>
#include <span>

#include "ir/op.h"
#include "ir/status.h"
#include "ir/type.h"

namespace moose {

// The type under which a front end knows values of this dtype, wherever they are. A ciphertext
// keeps the precision of its plaintext.
Type LogicalType(DType dtype, int16_t integral = 0, int16_t fractional = 0);

// The result of an operator on operands of such types. Nothing is promoted, not even a precision.
// `declared` is for what the operands leave open, as with Input and Cast. Whether a placement has
// the operator is left to CheckWellFormed.
StatusOr<Type> ResultType(Op op, std::span<const Type> operands,
                          const std::optional<Type>& declared);

}  // namespace moose
