// Random numbers that no party knows, for differential privacy. Each of the three pairs of parties
// draws a part of every uniform word, so each party lacks one.
#pragma once

#include "protocols/number.h"

namespace moose {

// Each has the shape and fixed-point type of `like`.

// The discrete Laplace distribution on the type's grid: z has a weight of exp(-|z| / scale). Each
// sample is within 2^-55 of it in statistical distance, so no low bit of a sum goes unprotected.
// Cost: four sign tests for each bit of 45·scale.
Number LaplaceNoise(const Number& like, double scale);

// Normal with that standard deviation, by Box and Muller's method at 48 bits. It ends at 8.2 times
// the scale.
Number GaussianNoise(const Number& like, double scale);

}  // namespace moose
