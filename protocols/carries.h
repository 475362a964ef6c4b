// Adding the evaluators' number m to the dealer's λ, inside a bit circuit. Since each addend is
// known to someone, the lowest level of the carry tree costs no round.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "protocols/bit_circuit.h"

namespace moose {

// Trades rounds for bits: the dealer sends 2^block - 1 bits for each block, and a tree of that
// fan-in follows, at one round a level.
struct Profile {
  int block = 4;
  int fan_in = 4;

  // The profile that is fastest on the trio's links for that many elements.
  static Profile For(const Trio& trio, int64_t count);
  std::string ToString() const;
};

inline constexpr Profile kLeanProfile{3, 3};
inline constexpr Profile kDefaultProfile{4, 4};
inline constexpr Profile kFewRoundsProfile{8, 8};

// In all of these, `x` holds m and λ, lowest bit first; the shares of λ are not used. Calls with
// the same λ share what is dealt. The results are additive.

// The top bit of m + λ.
SecretBit TopBit(BitCircuit& circuit, std::span<const MaskedBit> x, Profile profile);

// Whether m equals λ.
SecretBit SameBits(BitCircuit& circuit, std::span<const MaskedBit> x, Profile profile);

// All the bits of m + λ.
std::vector<SecretBit> SumBits(BitCircuit& circuit, std::span<const MaskedBit> x);

// The AND of all the bits, by a tree.
SecretBit AndTree(BitCircuit& circuit, std::vector<SecretBit> bits, int fan_in = 4);

// Result i is the AND of bits 0 to i, in log4(n) rounds.
std::vector<SecretBit> PrefixAnds(BitCircuit& circuit, std::span<const SecretBit> bits);

// The dealer's bits [λ = j], for each j.
std::vector<Signal> OneHot(std::span<const MaskedBit> x);

}  // namespace moose
