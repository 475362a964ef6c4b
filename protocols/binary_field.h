// Arithmetic in GF(2^n) inside a bit circuit. An element is its n coefficients, lowest first.
#pragma once

#include <absl/functional/function_ref.h>

#include <span>
#include <vector>

#include "protocols/bit_circuit.h"

namespace moose {

using SecretBits = std::vector<SecretBit>;

SecretBits InputBits(BitCircuit& circuit, int width);
SecretBits OpenAll(BitCircuit& circuit, SecretBits bits);
SecretBits operator^(SecretBits x, const SecretBits& y);

// Applies a map that is linear over GF(2), and so is known from what it does to each bit alone.
SecretBits MapBits(std::span<const SecretBit> x, int result_width,
                   absl::FunctionRef<uint128(uint128)> linear);

// The product modulo X^n + `tail`, whose bit i is the coefficient of X^i. The result is additive.
// Cost, for masked factors: no round, a Deal of n bits.
SecretBits FieldProduct(BitCircuit& circuit, const SecretBits& x, const SecretBits& y,
                        unsigned tail);

// The same in the clear, for building circuits. It is not constant-time.
uint128 FieldProduct(uint128 x, uint128 y, int n, unsigned tail);

}  // namespace moose
