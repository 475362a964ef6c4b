// The functions that are one spline between two tails, and Softmax, which is built on one.
#include "protocols/guard.h"
#include "protocols/order.h"
#include "protocols/reals/contract.h"
#include "protocols/reals/division.h"
#include "protocols/reals/functions.h"
#include "protocols/reals/modulus.h"
#include "protocols/reals/spline.h"

namespace moose {
namespace {

// A table's stretch and the comparisons with its ends take this many bits above an operand's.
constexpr int kHeadroom = 8;

Real Tenths(int count) { return Real(count).Over(10); }

Real Logistic(Real x) { return 1 / (1 + Exp(-x)); }
Real Tanh(Real x) { return Logistic(x * 2) * 2 - 1; }
Real Pow2(Real x) { return Exp(x * Real::Ln2()); }
Real Gelu(Real x) {
  static const Real root_of_half = Sqrt(Real(1, -1));
  return (x * (1 + Erf(x * root_of_half))).TimesTwoTo(-1);
}

using RealFunction = Real (*)(Real);

RealFunction FunctionOf(Op op) {
  switch (op) {
    case Op::kSigmoid: return Logistic;
    case Op::kTanh: return Tanh;
    case Op::kErf: return Erf;
    case Op::kGelu: return Gelu;
    case Op::kPow2: return Pow2;
    default: return Exp;
  }
}

bool IsOdd(Op op) { return op == Op::kTanh || op == Op::kErf; }

// Nine tenths of the contract, from where the function leaves its left tail to as far above 0.
SplineGoal GoalOf(Op op, int input_fractional, int output_fractional) {
  SplineGoal goal{FunctionOf(op), input_fractional, output_fractional};
  goal.absolute = Tenths(18);
  goal.relative = Tenths(9).TimesTwoTo(-output_fractional);
  const Real allowed = goal.absolute.TimesTwoTo(-output_fractional), tail = IsOdd(op) ? -1 : 0;
  Real edge = 1;
  while (allowed < Abs(goal.function(-edge) - tail)) edge = edge + Real(1, -2);
  goal.highest = edge.TimesTwoTo(input_fractional).Ceiling();
  goal.lowest = -goal.highest;
  return goal;
}

Number ReadyForSpline(Number x) {
  x = Narrowed(x);
  x.guard->Limit(x, Power(x.bits() - kHeadroom));
  return x;
}

// Choosing between spline and tails is cheaper in few bits, but widening the result takes a round.
int ChoiceModulus(const Number& x, Bound result) {
  const int least = ModulusFor(result.magnitude(), 0);
  return PrefersFewBits(x.shares) ? std::min(least, x.bits()) : x.bits();
}

Number Widened(const Number& like, const Shared& y, Bound bound) {
  return like.With(y.modulus < like.bits() ? Reduced(y, 0, like.bits()) : y, bound);
}

// The largest value of each row, or up to 2 less, from comparisons of whole parts alone.
Shared NearMaximum(const Number& x, int axis, int modulus) {
  const int f = x.fractional();
  const Number whole{x.guard, HighBits(x.shares, f, modulus - f),
                     x.bound.ShiftedDown(f) + Bound{1, 0}};
  return Extended(LargestAlong(whole, axis).value.shares, f);
}

}  // namespace

Number Activation(Op op, Number x) {
  CheckPrecisionOnShares(op, x);
  x = ReadyForSpline(x);
  const int f = x.fractional();
  const SplineTable& table = TableFor(fmt::format("{} {}", Name(op), f), PrefersFewBits(x.shares),
                                      [&] { return GoalOf(op, f, f); });
  const auto [inside, above] = LocateRow(x.shares, x.bound, table);
  if (op == Op::kGelu) {
    const Shared zero = Shared::Zero(*x.shares.trio, x.ring(), {});
    return x.With(Spline(x.shares, table, x.bits()).Where(inside) + Mux(above, x.shares, zero),
                  table.bound.Or({0, x.bound.above}));
  }
  const Bound bound = table.bound.Or({IsOdd(op) ? Power(f) : 0, Power(f)});
  const UpToSign y = Spline(x.shares, table, ChoiceModulus(x, bound));
  Shared tails = ToInteger(above, y.value.ring);
  if (IsOdd(op)) tails = tails - ToInteger(Not(inside + above), y.value.ring);
  return Widened(x, y.Where(inside) + (tails << f), bound);
}

Number Exponential(Op op, Number x) {
  CheckPrecisionOnShares(op, x);
  x = ReadyForSpline(x);
  const int f = x.fractional();
  const uint128 most = SaturationValue(x);
  const auto goal = [&] {
    SplineGoal goal = GoalOf(op, f, f);
    const Real ln_most = Ln(static_cast<int128>(most >> f));
    goal.highest = (op == Op::kPow2 ? ln_most / Real::Ln2() : ln_most).TimesTwoTo(f).Floor();
    return goal;
  };
  const SplineTable& table =
      TableFor(fmt::format("{} {} {}", Name(op), x.range(), f), PrefersFewBits(x.shares), goal);

  uint128 largest = most;
  const bool may_saturate = x.bound.above > static_cast<uint128>(table.highest);
  if (!may_saturate) {
    largest = FunctionOf(op)(Real(static_cast<int128>(x.bound.above), -f)).TimesTwoTo(f).Ceiling();
  }
  const Bound bound{table.bound.below, largest + Tolerance(largest, f)};
  const auto [inside, above] = (may_saturate ? Locate : LocateRow)(x.shares, x.bound, table);
  if (may_saturate) x.guard->ReportDomain(above, DomainError(op, *x.fixed, x.ring()));
  const UpToSign y = Spline(x.shares, table, ChoiceModulus(x, bound));
  return Widened(x, y.Where(inside) + (ToInteger(above, y.value.ring) * (most >> f) << f), bound);
}

// Of the two units that a result may be off, the last rounding takes one. It is at most 1, so the
// other unit and the contract's |y| allow a relative error of 2·2^-f: 0.5 from the absolute errors
// of all the powers, 0.25 from that of its own, 0.4 from their relative errors, and 0.65 from the
// reciprocal of their sum.
Number Softmax(Number x, int axis) {
  const int64_t terms = x.shares.dims[axis];
  if (terms == 0) return x;
  CheckPrecisionOnShares(Op::kSoftmax, x, terms);
  x = ReadyForSpline(x);
  const int f = x.fractional(), precision = std::max(f, 4);
  const int power_bits = precision + BitLength(terms - 1) + 2, inverse_bits = precision + 6;
  const uint128 slack = Power(f + 1) - 1;  // How far above NearMaximum a value can be.
  const auto goal = [&] {
    SplineGoal goal = GoalOf(Op::kExp, f, power_bits);
    goal.highest = static_cast<int128>(slack);
    goal.relative = Tenths(2).TimesTwoTo(-precision);
    return goal;
  };
  const SplineTable& table =
      TableFor(fmt::format("Softmax {} {}", f, power_bits), PrefersFewBits(x.shares), goal);

  const Bound centred_bound{x.bound.below + x.bound.above + slack, slack};
  const int bits = BitsRead(centred_bound, table);
  x.shares = Modulo(Masked(x.shares, bits), bits);
  const Shared centred = x.shares - NearMaximum(x, axis, bits);
  const UpToSign spline = Spline(centred, table, ModulusFor(table.bound.magnitude(), 0));
  const Shared inside = LocateRow(centred, centred_bound, table).inside;

  const Bound sum_bound = table.bound.Times(terms);
  const int sum_modulus = sum_bound.signed_bits() + Normalised::kHeadroom;
  const int product_modulus = power_bits + inverse_bits + 4;
  const Shared powers = Reduced(spline.Where(inside), 0, std::max(sum_modulus, product_modulus));
  Dims rows = x.shares.dims;
  rows[axis] = 1;
  const Shared sums = MapLinear(Modulo(powers, sum_modulus), rows, [&](Wire part) {
    return View(Emit(Op::kSum, {part}, {int64_t{axis}}), Layout::Dense(rows));
  });
  const Shared inverses = Inverse(Masked(sums), sum_bound, power_bits + inverse_bits, precision + 1,
                                  Power(inverse_bits + 1), product_modulus);
  const Shared y =
      Reduced(Modulo(powers, product_modulus) * inverses, power_bits + inverse_bits - f, x.bits());
  return x.With(y, {table.bound.below == 0 ? 0U : 1U, Power(f) + Tolerance(Power(f), f)});
}

}  // namespace moose
