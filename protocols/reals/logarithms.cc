// The functions that are a spline of the mantissa, and a table of the length.
#include "protocols/guard.h"
#include "protocols/order.h"
#include "protocols/reals/contract.h"
#include "protocols/reals/functions.h"
#include "protocols/reals/modulus.h"
#include "protocols/reals/normalised.h"

namespace moose {
namespace {

constexpr int kMoreBits = MantissaFunction::kMoreBits;

Real Log2(Real x) { return Ln(x) / Real::Ln2(); }
Real Rsqrt(Real x) { return 1 / Sqrt(x); }

// 2^(halves / 2), rounded.
int128 PowerOfRootOfTwo(int halves) {
  static const Real root = Sqrt(2);
  return (halves % 2 == 0 ? Real(1) : root).TimesTwoTo(halves >> 1).Rounded();
}

// Operands beyond the range are served too, up to `most_bits`.
Number ReadyToNormalise(Number x, int most_bits) {
  x = Narrowed(x);
  x.guard->LimitToBits(x, std::min(most_bits, x.bits() - Normalised::kHeadroom));
  return x;
}

}  // namespace

Number Logarithm(Op op, Number x) {
  CheckPrecisionOnShares(op, x);
  x = ReadyToNormalise(x, x.bits());
  const int f = x.fractional();
  const Normalised normalised(x.shares, x.bound);
  const MantissaFunction function{Name(op), op == Op::kLog ? Ln : Log2, false, f};
  const Real log_of_two = op == Op::kLog ? Real::Ln2() : 1;
  const auto whole = [&](int length) { return (log_of_two * (length - f)).TimesTwoTo(f); };
  const Bound bound =
      Bound::Of(whole(0).Floor() - 2).Or(Bound::Of(whole(normalised.width() - 1).Ceiling() + 2));

  const int modulus = ModulusFor(bound.magnitude() << kMoreBits, kMoreBits);
  const UpToSign of_mantissa = normalised.OfMantissa(function, normalised.Scale(function), modulus);
  const UpToSign of_length = normalised.Read(
      [&](Normalised::Class c) { return whole(c.length).TimesTwoTo(kMoreBits).Rounded(); },
      modulus);
  const Shared y = Reduced(of_mantissa.Resolved() + of_length.Resolved(), kMoreBits, x.bits());

  const Shared undefined = normalised.is_negative() + normalised.is_zero();
  x.guard->ReportDomain(undefined, DomainError(op, *x.fixed, x.ring()));
  const uint128 most = SaturationValue(x);
  return x.With(Mux(undefined, Shared::Constant(*y.trio, x.ring(), -most), y), bound.Or({most, 0}));
}

Number Root(Op op, Number x) {
  CheckPrecisionOnShares(op, x);
  const bool inverse = op == Op::kRsqrt;
  const int f = x.fractional();
  x = ReadyToNormalise(x, inverse ? x.bits() : 232 - 3 * f);  // So that the product below fits.
  const Normalised normalised(x.shares, x.bound);
  const MantissaFunction function{Name(op), inverse ? Rsqrt : Sqrt, true, f};
  const auto halves = [&](int length) { return inverse ? 3 * f - length : f + length; };
  const auto factor = [&](Normalised::Class c) {
    return c.positive() ? PowerOfRootOfTwo(halves(c.length) + 2 * kMoreBits) : 0;
  };
  const uint128 largest = PowerOfRootOfTwo(halves(inverse ? 0 : normalised.width() - 1)) + 1;
  Bound bound{0, largest + Tolerance(largest, f)};

  const int drop = f + 2 * kMoreBits, modulus = ModulusFor(bound.above, 0) + drop;
  const UpToSign root = normalised.OfMantissa(function, normalised.Scale(function), modulus);
  const UpToSign of_length = normalised.Read(factor, modulus);
  const Shared signed_factor =
      UpToSign{of_length.value, of_length.negated + root.negated}.Resolved();
  Shared y = Reduced(signed_factor * root.value, drop, x.bits());

  Shared undefined = normalised.is_negative();
  if (inverse) {
    undefined = undefined + normalised.is_zero();
    y = y + (ToInteger(undefined, x.ring()) * (SaturationValue(x) >> f) << f);
    bound = bound.Or({0, SaturationValue(x)});
  }
  x.guard->ReportDomain(undefined, DomainError(op, *x.fixed, x.ring()));
  return x.With(y, bound);
}

}  // namespace moose
