// a / x = (a·scale) / mantissa, with the scale that normalises x.
#include "protocols/reals/division.h"

#include "protocols/comparison.h"
#include "protocols/guard.h"
#include "protocols/reals/contract.h"
#include "protocols/reals/modulus.h"

namespace moose {
namespace {

// Kept of the scaled numerator, beyond the quotient's own.
constexpr int kGuardBits = 3;

MantissaFunction InverseFunction(int precision) {
  return {"Reciprocal", [](Real x) { return 1 / x; }, true, precision};
}

// What the product of the scaled numerator and the mantissa's inverse has beyond the quotient.
int ProductDrop(int precision) { return kGuardBits + precision + MantissaFunction::kMoreBits; }

// One division, whose operands are within their range.
class Division {
 public:
  Division(const Number& a, const Number& x)
      : a_(a),
        x_(x),
        f_(x.fractional()),
        most_(SaturationValue(x)),
        bound_(Bound::Within(most_ + Tolerance(most_, f_))),
        normalised_(x.shares, x.bound),
        function_(InverseFunction(f_)),
        largest_scale_(Power(normalised_.width() - 2)),
        drop_(normalised_.width() - 1 - f_ - kGuardBits),
        scaled_bound_(Bound::Within(a.bound.magnitude() * largest_scale_)),
        scaled_modulus_(ModulusFor(scaled_bound_.magnitude(), std::max(drop_, 0))),
        product_modulus_(ModulusFor(bound_.magnitude(), 0) + ProductDrop(f_)) {}

  // Has the guard check, cheaply, that the quotient is far from saturating.
  Number Checked(const std::string& error) const {
    const UpToSign scale = normalised_.Scale(function_, scaled_modulus_);
    const UpToSign inverse = normalised_.OfMantissa(function_, scale, product_modulus_);
    const Shared scaled =
        Scaled(a_, {scale.value, scale.negated + inverse.negated}, scaled_modulus_);
    const Bound bound =
        drop_ >= 0 ? scaled_bound_.ShiftedDown(drop_) : scaled_bound_.Times(Power(-drop_));
    const int modulus = std::max(product_modulus_, scaled_modulus_ - drop_);
    Number numerator{x_.guard, Reduced(scaled, drop_, modulus), bound, x_.fixed};
    // The inverse of a mantissa is at most 2.
    x_.guard->Limit(numerator, most_ << (kGuardBits - 1));
    x_.guard->ReportDomain(normalised_.is_zero(), error);

    const uint128 largest = numerator.bound.ShiftedDown(kGuardBits - 1).magnitude();
    const Shared product = Modulo(numerator.shares, product_modulus_) * inverse.value;
    return x_.With(Reduced(product, ProductDrop(f_), x_.bits()),
                   Bound::Within(largest + Tolerance(largest, f_)));
  }

  // Compares a·scale with ±S·mantissa, exactly, while the spline runs. A divisor of 0 has a
  // positive scale, so the numerator's sign decides.
  Number Saturating(const std::string& error) const {
    const uint128 whole = most_ >> f_;
    const int test_width =
        (scaled_bound_ + Bound::Within(whole * 2 * largest_scale_)).signed_bits();
    const int wide = std::max(test_width, scaled_modulus_);
    const UpToSign scale = normalised_.Scale(function_, wide, static_cast<int128>(largest_scale_));
    const Shared scaled = Scaled(a_, scale, wide);
    const Shared edge = Scaled(x_, scale, wide) * whole;
    const Shared too_low = Masked(IsNegative(edge + scaled, test_width));
    const Shared too_high = Masked(IsNegative(edge - scaled, test_width));
    const Shared inside = Product(Not(too_low + too_high), Not(normalised_.is_zero()));
    x_.guard->ReportDomain(Not(inside), error);

    const UpToSign inverse = normalised_.OfMantissa(function_, scale, product_modulus_);
    const Shared numerator = Reduced(Modulo(scaled, scaled_modulus_), drop_, product_modulus_);
    const UpToSign y{Reduced(numerator * inverse.value, ProductDrop(f_), x_.bits()),
                     inverse.negated};
    const Shared direction = ToInteger(Not(inside), x_.ring()) - ToInteger(too_low, x_.ring()) * 2;
    return x_.With(y.Where(inside) + (direction * whole << f_), bound_);
  }

 private:
  static Shared Scaled(const Number& x, const UpToSign& scale, int modulus) {
    return UpToSign{Modulo(scale.value, modulus), scale.negated}.Resolved() *
           Modulo(Masked(x.shares, modulus), modulus);
  }

  const Number &a_, &x_;
  const int f_;
  const uint128 most_;
  const Bound bound_;
  const Normalised normalised_;
  const MantissaFunction function_;
  const uint128 largest_scale_;
  const int drop_;  // From a·scale to the quotient's fractional bits and the guard bits.
  const Bound scaled_bound_;
  const int scaled_modulus_, product_modulus_;
};

Number Quotient(Op op, Number a, Number x) {
  CheckPrecisionOnShares(op, x);
  OrRefuse(BroadcastDims(a.shares.dims, x.shares.dims));
  x.guard->LimitToBits(a, a.range());
  x.guard->LimitToBits(x, x.range());
  const std::string error = DomainError(op, *x.fixed, x.ring());
  const Division division(a, x);
  return x.guard->may_run_again() ? division.Checked(error) : division.Saturating(error);
}

}  // namespace

Number Divide(Number a, Number x) { return Quotient(Op::kDiv, std::move(a), std::move(x)); }

Number Reciprocal(Number x) {
  const uint128 one = Power(x.fractional());
  Number a = x.With(Shared::Constant(*x.shares.trio, x.ring(), one), {0, one});
  return Quotient(Op::kReciprocal, std::move(a), std::move(x));
}

Shared Inverse(const Shared& x, Bound bound, int exponent, int precision, uint128 largest,
               int modulus) {
  const Normalised normalised(x, bound);
  const MantissaFunction function = InverseFunction(precision);
  const int drop = ProductDrop(precision), product_modulus = ModulusFor(largest, 0) + drop;
  const UpToSign inverse =
      normalised.OfMantissa(function, normalised.Scale(function), product_modulus);
  const auto entry = [&](Normalised::Class c) -> int128 {
    const int power = exponent + kGuardBits - c.length;
    return power < product_modulus - 2 ? Real(c.negative ? -1 : 1, power).Rounded() : 0;
  };
  const UpToSign factor = normalised.Read(entry, product_modulus);
  const Shared signed_factor = UpToSign{factor.value, factor.negated + inverse.negated}.Resolved();
  return Reduced(signed_factor * inverse.value, drop, modulus);
}

}  // namespace moose
