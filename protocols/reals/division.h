// Division of fixed point on shares, within 2^-f·(2 + |y|).
#pragma once

#include <optional>

#include "ir/tensor.h"
#include "protocols/number.h"
#include "protocols/reals/normalised.h"

namespace moose {

// These two report zero divisors and quotients beyond the range to the guard, and saturate there.
// Cost at 32 and 64 bits, once opened: 14 and 18 rounds at most.
Number Divide(Number a, Number x);
Number Reciprocal(Number x);

// a / x, where x is a constant with the raw elements `divisors`. Refuses a zero among them.
// It costs one product, unless the divisors differ too much in size or the quotient must saturate.
Number DivideByConstant(Number a, const Number& x, const Tensor& divisors, bool saturate);

// The mean of `count` elements along the axis, or of all. With `doubled`, it has twice the
// fractional bits.
Number Mean(const Number& x, const int64_t* axis, int64_t count, bool doubled);

// 2^exponent / x for a raw x, to within 2 + 0.8·2^-precision of itself, pending modulo 2^modulus.
// Requires that it is at most `largest`, and Normalised::kHeadroom in x's modulus.
Shared Inverse(const Shared& x, Bound bound, int exponent, int precision, uint128 largest,
               int modulus);

}  // namespace moose
