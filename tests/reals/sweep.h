// Runs a real function on chosen operands, and measures its error against libm's long double.
#pragma once

#include <ostream>
#include <string>
#include <vector>

#include "tests/support/program_text.h"

namespace moose::test {

struct Format {
  int ring = 0, integral = 0, fractional = 0;

  std::string type() const { return FixedType(ring, integral, fractional); }
  // The signed bits of the range.
  int range() const;
  double unit() const;
  // The largest operand that a double can spell, and the whole number at which results saturate.
  double largest() const;
  long double saturation() const;
  // The nearest operand toward 0.
  double Snap(long double x) const;
};

inline constexpr Format kNarrowFormat{64, 15, 16}, kWideFormat{128, 24, 40};

std::ostream& operator<<(std::ostream& out, const Format& format);

// Extremes, powers of two ±1, a grid fine enough to meet every row of every table at its ends and
// between, and seeded random values of every magnitude.
std::vector<double> Operands(const Format& format);

// With infinity, or 0 for Sqrt, where the function has no value.
long double Reference(const std::string& op, long double x);
long double Saturated(long double y, const Format& format);

// Output "y" of a run, exactly.
std::vector<long double> Results(const RunResult& run);

// Fails the test unless every result is within 2^-f·(2 + |y|).
void ExpectWithinContract(const StatusOr<RunResult>& run, const std::vector<long double>& expected,
                          int fractional);

// y = op(x), or op(x, divisors).
ProgramText Applying(const std::string& op, const Format& format,
                     const std::vector<std::vector<double>>& operands,
                     const std::string& placement = kTrio);

}  // namespace moose::test
