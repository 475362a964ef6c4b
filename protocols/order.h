// Comparing and choosing among numbers. All are exact, and run at the width that the bounds need.
#pragma once

#include <span>

#include "protocols/number.h"

namespace moose {

// Fixed point is checked back into its range first where that is cheaper than a wide test.
Number Narrowed(Number x);

// Bits. Rings are signed, and right even where the difference wraps.
Shared IsNegative(const Number& x);
Shared IsZero(const Number& x);
Shared Less(Number x, Number y);
Shared Equal(Number x, Number y);

// The bits themselves, or where a ring's elements are 1.
Shared Selector(const Number& s);

// x where the bit is 1, otherwise y.
Number Mux(const Shared& bit, const Number& x, const Number& y);

Number Relu(Number x);
Number Abs(Number x);
// -1 or 1.
Number Sign(const Number& x);
// The largest whole number that is not above a fixed-point x.
Number Floor(Number x);

// A fixed-point x rounded toward zero, as a number that is not fixed point.
Number WholePart(Number x);

// Elementwise, by a tournament.
Number Maximum(std::span<const Number> operands);

// The largest value along an axis that is not empty, which keeps the extent 1, and the first
// position that holds it. Cost: 4 rounds for each halving.
struct Largest {
  Number value;
  Shared position;  // On Ring64; it costs nothing unless it is used.
};
Largest LargestAlong(const Number& x, int axis);

}  // namespace moose
