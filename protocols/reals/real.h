// Floating point with about 115 good bits, for making tables while compiling. It uses integers
// alone, so that every worker makes the same tables whatever its processor and its libm.
#pragma once

#include "ir/dtype.h"

namespace moose {

class Real {
 public:
  // mantissa · 2^exponent.
  Real(int128 mantissa = 0, int exponent = 0);  // NOLINT(google-explicit-constructor)

  static Real Pi();
  static Real Ln2();

  Real operator-() const { return {-mantissa_, exponent_}; }
  friend Real operator+(Real x, Real y);
  friend Real operator*(Real x, Real y);
  friend Real operator/(Real x, Real y);
  friend bool operator<(Real x, Real y) { return (x + -y).mantissa_ < 0; }

  // Faster than dividing by a Real, for a small divisor.
  Real Over(int divisor) const { return {mantissa_ / divisor, exponent_}; }
  Real TimesTwoTo(int power) const { return {mantissa_, exponent_ + power}; }

  // The least e for which the magnitude is below 2^e; very low for 0.
  int Exponent() const { return exponent_ + kMantissaBits; }

  // These need a magnitude below 2^126.
  int128 Floor() const;
  int128 Ceiling() const { return -(-*this).Floor(); }
  int128 Rounded() const { return (*this + Real(1, -1)).Floor(); }

 private:
  static constexpr int kMantissaBits = 125;

  int128 mantissa_;
  int exponent_;
};

inline Real operator-(Real x, Real y) { return x + -y; }
inline Real Abs(Real x) { return x < 0 ? -x : x; }

Real Exp(Real x);
Real Ln(Real x);
Real Sqrt(Real x);
Real Erf(Real x);
Real Cos(Real x);

}  // namespace moose
