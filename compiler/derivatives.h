// How each operator is differentiated. The rules are written in ordinary operators.
#pragma once

#include <memory>
#include <string_view>

#include "compiler/expression.h"

namespace moose {

// Where the operations of a backward pass go.
struct BackwardSite {
  std::shared_ptr<const Site> site;
  std::string source;  // As in Expression::Operation.

  // Throws Refusal.
  Expression Emit(Op op, std::vector<Expression> operands, Attributes attributes = {},
                  const std::optional<Type>& result = {}) const;
  Expression Scalar(double value, const Type& type) const;
};

struct Derivative {
  enum class Kind : uint8_t { kNone, kZero, kRule };
  // From the derivative by an operation's result, to its contribution to that by one operand.
  using Rule = Expression (*)(const BackwardSite& at, const Expression& z, const Expression& dz,
                              size_t operand);

  Kind kind = Kind::kNone;
  std::string_view formula = "none";  // For the reference, of z = Op(x, y).
  Rule rule = nullptr;
};

Derivative DerivativeOf(Op op);

}  // namespace moose
