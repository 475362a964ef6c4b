// Sign and zero tests, and conversion between numbers and their bits. All are exact.
// Privacy: their only messages are Deals and Opens.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "protocols/carries.h"
#include "protocols/shared.h"

namespace moose {

// The bits x < t for each public t, additive. Each x - t must fit `width` signed bits. Without a
// profile, the size of x decides. Cost at 32 and 64 bits, once opened: 3 rounds, 183 and 397 bits;
// further thresholds cost less.
std::vector<Shared> Below(const Shared& x, int width, std::span<const int128> thresholds,
                          std::optional<Profile> profile = {});
Shared IsNegative(const Shared& x, int width, std::optional<Profile> profile = {});

// Whether the low `width` bits are 0. Cost at 32 and 64 bits: 3 rounds, 165 and 337 bits.
Shared IsZero(const Shared& x, int width, std::optional<Profile> profile = {});

// Whether all the bits along axis 0 are 0.
Shared NoneSet(const Shared& bits);

// The low `width` bits along a new first axis, masked. Cost at 64 bits: 4 rounds, 718 bits.
Shared Decompose(const Shared& x, int width);

// The same bits as XOR shares of Ring64 words, lowest word first, and a round earlier.
std::vector<Pair> XorShares(const Shared& x, int width);
// Whether the low `width` bits of two XOR shares cancel. Cost: a round and 2·width bits more than
// IsZero.
Shared Cancel(Trio& trio, const Pair& shares, int width);
// Opens the low `width` bits of XOR shares. Only the evaluators' m and the dealer's λ are filled.
Split OpenByXor(Trio& trio, const Pair& shares, int width);
// The number that the bits along axis 0 spell, lowest first. Cost: one round, once opened.
Shared Compose(const Shared& bits, DType ring);

// x modulo 2^width, as a number in [0, 2^width).
Shared LowBits(const Shared& x, int width);

}  // namespace moose
