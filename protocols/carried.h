// Secret values that a loop hands from one iteration to the next, as the parts of a masked value.
// Privacy: each party carries only what it already holds.
#pragma once

#include "protocols/number.h"

namespace moose {

// The signed bits that carried fixed point must fit, which is all that the body knows of it. With
// so many, the checks that the body needs anyway mostly prove them for the next iteration.
constexpr int CarriedBits(int ring_bits) { return ring_bits - 3; }

// Masked, with every part whole, and checked to fit those bits. Cost: a check unless the bound
// proves it, and an Open unless masked.
Number ReadyToCarry(Number x);

// In the loop, of a value that is ready.
Number Carry(const Number& first);

// Makes `value`, which is ready, the carry's next. Returns what the carry is after the loop.
Number Next(const Number& carry, const Number& value);

}  // namespace moose
