// Fits piecewise polynomials to a function, and chooses the cheapest that keep a given error.
#pragma once

#include <absl/functional/function_ref.h>

#include <functional>
#include <string>
#include <vector>

#include "protocols/bound.h"
#include "protocols/reals/real.h"

namespace moose {

struct SplineGoal {
  std::function<Real(Real)> function;
  int input_fractional = 0, output_fractional = 0;
  int128 lowest = 0, highest = 0;  // The raw inputs to cover.
  // The error may be absolute + relative·|y| units of the output, all rounding included. Of that,
  // rounding takes 1.25.
  Real absolute, relative;
};

// Row j serves the inputs x for which x·stretch / 2^shift = j + 1 + τ, with τ in [-1, 1). Rows
// overlap by half, so either of two may serve an input.
struct SplineTable {
  // One step of Horner's rule: sum = (sum·τ + coefficient) / 2^drop.
  struct Step {
    int offset_bits = 0;  // The fractional bits of τ that matter here.
    int drop = 0;
    int modulus = 0;  // Bits enough for the sum before the division.
  };

  int128 lowest = 0, highest = 0;  // As in the goal.
  int stretch = 1;                 // Makes the inputs fill the rows.
  int shift = 0;
  int index_bits = 0;
  int128 first_row = 0, last_row = 0;
  std::vector<std::vector<int128>> coefficients;  // By power of τ, and by j modulo 2^index_bits.
  std::vector<Step> steps;                        // Step i adds coefficient i.
  Bound bound;                                    // Of the result, for any input at all.

  int input_bits() const { return shift + index_bits; }
};

// The table for `goal()`, made once for each `name`. A `lean` one spends rounds to save bits.
const SplineTable& TableFor(const std::string& name, bool lean,
                            absl::FunctionRef<SplineGoal()> goal);

}  // namespace moose
