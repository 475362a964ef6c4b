#include "protocols/reals/contract.h"

namespace moose {
namespace {

constexpr int kMostFractionalBits = 56;

// Whether every step fits 128 bits, and there is a whole number at which to saturate.
bool Serves(Op op, Precision precision, DType ring, int64_t terms) {
  const int range = precision.Range(ring), f = precision.fractional;
  if (f > kMostFractionalBits) return false;
  const bool saturates = range - f >= 2;
  switch (op) {
    case Op::kDiv: return saturates && range <= 64;
    case Op::kReciprocal: return saturates && range + f <= 116 && 2 * range - f <= 126;
    case Op::kExp:
    case Op::kPow2: return saturates && range + f <= 116;
    case Op::kLog:
    case Op::kLog2: return saturates;
    case Op::kSqrt: return range + 3 * f <= 232;
    case Op::kRsqrt: return saturates && f <= 46;
    case Op::kSoftmax: return 2 * f + BitLength(terms - 1) <= 110;
    case Op::kMean: return range + f <= 118;
    default: return true;
  }
}

}  // namespace

uint128 SaturationValue(Precision precision, DType ring) {
  const int range = precision.Range(ring);
  return Power(range - 1) - Power(std::min(precision.fractional, range - 1));
}

std::string DomainError(Op op, Precision precision, DType ring) {
  const uint128 most = SaturationValue(precision, ring) >> precision.fractional;
  switch (op) {
    case Op::kDiv:
    case Op::kReciprocal: return fmt::format("division by zero, or a quotient beyond ±{}", most);
    case Op::kLog:
    case Op::kLog2: return "the logarithm of zero or of a negative number";
    case Op::kSqrt: return "the square root of a negative number";
    case Op::kRsqrt: return "the inverse square root of zero or of a negative number";
    default: return fmt::format("overflow: a result is beyond {}", most);
  }
}

void CheckPrecisionOnShares(Op op, const Number& x, int64_t terms) {
  if (!x.fixed) Refuse(InvalidArgument("on shares, {} takes fixed point", Name(op)));
  const auto serves = [&](Precision precision) { return Serves(op, precision, x.ring(), terms); };
  if (serves(*x.fixed)) return;
  // The suggestion keeps the fractional bits, unless that leaves under 24 integral ones.
  Precision fewer = *x.fixed;
  while (!serves({std::min(fewer.integral, 24), fewer.fractional})) --fewer.fractional;
  while (!serves(fewer)) --fewer.integral;
  Refuse(InvalidArgument(
      "{} on shares cannot keep its accuracy with {} integral and {} fractional bits; Cast to {} "
      "and {}, or to fewer",
      Name(op), x.fixed->integral, x.fixed->fractional, fewer.integral, fewer.fractional));
}

}  // namespace moose
