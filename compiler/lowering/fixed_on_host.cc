// Fixed point in the clear. It keeps bounds as shares do, and where they do not prove that a
// result fits the ring, the host works out its size in floats and checks that.
#include <cmath>
#include <limits>

#include "compiler/lowering/values.h"
#include "protocols/reals/contract.h"

namespace moose {
namespace {

constexpr DType kReal = DType::kFloat64;

int Bits(const Clear& x) { return WordBits(x.wire.dtype()); }

Wire Real(Wire beside, double value) {
  return ConstantBeside(beside, Tensor::Of({kReal, Dims()}, std::array{value}));
}

// The magnitudes of the raw ring elements.
Wire Size(const Clear& x) {
  return Emit(Op::kAbs, {Emit(Op::kRingFixedpointDecode, {x.wire}, {2, 0}, kReal)});
}

// `size` gives what the result's magnitude is at most.
Clear Checked(Clear like, Wire result, Bound bound, absl::FunctionRef<Wire()> size, int bits = 0) {
  if (bits == 0) bits = WordBits(result.dtype());
  if (bound.signed_bits() > bits) {
    const double limit = std::ldexp(0.999, bits - 1);  // Far more slack than floats can lose.
    const std::string error = fmt::format("overflow: a result is beyond ±{:.6g}",
                                          std::ldexp(limit, -like.precision.fractional));
    const Wire too_large = Emit(Op::kGreater, {size(), Real(result, limit)});
    result = Emit(Op::kAfter, {result, Emit(Op::kRequire, {too_large}, {error, 0})});
    bound = bound.And(Bound::OfSignedBits(bits));
  }
  like.wire = result;
  like.bound = bound;
  return like;
}

Clear Shifted(Clear x, int amount) {
  if (std::abs(amount) >= Bits(x) || x.precision.fractional + amount < 0) {
    Refuse(InvalidArgument("cannot shift a number with {} fractional bits by {}",
                           x.precision.fractional, amount));
  }
  x.precision.fractional += amount;
  if (amount < 0) {
    return {Emit(Op::kSar, {x.wire}, {-amount}), x.dtype, x.precision,
            x.bound.ShiftedDown(-amount)};
  }
  return Checked(x, x.wire << amount, x.bound.Times(Power(amount)),
                 [&] { return Size(x) * Real(x.wire, std::ldexp(1.0, amount)); });
}

Clear OnRing(Clear x, DType ring) {
  if (x.wire.dtype() == ring) return x;
  if (ring == DType::kRing64)
    return Checked(x, Cast(x.wire, ring), x.bound, [&] { return Size(x); });
  x.wire = SignExtend(Cast(x.wire, ring), 64);
  return x;
}

// The fixed-point operands, on one ring and with equal fractional bits.
std::vector<Clear> Aligned(std::span<const Clear> operands) {
  std::vector<Clear> aligned;
  std::ranges::copy_if(operands, std::back_inserter(aligned), &Clear::is_fixed);
  DType ring = DType::kRing64;
  Precision precision;
  for (const Clear& x : aligned) {
    ring = std::max(ring, x.wire.dtype());
    precision = precision.Covering(x.precision);
  }
  for (Clear& x : aligned) {
    x = Shifted(OnRing(x, ring), precision.fractional - x.precision.fractional);
    x.precision = precision;
  }
  return aligned;
}

Clear Added(Op op, const Clear& x, const Clear& y) {
  return Checked(x, Emit(op, {x.wire, y.wire}), x.bound + (op == Op::kSub ? -y.bound : y.bound),
                 [&] { return Size(x) + Size(y); });
}

Clear Multiplied(const Node& node, Clear x, const Clear& y, const Dims& shape = {}) {
  const Bilinear map = IsBilinear(node.op) ? BilinearOf(node, x.wire.dims(), y.wire.dims(), shape)
                                           : Bilinear{.terms = 1, .apply = std::multiplies()};
  const Wire product = map(x.wire, y.wire);
  const int fractional = std::exchange(x.precision.fractional, 2 * x.precision.fractional);
  x = Checked(x, product, (x.bound * y.bound).Times(map.terms),
              [&] { return map(Size(x), Size(y)); });
  return KeepsPrecision(node) ? Shifted(x, -fractional) : x;
}

Clear Summed(const Node& node, const Clear& x) {
  const int64_t* axis = node.GetIf<int64_t>("axis");
  const auto sum = [&](Wire w) {
    return Emit(Op::kSum, {w}, axis ? Attributes{*axis} : Attributes{});
  };
  return SumBy(x, TermCount(node, x.wire.dims()), sum);
}

// Toward zero. Rings divide unsigned.
Wire Quotient(Wire x, Wire y) {
  const Wire size = Emit(Op::kDiv, {Emit(Op::kAbs, {x}), Emit(Op::kAbs, {y})});
  return size * Emit(Op::kSign, {x}) * Emit(Op::kSign, {y});
}

Clear Mean(const Node& node, const Clear& x) {
  const int64_t count = TermCount(node, x.wire.dims());
  const int more_bits = KeepsPrecision(node) ? 0 : x.precision.fractional;
  Clear mean = Shifted(Summed(node, OnRing(x, DType::kRing128)), more_bits);
  mean.wire = Quotient(mean.wire, x.wire.builder().Scalar(x.wire.host(), DType::kRing128, count));
  mean.bound = x.bound.Times(Power(more_bits));
  return OnRing(mean, x.wire.dtype());
}

// Where the function has no value or saturates, and its raw result there. Nothing if it never does.
std::optional<std::pair<Wire, Wire>> Exceptions(Op op, const Clear& x, Wire y, DType ring) {
  const auto raw = [&](uint128 value) { return y.builder().Scalar(y.host(), ring, value); };
  const uint128 most = SaturationValue(x.precision, ring);
  const Wire real = Decode(x, kReal), zero = Real(y, 0);
  const Wire not_positive = Emit(Op::kGreater, {real, zero}) + 1;
  switch (op) {
    case Op::kLog:
    case Op::kLog2: return {{not_positive, raw(-most)}};
    case Op::kSqrt: return {{Emit(Op::kLess, {real, zero}), raw(0)}};
    case Op::kRsqrt: return {{not_positive, raw(most)}};
    case Op::kDiv:
    case Op::kReciprocal:
    case Op::kExp:
    case Op::kPow2: {
      const Wire limit = Real(y, static_cast<double>(most >> x.precision.fractional));
      const Wire is_nan = Emit(Op::kEqual, {y, y}) + 1;
      return {{Emit(Op::kGreater, {Emit(Op::kAbs, {y}), limit}) + is_nan,
               Emit(Op::kMux, {Emit(Op::kLess, {y, zero}), raw(-most), raw(most)})}};
    }
    default: return std::nullopt;
  }
}

// The signed bits that hold the function's results, with room for a float that rounded up.
int ResultBits(Op op, const Clear& x, DType ring) {
  const int f = x.precision.fractional, range = x.precision.Range(ring);
  const bool follows_operand = op == Op::kGelu || op == Op::kSqrt;
  const int bits = std::max({range, follows_operand ? x.bound.signed_bits() : 0,
                             op == Op::kRsqrt ? f + f / 2 + 2 : f + 9});
  const bool may_round_up = bits - (op == Op::kGelu ? 0 : f) > std::numeric_limits<double>::digits;
  return std::min(bits + may_round_up, WordBits(ring));
}

// Real functions go through Float64, which keeps their contract up to this precision.
constexpr int kMostBitsThroughFloats = 47;

Clear ThroughFloats(const Node& node, const std::vector<Clear>& operands) {
  Clear x = operands[0];
  const int f = x.precision.fractional;
  if (f > kMostBitsThroughFloats) {
    Refuse(InvalidArgument("{} on a host cannot keep {} fractional bits right; Cast to {} or fewer",
                           Name(node.op), f, kMostBitsThroughFloats));
  }
  std::vector<Wire> reals;
  for (const Clear& operand : operands) reals.push_back(Decode(operand, kReal));
  Wire y = x.wire.builder().Emit(node.op, x.wire.host(), reals, node.attributes);

  const DType ring = WorkingRing(x.dtype, x.precision);
  const int bits = ResultBits(node.op, x, ring);
  const auto exceptions = Exceptions(node.op, x, y, ring);
  if (exceptions) y = Emit(Op::kMux, {exceptions->first, Real(y, 0), y});
  x.wire = Emit(Op::kRingFixedpointEncode, {y}, {2, f, bits}, ring);
  x.bound = Bound::OfSignedBits(bits);
  if (exceptions && node.Flag("saturate")) {
    x.wire = Emit(Op::kMux, {exceptions->first, exceptions->second, x.wire});
  } else if (exceptions) {
    const std::string error = DomainError(node.op, x.precision, ring);
    x.wire = Emit(Op::kAfter, {x.wire, Emit(Op::kRequire, {exceptions->first}, {error, 0})});
  }
  return x;
}

// An integer or a bit, as fixed point without fractional bits.
Clear WholeNumber(Wire x) {
  if (kRings.Has(x.dtype()))
    return {x, DType::kFixed128, {}, Bound::OfSignedBits(WordBits(x.dtype()))};
  return {Cast(x, DType::kRing128),
          DType::kFixed128,
          {},
          Bound::Within(Power(WordBits(x.dtype())) - 1)};
}

// Operators whose result is one of the operands' elements, or a bit or position.
Clear Chosen(const Node& node, std::span<const Clear> operands, const std::vector<Clear>& fixed) {
  std::vector<Clear> rings(operands.begin(), operands.end() - fixed.size());
  Clear result = fixed[0];
  for (const Clear& x : fixed) {
    rings.push_back(Clear::Plain(x.wire));
    result.bound = result.bound.Or(x.bound);
  }
  Node on_rings = node;
  if (node.op == Op::kArgmax) on_rings.op = Op::kRingFixedpointArgmax;
  if (kFixed.Has(node.result.dtype)) on_rings.result = Type::Host(result.wire.dtype());
  result.wire = LowerOnHost(result.wire.builder(), on_rings, result.wire.host(), rings).wire;
  if (node.op == Op::kArgmax) return Clear::Plain(Cast(result.wire, DType::kUint64));
  const bool is_test = Definition(node.op).signature.back() != 'T';
  return is_test ? Clear::Plain(result.wire) : result;
}

}  // namespace

Clear Encode(Wire real, DType dtype, Precision precision) {
  CheckPrecision(dtype, precision);
  const DType ring = WorkingRing(dtype, precision);
  const int range = precision.Range(ring);
  return {Emit(Op::kRingFixedpointEncode, {real}, {2, precision.fractional, range}, ring), dtype,
          precision, Bound::OfSignedBits(range)};
}

Clear CastFixed(const Clear& x, const Type& type) {
  const DType to = type.dtype;
  if (!kFixed.Has(to)) return Clear::Plain(Cast(Decode(x, kFloats.Has(to) ? to : kReal), to));
  const std::optional<Precision> precision = PrecisionOf(type);
  if (!x.is_fixed() && !precision) Refuse(InvalidArgument("the result must state its precision"));
  if (kFloats.Has(x.dtype)) return Encode(x.wire, to, *precision);
  const Precision wanted = precision.value_or(x.precision);
  Clear y = OnRing(x.is_fixed() ? x : WholeNumber(x.wire), DType::kRing128);
  y = Shifted(y, wanted.fractional - y.precision.fractional);
  y.dtype = to;
  y.precision = wanted;
  return OnRing(y, WorkingRing(to, wanted));
}

Clear LimitedToBits(const Clear& x, int bits) {
  return Checked(x, x.wire, x.bound, [&] { return Size(x); }, bits);
}

Clear SumBy(const Clear& x, int64_t terms, absl::FunctionRef<Wire(Wire)> map) {
  if (!x.is_fixed()) return Clear::Plain(map(x.wire));
  return Checked(x, map(x.wire), x.bound.Times(terms), [&] { return map(Size(x)); });
}

Wire Decode(const Clear& x, DType real) {
  return Emit(Op::kRingFixedpointDecode, {x.wire}, {2, x.precision.fractional}, real);
}

Wire Exported(const Clear& x) {
  if (!x.is_fixed()) return x.wire;
  const DType ring = x.dtype == DType::kFixed64 ? DType::kRing64 : DType::kRing128;
  return Emit(Op::kAsFixed, {OnRing(x, ring).wire}, {x.precision.fractional}, x.dtype);
}

Clear LowerFixedOnHost(const Node& node, std::span<const Clear> operands) {
  const std::vector<Clear> fixed = Aligned(operands);
  Clear x = fixed.empty() ? operands[0] : fixed[0];
  const int f = x.precision.fractional;
  switch (node.op) {
    case Op::kCast: return CastFixed(x, node.result);
    case Op::kFixedpointEncode: return Encode(x.wire, node.result.dtype, EncodedPrecision(node));
    case Op::kFixedpointDecode:
      if (node.Int("fractional_precision") != f) {
        Refuse(InvalidArgument("the value has {} fractional bits, not {}", f,
                               node.Int("fractional_precision")));
      }
      return Clear::Plain(Decode(x, node.result.dtype));
    case Op::kAsFixed:
      Emit(Op::kAsFixed, {x.wire}, node.attributes, node.result.dtype);  // Checks the types.
      return {x.wire,
              node.result.dtype,
              {0, static_cast<int>(node.Int("fractional_precision"))},
              Bound::OfSignedBits(Bits(x))};
    default: break;
  }
  if (fixed.empty()) Refuse(InvalidArgument("the result cannot be fixed point"));
  switch (node.op) {
    case Op::kAdd:
    case Op::kSub: return Added(node.op, x, fixed[1]);
    case Op::kAddN:
      for (size_t i = 1; i < fixed.size(); ++i) x = Added(Op::kAdd, x, fixed[i]);
      return x;
    case Op::kNeg:
    case Op::kAbs:
      return Checked(x, Emit(node.op, {x.wire}), x.bound.Or(-x.bound), [&] { return Size(x); });
    case Op::kMul:
    case Op::kMatMul:
    case Op::kConv:
    case Op::kDot: return Multiplied(node, x, fixed[1]);
    case Op::kAdjoint: return Multiplied(node, x, fixed[1], ShapeValue(operands[0]));
    case Op::kSum: return Summed(node, x);
    case Op::kMean: return Mean(node, x);
    case Op::kTruncPr: return Shifted(x, -BitPosition(node, "amount", x.wire.dtype()));
    case Op::kSign:
      return {Emit(Op::kSign, {x.wire}) << f, x.dtype, x.precision, Bound::Within(Power(f))};
    case Op::kFloor: return Shifted(Shifted(x, -f), f);
    case Op::kDiv: {
      if (node.Flag("saturate")) return ThroughFloats(node, fixed);
      const Clear scaled = Shifted(x, f);
      return Checked(x, Quotient(scaled.wire, fixed[1].wire), scaled.bound.Or(-scaled.bound),
                     [&] { return Size(scaled); });
    }
    default:
      if (IsRealFunction(node.op)) return ThroughFloats(node, fixed);
      return Chosen(node, operands, fixed);
  }
}

}  // namespace moose
