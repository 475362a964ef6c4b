// Messages are as wide as a value's modulus, so the steps inside a function each run modulo the
// least power of two that holds their result, on the narrowest ring that has as many bits.
#pragma once

#include "protocols/bound.h"
#include "protocols/shared.h"

namespace moose {

// Whether x has so many elements that bits matter more than rounds.
bool PrefersFewBits(const Shared& x);

DType RingFor(int modulus);

// The modulus that a number of this magnitude needs for Reduced to take `drop` bits off it.
constexpr int ModulusFor(uint128 magnitude, int drop) {
  return BitLength(magnitude + Power(drop) - 1) + 2;
}

// x modulo 2^modulus, which is at most x's own.
Shared Modulo(const Shared& x, int modulus);

// x·2^amount, whose modulus grows by as many bits.
Shared Extended(const Shared& x, int amount);

// z / 2^drop, rounded either way, as a pending value of any modulus; `drop` may be negative.
// Cost: one round, and twice the larger of `modulus` and z.modulus - drop in bits.
Shared Reduced(const Shared& z, int drop, int modulus);

// floor(x / 2^drop), or one less: the carry out of the low bits of m + λ is left out.
// Cost: no round, and a Deal of `modulus` bits unless it is only compared.
Shared HighBits(const Shared& x, int drop, int modulus);

}  // namespace moose
