#include "protocols/noise.h"

#include <cmath>

#include "protocols/comparison.h"
#include "protocols/order.h"
#include "protocols/reals/functions.h"
#include "protocols/reals/real.h"

namespace moose {
namespace {

// exp(-45) is below 2^-64.
constexpr int kLaplaceReach = 45;
constexpr Precision kWorking{16, 48};
constexpr int kSineTerms = 11;

Shared UniformWords(Trio& trio, DType ring, const Dims& dims) {
  Shared words = Shared::Zero(trio, ring, dims);
  words.known = trio.DrawCommon(ring, dims, 64);
  words.mask = trio.DrawMask(0, ring, dims, 64);
  words.mask = words.mask + trio.DrawMask(1, ring, dims, 64);
  return words;
}

// Exact, so that all parties get the same.
Real InUnits(double scale, int fractional) {
  int exponent = 0;
  const double mantissa = std::frexp(scale, &exponent);
  return {static_cast<int64_t>(std::ldexp(mantissa, 53)), exponent - 53 + fractional};
}

void CheckScale(const Number& like, double scale, int reach) {
  const double most = std::ldexp(1.0, like.range() - 1 - like.fractional()) / reach;
  const double least = std::ldexp(1.0, -like.fractional());
  if (!(scale >= least && scale <= most)) {
    Refuse(InvalidArgument("in this type, the scale must be from {:.3g} to {:.3g}", least, most));
  }
}

// The difference of two geometric numbers, whose bits are independent of each other.
Number Laplace(const Number& like, Real scale) {
  Trio& trio = *like.shares.trio;
  const int bits = std::max((scale * kLaplaceReach).Exponent(), 1);
  std::vector<uint64_t> halves;  // Of each bit's probability, as a part of 2^64.
  for (int j = 0; j < bits; ++j) {
    halves.push_back(
        static_cast<uint64_t>((Real(1, 63) / (1 + Exp(Real(1, j) / scale))).Rounded()));
  }
  const Tensor table = Tensor::Of({DType::kRing64, {bits, 1, 1}}, halves);
  const auto at = [&](RoleId host) { return trio.builder().Constant(host, table); };
  const Shared half =
      Shared::Public(trio, {at(trio.evaluator(0)), at(trio.evaluator(1))}, at(trio.dealer()));
  // Subtracting t changes the sign of a uniform word with probability 2t / 2^64.
  const Shared words = UniformWords(trio, DType::kRing64, {bits, 2, like.shares.count()});
  const Shared both = Compose(IsNegative(words, 64) + IsNegative(words - half, 64), like.ring());
  const auto one = [&](int64_t index) { return View(both, *Layout::Index(both.dims, 0, index)); };
  return like.With(View(one(0) - one(1), Layout::Dense(like.shares.dims)),
                   Bound::Within(Power(bits) - 1));
}

}  // namespace

Number LaplaceNoise(const Number& like, double scale) {
  CheckScale(like, scale, 2 * kLaplaceReach);
  return Laplace(like, InUnits(scale, like.fractional()));
}

Number GaussianNoise(const Number& like, double scale) {
  CheckScale(like, scale, 16);
  Trio& trio = *like.shares.trio;
  constexpr DType kRing = DType::kRing128;
  constexpr int kF = kWorking.fractional;
  const auto number = [&](Shared shares, Bound bound) {
    return Number{like.guard, std::move(shares), bound, kWorking};
  };
  const auto constant = [&](Real value) {
    const int128 raw = value.TimesTwoTo(kF).Rounded();
    return number(Shared::Constant(trio, kRing, raw), Bound::Of(raw));
  };
  const auto uniform = [&] {  // In (0, 1].
    return number(LowBits(UniformWords(trio, kRing, like.shares.dims), kF) + 1, {0, Power(kF)});
  };

  const Number log = Logarithm(Op::kLog, uniform());
  const Number radius = Root(Op::kSqrt, Relu(Negate(Add(log, log))));
  // The sine of an angle within a quarter turn of 0 is spread as that of any angle.
  const Number angle = Multiply(Subtract(uniform(), constant({1, -1})), constant(Real::Pi()), kF);
  const Number square = Multiply(angle, angle, kF);
  Number series = constant(1);
  for (int n = 2 * kSineTerms - 2; n > 0; n -= 2) {
    const Number factor = Multiply(square, constant(Real(1).Over(n * (n + 1))), kF);
    series = Subtract(constant(1), Multiply(factor, series, kF));
  }
  const Number normal = Multiply(radius, Multiply(angle, series, kF), kF);

  const Real units = InUnits(scale, like.fractional());
  const int exponent = units.Exponent();
  const Number scaled = Multiply(normal, constant(units.TimesTwoTo(-exponent)), kF);
  Number noise = ToRing(Shift(scaled, exponent - kF), like.ring());
  noise.fixed = like.fixed;
  // Where the grid is finer than these steps are exact, far smaller noise fills the gaps.
  return exponent <= 30 ? noise : Add(noise, Laplace(like, units.TimesTwoTo(-20)));
}

}  // namespace moose
