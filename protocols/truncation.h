// Division by a power of two, and widening. Shifting each share gives the right answer in a
// smaller ring; the work is in getting back to the whole one, which is exact for every mask.
#pragma once

#include "protocols/shared.h"

namespace moose {

// z / 2^f as a pending value: the floor or the ceiling, exact on multiples of 2^f, and unbiased.
// Requires |z| <= 2^(k-2) - 2^f and 0 <= f <= k - 3.
// Cost: one round, 2k bits. Privacy: one Open, under a dither that the dealer lacks.
Shared Truncate(const Shared& z, int f);

// The same, with z.modulus for k, into a modulus from k - f up to the ring's bits. It opens z even
// if f is 0.
Shared TruncateInto(const Shared& z, int f, int modulus);

// The same from a value that is masked modulo 2^width, into `ring`, which may be wider.
// Requires |x| <= 2^(width-2) - 2^f. All three parties know the rounding threshold.
// Cost: no round, and k bits dealt and as many as the ring has above width - f.
Shared Rescale(const Shared& x, int width, int f, DType ring);

}  // namespace moose
