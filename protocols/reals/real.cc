#include "protocols/reals/real.h"

#include <utility>

#include "protocols/bound.h"

namespace moose {
namespace {

constexpr int kExponentOfZero = -(1 << 20);

uint128 Magnitude(int128 x) { return x < 0 ? -static_cast<uint128>(x) : x; }

// Adds up term(0), term(1) and so on, until they no longer matter.
template <typename Function>
Real Series(Function term) {
  Real sum;
  for (int i = 0;; ++i) {
    const Real next = term(i);
    sum = sum + next;
    if (next.Exponent() <= std::max(sum.Exponent() - 116, kExponentOfZero / 2)) return sum;
  }
}

// x + x·ratio/3 + x·ratio²/5 + ...: atanh(x) for the ratio x², and atan(x) for -x².
Real OddSeries(Real x, Real ratio) {
  return Series([&](int i) { return std::exchange(x, x * ratio).Over(2 * i + 1); });
}

Real LnNearOne(Real x) {
  const Real z = (x - 1) / (x + 1);
  return OddSeries(z, z * z).TimesTwoTo(1);
}

}  // namespace

Real::Real(int128 mantissa, int exponent) {
  const uint128 size = Magnitude(mantissa);
  const int excess = BitLength(size) - kMantissaBits;
  const auto normal = static_cast<int128>(excess > 0 ? size >> excess : size << -excess);
  mantissa_ = mantissa < 0 ? -normal : normal;
  exponent_ = mantissa == 0 ? kExponentOfZero : exponent + excess;
}

Real operator+(Real x, Real y) {
  if (x.exponent_ < y.exponent_) std::swap(x, y);
  const int gap = x.exponent_ - y.exponent_;
  return gap > Real::kMantissaBits ? x : Real(x.mantissa_ + (y.mantissa_ >> gap), x.exponent_);
}

Real operator*(Real x, Real y) {
  const uint128 a = Magnitude(x.mantissa_), b = Magnitude(y.mantissa_);
  const uint128 crossed =
      (a >> 64) * static_cast<uint64_t>(b) + (b >> 64) * static_cast<uint64_t>(a);
  const auto high = static_cast<int128>(((a >> 64) * (b >> 64) << 4) + (crossed >> 60));
  return {(x.mantissa_ < 0) != (y.mantissa_ < 0) ? -high : high, x.exponent_ + y.exponent_ + 124};
}

Real operator/(Real x, Real y) {
  MOOSE_CHECK(y.mantissa_ != 0);
  // One step of Newton's method doubles the 62 good bits of an integer division.
  const Real guess((int128{1} << 126) / (y.mantissa_ >> 62), -188 - y.exponent_);
  return x * guess * (2 - y * guess);
}

int128 Real::Floor() const {
  MOOSE_CHECK(exponent_ <= 1);
  return exponent_ >= 0 ? mantissa_ << exponent_ : mantissa_ >> std::min(-exponent_, 127);
}

Real Real::Pi() {
  const auto arccot = [](int n) { return OddSeries(Real(1).Over(n), Real(-1).Over(n * n)); };
  static const Real pi = 16 * arccot(5) - 4 * arccot(239);  // Machin's formula.
  return pi;
}

Real Real::Ln2() {
  static const Real ln2 = LnNearOne(2);
  return ln2;
}

Real Exp(Real x) {
  static const Real log2_e = 1 / Real::Ln2();
  const int128 twos = (x * log2_e).Rounded();
  const Real rest = x - twos * Real::Ln2();
  Real term = 1;
  const Real sum = Series([&](int i) { return std::exchange(term, (term * rest).Over(i + 1)); });
  return sum.TimesTwoTo(static_cast<int>(twos));
}

Real Ln(Real x) {
  const int twos = (x * 3).Exponent() - 2;
  return LnNearOne(x.TimesTwoTo(-twos)) + twos * Real::Ln2();
}

Real Sqrt(Real x) {
  Real root(1, x.Exponent() / 2);
  for (int step = 0; step < 7; ++step) root = (root + x / root).TimesTwoTo(-1);
  return root;
}

// The terms of this series have one sign, so nothing cancels.
Real Erf(Real x) {
  static const Real scale = 2 / Sqrt(Real::Pi());
  const Real square = x * x, ratio = square * 2;
  const Real sum = Series([&](int i) { return std::exchange(x, (x * ratio).Over(2 * i + 3)); });
  return scale * Exp(-square) * sum;
}

Real Cos(Real x) {
  Real term = 1;
  return Series(
      [&](int i) { return std::exchange(term, -(term * x * x).Over((2 * i + 1) * (2 * i + 2))); });
}

}  // namespace moose
