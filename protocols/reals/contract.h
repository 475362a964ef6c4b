// What the real functions promise on fixed point, on shares and on a host alike.
// docs/real-functions.md has the whole of it.
#pragma once

#include <string>

#include "ir/op.h"
#include "protocols/number.h"

namespace moose {

// The raw value at which results saturate: the largest whole number of the range.
uint128 SaturationValue(Precision precision, DType ring);

// The same for a Number.
inline uint128 SaturationValue(const Number& x) { return SaturationValue(*x.fixed, x.ring()); }

// Why the operator can fail at this precision.
std::string DomainError(Op op, Precision precision, DType ring);

// Refuses a type that the operator cannot serve on shares, and says which it could.
// `terms` is the length of a Softmax.
void CheckPrecisionOnShares(Op op, const Number& x, int64_t terms = 1);

// How far a result of this raw magnitude may be off.
constexpr uint128 Tolerance(uint128 magnitude, int fractional) {
  return 2 + (magnitude >> fractional);
}

}  // namespace moose
