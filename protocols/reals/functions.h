// Elementwise real functions of fixed point on shares, each within 2^-f·(2 + |y|) for any operand.
// Operands outside a function's domain are reported to the guard, and give saturated values.
#pragma once

#include "ir/op.h"
#include "protocols/number.h"

namespace moose {

// Sigmoid, Tanh, Erf or Gelu: a spline between two flat or straight tails.
Number Activation(Op op, Number x);

// Exp or Pow2.
Number Exponential(Op op, Number x);

// Log or Log2.
Number Logarithm(Op op, Number x);

// Sqrt or Rsqrt.
Number Root(Op op, Number x);

Number Softmax(Number x, int axis);

}  // namespace moose
