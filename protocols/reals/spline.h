// Evaluates a table of polynomials on shares. Privacy: the only messages are Deals and Opens.
#pragma once

#include "protocols/reals/lookup.h"
#include "protocols/reals/spline_table.h"

namespace moose {

// The table's function of x, pending modulo 2^modulus. Only the low input_bits() of x are read, so
// the result is meaningless, but within the table's bound, for an x that the table does not cover.
// Cost: one round more than the degree.
UpToSign Spline(const Shared& x, const SplineTable& table, int modulus);

// Where a value lies in relation to a table's inputs. Both are masked bits.
struct Region {
  Shared inside, above;
};

// Exact.
Region Locate(const Shared& x, Bound bound, const SplineTable& table);

// Cheaper, since it compares rows alone. Just beyond the inputs it may still say `inside`, and
// the table is then right.
Region LocateRow(const Shared& x, Bound bound, const SplineTable& table);

// How many bits of x LocateRow and Spline read.
int BitsRead(Bound bound, const SplineTable& table);

}  // namespace moose
