// Operations on a replicated or additive placement.
#include "compiler/lowering/forest.h"
#include "compiler/lowering/picking.h"
#include "compiler/lowering/values.h"
#include "protocols/comparison.h"
#include "protocols/guard.h"
#include "protocols/noise.h"
#include "protocols/order.h"
#include "protocols/reals/division.h"
#include "protocols/reals/functions.h"
#include "protocols/reals/slices.h"

namespace moose {
namespace {

constexpr Bound kZeroOrOne{0, 1};

// A number that is not fixed point, in the same trio as `beside`.
Number Integer(const Number& beside, Shared shares, Bound bound) {
  Number x = beside.With(std::move(shares), bound);
  x.fixed.reset();
  return x;
}

DType RingOf(DType dtype) {
  if (dtype == DType::kRing128 || dtype == DType::kFixed128) return DType::kRing128;
  if (dtype == DType::kRing64 || dtype == DType::kFixed64 || dtype == DType::kUint64) {
    return DType::kRing64;
  }
  Refuse(InvalidArgument("the result cannot be {} here", Name(dtype)));
}

// Tests give bits, unless the program declares a ring.
Number AsDeclared(const Node& node, const Number& beside, const Shared& bits) {
  const DType dtype = node.result.dtype;
  return Integer(beside, kRings.Has(dtype) ? ToInteger(bits, dtype) : bits, kZeroOrOne);
}

// Puts the fixed-point operands on one ring, which for a product is the one that can hold it, and
// gives them equal fractional bits.
void Align(const Node& node, std::vector<Number>& operands) {
  DType ring = DType::kRing64;
  Precision precision;
  for (const Number& x : operands) {
    if (!x.fixed) continue;
    ring = std::max(ring, x.ring());
    precision = precision.Covering(*x.fixed);
  }
  if (node.op == Op::kMul || IsBilinear(node.op) || node.op == Op::kDiv ||
      IsRealFunction(node.op)) {
    ring = std::max(ring, WorkingRing(DType::kFixed64, precision));
  }
  for (Number& x : operands) {
    if (!x.fixed) continue;
    if (x.ring() != ring || x.fractional() != precision.fractional) {
      x = Shift(ToRing(x, ring), precision.fractional - x.fractional());
    }
    x.fixed = precision;
  }
}

Number Converted(const Node& node, Number x) {
  const DType to = node.result.dtype;
  if (to == DType::kBit) {
    return x.ring() == DType::kBit ? x : Integer(x, Not(IsZero(x)), kZeroOrOne);
  }
  const std::optional<Precision> precision = PrecisionOf(node.result);
  const DType ring = precision ? WorkingRing(to, *precision) : RingOf(to);
  if (x.ring() == DType::kBit) x = Integer(x, ToInteger(x.shares, ring), kZeroOrOne);
  if (!kFixed.Has(to)) {
    if (!x.fixed) return ToRing(x, ring);
    if (to != DType::kUint64) {
      Refuse(InvalidArgument("on shares, fixed point can be cast to bits or Uint64, but not to {}",
                             Name(to)));
    }
    x.guard->Limit(x, Power(std::min(63 + x.fractional(), x.bits() - 1)) - 1);
    x = WholePart(x);
    x.guard->ReportDomain(IsNegative(x), "a negative number does not fit Uint64");
    return ToRing(x, ring);
  }
  if (!x.fixed && !precision) Refuse(InvalidArgument("the result must state its precision"));
  const Precision wanted = precision ? *precision : *x.fixed;
  if (!x.fixed) x.fixed = Precision{};
  x = ToRing(Shift(ToRing(x, std::max(ring, x.ring())), wanted.fractional - x.fractional()), ring);
  x.fixed = wanted;
  return x;
}

Number Argmax(const Node& node, const Number& x) {
  const Dims& dims = x.shares.dims;
  const int axis = OrRefuse(ResolveAxis(node.Int("axis"), dims));
  const int64_t length = node.Int("upmost_index") == -1 ? dims[axis] : node.Int("upmost_index");
  if (length < 1 || length > dims[axis]) {
    Refuse(InvalidArgument("upmost_index is {}, but must be from 1 to {}, the extent of axis {}",
                           length, dims[axis], axis));
  }
  const Shared position =
      LargestAlong(View(x, Layout::Range(dims, axis, 0, length)), axis).position;
  return Integer(x, View(position, OrRefuse(Layout::Index(position.dims, axis, 0))),
                 Bound::Of(length - 1));
}

Number ShiftRows(const Node& node, const Number& bits) {
  Dims zeros = bits.shares.dims;
  const int64_t rows = ShiftedRows(node, zeros);
  const Number kept = View(bits, Layout::Range(zeros, 0, 0, zeros[0] - rows));
  zeros[0] = rows;
  return Concat({{bits.With(Shared::Zero(*bits.shares.trio, DType::kBit, zeros), {}), kept}}, 0);
}

Number Quotient(const Node& node, const Number& x, const Number& y, ConstantFolder& constants) {
  const Wire known = y.shares.dealers_copy;
  const std::optional<Tensor> divisors = known ? constants.ValueOf(known) : std::nullopt;
  if (divisors) return DivideByConstant(x, y, *divisors, node.Flag("saturate"));
  return InSlices({{x, y}}, std::nullopt,
                  [](std::span<const Number> parts) { return Divide(parts[0], parts[1]); });
}

Number RealFunction(const Node& node, const Number& whole) {
  std::optional<int> axis;
  if (node.op == Op::kSoftmax) axis = OrRefuse(ResolveAxis(node.Int("axis"), whole.shares.dims));
  return InSlices({&whole, 1}, axis, [&](std::span<const Number> parts) {
    const Number& x = parts[0];
    switch (node.op) {
      case Op::kReciprocal: return Reciprocal(x);
      case Op::kExp:
      case Op::kPow2: return Exponential(node.op, x);
      case Op::kLog:
      case Op::kLog2: return Logarithm(node.op, x);
      case Op::kSqrt:
      case Op::kRsqrt: return Root(node.op, x);
      case Op::kSoftmax: return Softmax(x, *axis);
      default: return Activation(node.op, x);
    }
  });
}

Number Noise(const Node& node, const Number& like) {
  const Tensor& scale = node.Get<Literal>("scale").value;
  if (scale.dtype() != DType::kFloat64 || scale.type().count() != 1) {
    Refuse(InvalidArgument("the scale must be one Float64"));
  }
  const std::string& distribution = node.Get<std::string>("distribution");
  if (distribution == "laplace") return LaplaceNoise(like, scale.elements<double>()[0]);
  if (distribution == "gaussian") return GaussianNoise(like, scale.elements<double>()[0]);
  Refuse(InvalidArgument(R"(the distribution must be "laplace" or "gaussian")"));
}

Number LowerBitwise(const Node& node, const std::vector<Number>& operands) {
  const Number& x = operands[0];
  const bool is_array = x.ring() == DType::kBit;
  const auto position = [&](std::string_view name) { return BitPosition(node, name, x.ring()); };
  const auto declared = [&](const Shared& bits) { return AsDeclared(node, x, bits); };
  switch (node.op) {
    case Op::kOr: return declared(Not(Product(Not(x.shares), Not(operands[1].shares))));
    case Op::kEqualZero: return declared(is_array ? NoneSet(x.shares) : IsZero(x));
    case Op::kMsb:
      return declared(is_array ? View(x.shares, OrRefuse(Layout::Index(x.shares.dims, 0, -1)))
                               : IsNegative(x));
    case Op::kBitExtract: return declared(IsNegative(x.shares, position("bit_idx") + 1));
    case Op::kBitDecompose: return declared(Decompose(x.shares, x.bits()));
    case Op::kBitCompose:
      return Integer(x, Compose(x.shares, RingOf(node.result.dtype)), Bound::Within(~uint128{0}));
    case Op::kRingInject:
      return Shift(declared(x.shares), BitPosition(node, "bit_idx", RingOf(node.result.dtype)));
    case Op::kShl: return Shift(x, position("amount"));
    case Op::kDecrypt: return DecryptOnShares(node, x, operands[1]);
    case Op::kShlDim: return ShiftRows(node, x);
    default: Refuse(InvalidArgument("{} does not exist on shares", Name(node.op)));
  }
}

}  // namespace

Number LowerOnShares(const Node& node, std::vector<Number> operands, const Dims& shape,
                     ConstantFolder& constants) {
  if (node.op == Op::kForest) return ForestOnShares(operands);
  Align(node, operands);
  Number x = operands[0];
  if (IsArrangement(node.op)) return View(x, OrRefuse(LayoutOf(node, x.shares.dims, shape)));
  if (IsRealFunction(node.op)) return RealFunction(node, x);
  const int drop = KeepsPrecision(node) ? x.fractional() : 0;
  const int64_t* axis = node.GetIf<int64_t>("axis");
  switch (node.op) {
    case Op::kIdentity:
    case Op::kShare:
    case Op::kRepToAdt:
    case Op::kAdtToRep: return x;
    case Op::kCast: return Converted(node, x);
    case Op::kConcat: return Concat(operands, OrRefuse(ResolveAxis(*axis, x.shares.dims)));

    case Op::kAdd:
    case Op::kXor:
    case Op::kAddN:
      for (size_t i = 1; i < operands.size(); ++i) x = Add(x, operands[i]);
      return x;
    case Op::kSub: return Subtract(x, operands[1]);
    case Op::kNeg: return x.ring() == DType::kBit ? x.With(Not(x.shares), {}) : Negate(x);
    case Op::kAnd:
    case Op::kMul: return Multiply(x, operands[1], drop);
    case Op::kDot: return Dot(x, operands[1], drop);
    case Op::kMatMul:
      if (std::max(x.shares.dims.size(), operands[1].shares.dims.size()) <= 2) {
        return Dot(x, operands[1], drop);  // Which can save a round.
      }
      [[fallthrough]];
    case Op::kConv:
    case Op::kAdjoint:
      return Apply(BilinearOf(node, x.shares.dims, operands[1].shares.dims, shape), x, operands[1],
                   drop);
    case Op::kAddNoise: return Add(x, Noise(node, x));
    case Op::kTake:
    case Op::kPad: return CopiedOnShares(node, x);
    case Op::kMax: return MaxOnShares(node, x);
    case Op::kSum: return Sum(x, axis);
    case Op::kRingFixedpointMean: {
      const uint128 factor = MeanFactor(node, TermCount(node, x.shares.dims));
      const Number sum = Sum(x, axis);
      return sum.With(sum.shares * factor, sum.bound.Times(factor));
    }
    case Op::kTruncPr: {
      const int amount = BitPosition(node, "amount", x.ring());
      if (x.fixed && amount > x.fractional()) {
        Refuse(InvalidArgument("cannot take {} of {} fractional bits", amount, x.fractional()));
      }
      return Shift(x, -amount);
    }

    case Op::kDiv: return Quotient(node, x, operands[1], constants);
    case Op::kMean: return Mean(x, axis, TermCount(node, x.shares.dims), !KeepsPrecision(node));

    case Op::kLess: return AsDeclared(node, x, Less(x, operands[1]));
    case Op::kGreater: return AsDeclared(node, x, Less(operands[1], x));
    case Op::kEqual: return AsDeclared(node, x, Equal(x, operands[1]));
    case Op::kMux: return Mux(Selector(x), operands[1], operands[2]);
    case Op::kCheck:
      x.guard->Report(Not(x.shares), node.Get<std::string>("error"));
      return operands[1];
    case Op::kRelu: return Relu(x);
    case Op::kAbs: return Abs(x);
    case Op::kSign: return Sign(x);
    case Op::kFloor: return Floor(x);
    case Op::kMaximum: return Maximum(operands);
    case Op::kArgmax:
    case Op::kRingFixedpointArgmax: return Argmax(node, x);
    default: return LowerBitwise(node, operands);
  }
}

}  // namespace moose
