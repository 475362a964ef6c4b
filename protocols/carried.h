// Secret values that a loop hands from one iteration to the next, as the parts of a masked value.
// Privacy: each party carries only what it already holds.
#pragma once

#include "protocols/number.h"

namespace moose {

// Masked, with every part whole, and checked to fit the range of its type. That range is all that
// the loop's body knows of it. Cost: a check unless the bound proves it, and an Open unless masked.
Number ReadyToCarry(Number x);

// In the loop, of a value that is ready.
Number Carry(const Number& first);

// Makes `value`, which is ready, the carry's next. Returns what the carry is after the loop.
Number Next(const Number& carry, const Number& value);

}  // namespace moose
