#pragma once

#include "protocols/number.h"

namespace moose {

// The last `minima` + `maxima` columns take their minimum and then their maximum; others their sum.
struct Aggregates {
  int64_t minima = 0, maxima = 0;
  int64_t min_count = 1;
};

// From bits [rows], keys [keys, rows] and values [columns, rows] of one fixed-point type, to
// [1 + keys + columns, rows]: each group's count, keys and aggregates in the order of the keys, and
// then zeros. Neither the number of groups nor a place of one that is too small shows.
// Cost: a sort by the keys, and two comparisons and choices for each cell of a minimum or maximum.
Number GroupBy(const Shared& valid, Number keys, Number values, const Aggregates& aggregates);

}  // namespace moose
