#include "protocols/order.h"

#include <numeric>
#include <vector>

#include "protocols/comparison.h"
#include "protocols/guard.h"
#include "protocols/truncation.h"

namespace moose {
namespace {

// A check costs about as much as this many more bits of a comparison, and may cost a re-run.
constexpr int kSpareBitsBeforeChecking = 8;

// Every second position along the axis, from `start`.
Layout Alternate(const Dims& dims, int axis, int64_t start) {
  return Layout::Strided(dims, axis, start, dims[axis] / 2, 2);
}

Shared Positions(const Shared& like, int axis) {
  std::vector<uint128> positions(like.dims[axis]);
  std::iota(positions.begin(), positions.end(), 0);
  const Tensor table = Tensor::Of({DType::kRing128, {like.dims[axis]}}, positions);
  Layout layout{like.dims, Dims(like.dims.size(), 0)};
  layout.strides[axis] = 1;
  Trio& trio = *like.trio;
  const auto at = [&](RoleId host) {
    return View(Cast(trio.builder().Constant(host, table), like.ring), layout);
  };
  return Shared::Public(trio, {at(trio.evaluator(0)), at(trio.evaluator(1))}, at(trio.dealer()));
}

// One level of a tournament. A last position without a partner goes on as it is.
Shared Winners(const Shared& x, int axis, const Shared& right_wins) {
  const Shared winners = Masked(
      Mux(right_wins, View(x, Alternate(x.dims, axis, 1)), View(x, Alternate(x.dims, axis, 0))));
  if (x.dims[axis] % 2 == 0) return winners;
  const Shared parts[] = {winners, View(x, Layout::Range(x.dims, axis, x.dims[axis] - 1, 1))};
  return Concat(parts, axis);
}

}  // namespace

Number Narrowed(Number x) {
  if (x.fixed && x.guard->prefers_checks() &&
      x.bound.signed_bits() > x.range() + kSpareBitsBeforeChecking) {
    x.guard->Limit(x, Power(x.range() - 1) - 1);
  }
  return x;
}

Shared IsNegative(const Number& x) {
  if (x.bound.below == 0) return Shared::Zero(*x.shares.trio, DType::kBit, x.shares.dims);
  const Number narrow = Narrowed(x);
  return IsNegative(narrow.shares, narrow.bound.signed_bits());
}

Shared IsZero(const Number& x) {
  const Number narrow = Narrowed(x);
  return IsZero(narrow.shares, narrow.bound.signed_bits());
}

Shared Less(Number x, Number y) {
  if ((x.bound - y.bound).signed_bits() <= x.bits()) return IsNegative(Subtract(x, y));
  // The difference can wrap only if the signs differ, and then x's sign is the answer.
  const Shared x_sign = IsNegative(x.shares, x.bound.signed_bits());
  const Shared y_sign = IsNegative(y.shares, y.bound.signed_bits());
  return Mux(x_sign + y_sign, x_sign, IsNegative(x.shares - y.shares, x.bits()));
}

Shared Equal(Number x, Number y) {
  if (x.ring() == DType::kBit) return Not(x.shares + y.shares);
  if ((x.bound - y.bound).signed_bits() <= x.bits()) return IsZero(Subtract(x, y));
  return IsZero(x.shares - y.shares, x.bits());
}

Shared Selector(const Number& s) {
  return s.ring() == DType::kBit ? s.shares : IsZero(s.shares + -uint128{1}, s.bits());
}

Number Mux(const Shared& bit, const Number& x, const Number& y) {
  return x.With(Mux(bit, x.shares, y.shares), x.bound.Or(y.bound));
}

Number Relu(Number x) {
  x = Narrowed(x);
  const Shared zero = Shared::Zero(*x.shares.trio, x.ring(), {});
  return x.With(Mux(Not(IsNegative(x)), x.shares, zero), {0, x.bound.above});
}

Number Abs(Number x) {
  x = Narrowed(x);
  if (x.fixed) x.guard->Limit(x, Power(x.bits() - 1) - 1);
  const Shared zero = Shared::Zero(*x.shares.trio, x.ring(), {});
  return x.With(x.shares - Mux(IsNegative(x), x.shares, zero) * 2, {0, x.bound.magnitude()});
}

Number Sign(const Number& x) {
  const uint128 one = Power(x.fractional());
  return x.With(ToInteger(IsNegative(x), x.ring()) * (-2 * one) + one, Bound::Within(one));
}

Number Floor(Number x) {
  if (x.fractional() == 0) return x;
  const Bound fraction{0, Power(x.fractional()) - 1};
  return Subtract(x, x.With(LowBits(x.shares, x.fractional()), fraction));
}

Number WholePart(Number x) {
  x = Narrowed(x);
  const int f = x.fractional();
  const Number nudge =
      x.With(ToInteger(IsNegative(x), x.ring()) * (Power(f) - 1), {0, Power(f) - 1});
  Number whole = Shift(Floor(Add(x, nudge)), -f);
  whole.bound = whole.bound.And(x.bound.ShiftedDown(f));
  whole.fixed.reset();
  return whole;
}

Number Maximum(std::span<const Number> operands) {
  if (operands.size() == 1) return operands[0];
  Number x = Narrowed(Maximum(operands.first(operands.size() / 2)));
  Number y = Narrowed(Maximum(operands.subspan(operands.size() / 2)));
  x.shares = Masked(x.shares);
  y.shares = Masked(y.shares);
  return Mux(Less(x, y), y, x);
}

Largest LargestAlong(const Number& x, int axis) {
  if (x.shares.dims[axis] == 0) Refuse(InvalidArgument("an empty axis has no largest value"));
  Number value = Narrowed(x);
  value.shares = Masked(value.shares);
  // Positions travel in as few bits as they need, and Rescale needs two more.
  const int position_bits = BitLength(x.shares.dims[axis]) + 2;
  Shared position = Positions(value.shares, axis);
  position.modulus = position.width = position_bits;
  while (value.shares.dims[axis] > 1) {
    const Dims dims = value.shares.dims;
    const Shared right_wins =
        Less(View(value, Alternate(dims, axis, 0)), View(value, Alternate(dims, axis, 1)));
    value = value.With(Winners(value.shares, axis, right_wins), value.bound);
    position = Winners(position, axis, right_wins);
  }
  return {value, Rescale(position, position_bits, 0, DType::kRing64)};
}

}  // namespace moose
