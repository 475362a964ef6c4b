#include "protocols/number.h"

#include <vector>

#include "protocols/comparison.h"
#include "protocols/guard.h"
#include "protocols/matrix_product.h"
#include "protocols/truncation.h"

namespace moose {
namespace {

uint128 Largest(const Number& x) { return Power(x.bits() - 1) - 1; }

// The largest magnitude from which `drop` bits can be taken, or that fits the ring if none are.
uint128 Room(const Number& x, int drop) {
  if (drop < 0 || drop > x.bits() - 5) {
    Refuse(InvalidArgument("cannot take {} bits off a number in {}", drop, Name(x.ring())));
  }
  return drop == 0 ? Largest(x) : Power(x.bits() - 2) - Power(drop + 1);
}

// Checks the operands of x + y or x - y if `result` would not fit.
void FitSum(Number& x, Number& y, Bound result) {
  if (!x.fixed || result.signed_bits() <= x.bits()) return;
  x.guard->Limit(x, Largest(x) / 2);
  x.guard->Limit(y, Largest(x) / 2);
}

// An operand that is about to be repeated is cheaper to open before than after.
Shared Beside(const Shared& x, const Shared& other) {
  return x.count() < other.count() ? Masked(x) : x;
}

Shared Dropping(const Shared& x, Bound bound, int drop) {
  if (drop == 0) return x;
  // Rescale saves a round. It needs headroom in the masked part, and a uniform m to round fairly.
  const bool fits = x.width >= drop + 3 && bound.magnitude() <= Power(x.width - 2) - Power(drop);
  const bool uniform = x.known && x.mask.sum;
  return fits && uniform && x.is_masked() ? Rescale(x, x.width, drop, x.ring) : Truncate(x, drop);
}

// Right on the whole ring: the two top bits are taken out first, and put back afterwards.
Shared TruncateAny(const Shared& x, int f) {
  const int k = x.modulus;
  if (f > k - 3) Refuse(InvalidArgument("cannot take {} bits off a number of {}", f, k));
  const Shared masked = Masked(x);
  const Shared quarter =
      ToInteger(IsNegative(masked, k - 1), x.ring) - ToInteger(IsNegative(masked, k), x.ring) * 2;
  const Shared rest = masked - (quarter << (k - 2)) + -Power(k - 3);
  return Truncate(rest, f) + (quarter << (k - 2 - f)) + Power(k - 3 - f);
}

Number Scaled(const Number& x, const Number& y, Shared product, Bound bound, int drop) {
  Number z = x.With(std::move(product), bound);
  if (x.fixed) {
    z.fixed = {std::max(x.fixed->integral, y.fixed->integral),
               x.fractional() + y.fractional() - drop};
  }
  return z;
}

Number SumsOfProducts(
    Number& x, Number& y, int64_t terms, int drop,
    absl::FunctionRef<MatrixProduct(const Shared&, const Shared&, bool may_double)> multiply) {
  const auto exact = [&](const Shared& a, const Shared& b) { return multiply(a, b, false).value; };
  const uint128 room = drop == 0 ? Room(x, 0) : Room(x, drop) / 2;
  const Bound bound =
      x.fixed ? x.guard->LimitFactors(x, y, terms, room, exact) : (x.bound * y.bound).Times(terms);
  const auto [product, doubled] = multiply(x.shares, y.shares, drop > 0);
  return Scaled(x, y, Truncate(product, drop + doubled), bound.ShiftedDown(drop), drop);
}

}  // namespace

Number Number::With(Shared other, Bound other_bound) const {
  const int width = WordBits(other.ring);
  if (other_bound.signed_bits() > width) other_bound = Bound::OfSignedBits(width);
  return {guard, std::move(other), other_bound, fixed};
}

Number Add(Number x, Number y) {
  FitSum(x, y, x.bound + y.bound);
  return x.With(Beside(x.shares, y.shares) + Beside(y.shares, x.shares), x.bound + y.bound);
}

Number Subtract(Number x, Number y) {
  FitSum(x, y, x.bound - y.bound);
  return x.With(Beside(x.shares, y.shares) - Beside(y.shares, x.shares), x.bound - y.bound);
}

Number Negate(Number x) {
  if (x.fixed) x.guard->Limit(x, Largest(x));
  return x.With(-x.shares, -x.bound);
}

Number Sum(Number x, const int64_t* axis) {
  const Dims dims = OrRefuse(ReducedDims(x.shares.dims, axis));
  const int64_t terms = axis ? x.shares.dims[*ResolveAxis(*axis, x.shares.dims)] : x.shares.count();
  const auto sum = [&](Wire part) {
    return Emit(Op::kSum, {part}, axis ? Attributes{*axis} : Attributes{});
  };
  return SumBy(std::move(x), terms, dims, sum);
}

Number SumBy(Number x, int64_t terms, Dims dims, absl::FunctionRef<Wire(Wire)> map) {
  if (x.fixed && x.bound.Times(terms).signed_bits() > x.bits()) {
    x.guard->Limit(x, Largest(x) / terms);
  }
  return x.With(MapLinear(x.shares, std::move(dims), map), x.bound.Times(terms));
}

Number Multiply(Number x, Number y, int drop) {
  OrRefuse(BroadcastDims(x.shares.dims, y.shares.dims));
  const Bound bound =
      x.fixed ? x.guard->LimitFactors(x, y, 1, Room(x, drop), Product) : x.bound * y.bound;
  const Shared product = Product(x.shares, y.shares);
  return Scaled(x, y, Dropping(product, bound, drop), bound.ShiftedDown(drop), drop);
}

Number Dot(Number x, Number y, int drop) {
  const int64_t terms = DotOf(x.shares.dims, y.shares.dims).terms;
  return SumsOfProducts(x, y, terms, drop, [](const Shared& a, const Shared& b, bool may_double) {
    return Dot(a, b, may_double);
  });
}

Number Apply(const Bilinear& map, Number x, Number y, int drop) {
  return SumsOfProducts(x, y, map.terms, drop,
                        [&](const Shared& a, const Shared& b, bool may_double) {
                          return Apply(map, a, b, may_double);
                        });
}

Number Shift(Number x, int amount) {
  if (amount >= x.bits()) Refuse(InvalidArgument("cannot shift by {} bits", amount));
  if (amount < 0 && !x.fixed) {
    return x.With(TruncateAny(x.shares, -amount), x.bound.ShiftedDown(-amount));
  }
  if (x.fixed && amount != 0)
    x.guard->Limit(x, amount > 0 ? Largest(x) >> amount : Room(x, -amount));
  Number z = amount >= 0
                 ? x.With(x.shares << amount, x.bound.Times(Power(amount)))
                 : x.With(Dropping(x.shares, x.bound, -amount), x.bound.ShiftedDown(-amount));
  if (z.fixed) z.fixed->fractional += amount;
  return z;
}

Number ToRing(Number x, DType ring) {
  if (x.ring() == ring) return x;
  if (x.fixed) x.guard->Limit(x, Power(ring == DType::kRing64 ? 63 : 62) - 1);
  if (ring == DType::kRing64) return x.With(ToRing64(x.shares), x.bound);
  const int needed = BitLength(x.bound.magnitude()) + 2;
  const Shared masked = Masked(x.shares, needed);
  return x.With(Rescale(masked, masked.width, 0, ring), x.bound);
}

Number View(const Number& x, const Layout& layout) {
  Number z = x.With(View(x.shares, layout), x.bound);
  z.owners_copy = View(x.owners_copy, layout);
  return z;
}

Number Concat(std::span<const Number> parts, int axis) {
  std::vector<Shared> shares;
  Bound bound;
  for (const Number& part : parts) {
    shares.push_back(part.shares);
    bound = bound.Or(part.bound);
  }
  return parts[0].With(Concat(shares, axis), bound);
}

}  // namespace moose
