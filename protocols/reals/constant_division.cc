// Dividing by a constant is multiplying by its inverse, written with enough bits.
#include "protocols/constants.h"
#include "protocols/guard.h"
#include "protocols/order.h"
#include "protocols/reals/contract.h"
#include "protocols/reals/division.h"

namespace moose {
namespace {

// Public integers that are not 0, by which to divide x·2^shift.
struct Divisors {
  std::vector<int128> values;
  Dims dims;
  int shift = 0;
  int precision = 0;  // A quotient may err by 2^-(precision + 1) of itself, beside its rounding.
  uint128 least = ~uint128{0}, largest = 1;  // In magnitude.

  Divisors(std::vector<int128> all, Dims shape, int shift_bits, int good_bits)
      : values(std::move(all)), dims(std::move(shape)), shift(shift_bits), precision(good_bits) {
    for (const int128 value : values) {
      least = std::min(least, Bound::Of(value).magnitude());
      largest = std::max(largest, Bound::Of(value).magnitude());
    }
  }

  // These bound x·2^(shift + drop) / divisor by a power of two.
  int ProductBits(int bits, int drop) const { return bits + shift + drop - BitLength(least) + 1; }
  // With that many fractional bits, an inverse is precise enough, or errs by a quarter unit.
  int LeastDrop(int bits) const {
    return std::clamp(BitLength(largest) + precision - shift, 0, bits + 1);
  }
  // Bits of x that change a quotient by under a quarter unit.
  int IdleBits() const { return std::max(BitLength(least) - shift - 3, 0); }
  // Whether the ring holds the product for a magnitude of that many bits, less the idle ones.
  bool Fit(int bits, int ring_bits) const {
    const int drop = std::max(LeastDrop(bits), IdleBits());
    return std::max(ProductBits(bits, drop), drop + 2) - IdleBits() <= ring_bits - 4;
  }
};

Number Inverses(const Number& like, const Divisors& divisors, int exponent) {
  std::vector<int128> inverses;
  for (const int128 value : divisors.values)
    inverses.push_back((Real(1, exponent) / value).Rounded());
  const Tensor table = Tensor::Of({DType::kRing128, divisors.dims}, inverses);
  Trio& trio = *like.shares.trio;
  const auto at = [&](RoleId host) {
    return Cast(trio.builder().Constant(host, table), like.ring());
  };
  return like.With(
      Shared::Public(trio, {at(trio.evaluator(0)), at(trio.evaluator(1))}, at(trio.dealer())),
      BoundOf(table));
}

// Nothing if even the wider ring cannot hold the product for a magnitude of `least_bits`.
std::optional<Number> TimesInverse(Number x, const Divisors& divisors, int least_bits) {
  const DType ring = x.ring();
  const Precision precision = *x.fixed;
  int bits = BitLength(x.bound.magnitude());
  least_bits = std::min(least_bits, bits);
  if (!divisors.Fit(least_bits, 128)) return std::nullopt;
  if (!divisors.Fit(least_bits, x.bits())) x = ToRing(x, DType::kRing128);
  const int room = x.bits() - 4;
  while (!divisors.Fit(bits, x.bits())) --bits;
  x.guard->Limit(x, Power(bits) - 1);

  int drop = std::max(divisors.LeastDrop(bits), divisors.IdleBits()), idle = 0;
  if (std::max(divisors.ProductBits(bits, drop), drop + 2) > room) idle = divisors.IdleBits();
  // Spare bits cost nothing, and make the inverse as good as exact.
  while (drop <= bits && std::max(divisors.ProductBits(bits, drop), drop + 2) - idle < room) ++drop;
  x = Shift(x, -idle);
  Number y = Multiply(x, Inverses(x, divisors, divisors.shift + drop), drop - idle);
  y.fixed = precision;
  return ToRing(y, ring);
}

}  // namespace

Number DivideByConstant(Number a, const Number& x, const Tensor& divisors, bool saturate) {
  if (!a.fixed || x.shares.count() == 0) return Divide(std::move(a), x);
  std::vector<int128> values;
  if (divisors.dtype() == DType::kRing64) {
    std::ranges::copy(divisors.elements<int64_t>(), std::back_inserter(values));
  } else {
    std::ranges::copy(divisors.elements<int128>(), std::back_inserter(values));
  }
  if (std::ranges::count(values, 0) > 0) {
    Refuse(InvalidArgument("division by zero: the divisor is a constant, and is 0 or rounds to 0"));
  }
  const int f = a.fractional();
  const Divisors by(std::move(values), divisors.dims(), f, f);
  const bool must_saturate =
      saturate && a.bound.magnitude() > CappedProduct(SaturationValue(a) >> f, by.least);
  std::optional<Number> y = must_saturate ? std::nullopt : TimesInverse(a, by, a.range());
  if (!y) return Divide(std::move(a), x);
  y->shares.dims = OrRefuse(BroadcastDims(a.shares.dims, x.shares.dims));
  return *std::move(y);
}

Number Mean(const Number& x, const int64_t* axis, int64_t count, bool doubled) {
  CheckPrecisionOnShares(Op::kMean, x);
  const int f = x.fractional();
  const auto over_count = [&](const Number& sum, int shift, int precision, int bits) {
    const std::optional<Number> y = TimesInverse(sum, {{count}, {}, shift, precision}, bits);
    if (!y) Refuse(InvalidArgument("the mean of {} values needs a type with fewer bits", count));
    return *y;
  };
  const Number sum = Sum(x, axis);
  Number mean = over_count(sum, 0, f, x.range() + BitLength(count));
  const uint128 tolerance = Tolerance(std::min(x.bound.magnitude(), mean.bound.magnitude()), f);
  mean.bound = mean.bound.And(x.bound + Bound::Within(tolerance));
  if (!doubled) return mean;

  // What the first quotient missed is small, so a second gives the further bits.
  const Number rest =
      sum.With(sum.shares - mean.shares * count, Bound::Within(tolerance).Times(count));
  Number further = over_count(rest, f, f + 3, x.range() - f + 1 + BitLength(count));
  mean = Shift(mean, f);
  further.fixed = mean.fixed;
  return Add(mean, further);
}

}  // namespace moose
