// Sorting short lines by comparing every pair, in a fifth of a radix sort's rounds.
#pragma once

#include "protocols/number.h"
#include "protocols/rows/shuffle.h"

namespace moose {

// Whether the lines of x, along its last axis, can be sorted so, and for less.
bool PaysToCompareAllPairs(const Number& x);

// Stable. Cost, once opened: 8 rounds, and for each pair a comparison of 4 more bits than the keys.
// Privacy: the comparisons stay secret, and their sums are a permutation even if a key has
// overflowed, so what the evaluators see of it is uniform.
Ordering OrderByAllPairs(const Number& x, bool descending);

}  // namespace moose
