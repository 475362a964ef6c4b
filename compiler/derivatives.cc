#include "compiler/derivatives.h"

#include <numbers>

#include "compiler/signatures.h"
#include "ir/builder.h"

namespace moose {
namespace {

using enum Op;

// An expression whose arithmetic goes to the backward pass's placement.
struct Term {
  const BackwardSite& at;
  Expression value;

  Term Apply(Op op, Attributes attributes = {}) const {
    return {at, at.Emit(op, {value}, std::move(attributes))};
  }
  Term With(Op op, const Term& y) const { return {at, at.Emit(op, {value, y.value})}; }
  Term Like(double constant) const { return {at, at.Scalar(constant, value->result)}; }
  Term operator+(const Term& y) const { return With(kAdd, y); }
  Term operator-(const Term& y) const { return With(kSub, y); }
  Term operator*(const Term& y) const { return With(kMul, y); }
  Term operator/(const Term& y) const { return With(kDiv, y); }
  Term operator*(double constant) const { return *this * Like(constant); }
  Term operator-() const { return Apply(kNeg); }
  Term Shape() const { return Apply(kShape); }
  // Ones, Zeros, Iota or Count of this one's shape.
  Term Filled(Op op, const Type& type, Attributes attributes = {}) const {
    return {at, at.Emit(op, {Shape().value}, std::move(attributes), type)};
  }
  Term Where(const Term& condition) const {
    return {at, at.Emit(kMux, {condition.value, value, Like(0).value})};
  }
};

// One step back: of z = Op(x, ...), by the operand x.
struct Step {
  const BackwardSite& at;
  const Term z, dz;
  const size_t index;

  Term operand(size_t i) const { return {at, z.value->operands[i]}; }
  Term x() const { return operand(index); }
  Term other() const { return operand(1 - index); }
  const Attributes& attributes() const { return z.value->attributes; }
  const Attribute& axis() const { return attributes()[0]; }

  Term Unbroadcast(const Term& dx) const { return x().Shape().With(kSumTo, dx); }
  // Of a reduction's result, with the axis back in its place.
  Term Kept(const Term& reduced) const {
    const int64_t* along = std::get_if<int64_t>(&axis());
    return along ? reduced.Apply(kExpandDims, {Dims{*along}}) : reduced;
  }
  Term Spread(const Term& reduced) const { return x().Shape().With(kBroadcast, Kept(reduced)); }
  // 1, 2, 3 and so on along the axis.
  Term Ranks() const {
    return x().Filled(kOnes, LogicalType(DType::kUint64)).Apply(kCumSum, {axis()});
  }
};

Term Passed(const Step& s) { return s.dz; }
Term Converted(const Step& s) {
  return {s.at, s.at.Emit(kCast, {s.dz.value}, {}, s.x().value->result)};
}
Term Added(const Step& s) { return s.Unbroadcast(s.dz); }
Term Subtracted(const Step& s) { return s.index == 0 ? Added(s) : -Added(s); }
Term Negated(const Step& s) { return -s.dz; }
Term Multiplied(const Step& s) { return s.Unbroadcast(s.dz * s.other()); }
Term Divided(const Step& s) {
  const Term quotient = s.dz / s.operand(1);
  return s.Unbroadcast(s.index == 0 ? quotient : -(quotient * s.z));
}
Term OfProduct(const Step& s) {
  return {s.at, s.at.Emit(kAdjoint, {s.x().Shape().value, s.other().value, s.dz.value},
                          {static_cast<int64_t>(s.index)})};
}
Term OfInverse(const Step& s) {
  const Term transposed = s.z.Apply(kTranspose);
  return -transposed.With(kDot, s.dz).With(kDot, transposed);
}
Term OfSum(const Step& s) { return s.Spread(s.dz); }
Term OfMean(const Step& s) {
  return s.Spread(s.dz / s.x().Filled(kCount, s.z.value->result, {s.axis()}));
}
Term OfCumSum(const Step& s) {
  return s.Kept(s.dz.Apply(kSum, {s.axis()})) - s.dz.Apply(kCumSum, {s.axis()}) + s.dz;
}
Term OfSumTo(const Step& s) { return s.x().Shape().With(kBroadcast, s.dz); }
Term Reshaped(const Step& s) { return s.dz.With(kReshape, s.x().Shape()); }
Term Transposed(const Step& s) { return s.dz.Apply(kTranspose); }

// The same operation on the elements' numbers shows where each went.
Term Rearranged(const Step& s) {
  const Type numbers = LogicalType(DType::kUint64);
  std::vector<Expression> operands = s.z.value->operands;
  for (size_t i = 0; i < operands.size(); ++i) {
    if (IsLoop(operands[i]->op)) continue;
    operands[i] =
        (i == s.index ? s.x().Filled(kIota, numbers, {1}) : s.operand(i).Filled(kZeros, numbers))
            .value;
  }
  const Expression moved = s.at.Emit(s.z.value->op, operands, s.attributes());
  return {s.at, s.at.Emit(kScatter, {s.x().Shape().value, moved, s.dz.value})};
}

Term Unsorted(const Step& s) {
  const Expression from = s.at.Emit(kSortBy, {s.operand(0).value, s.Ranks().value}, s.attributes());
  return {s.at, s.at.Emit(kSortBy, {from, s.dz.value}, {s.axis()})};
}

// The sign test is the one that the forward pass has already made.
Term IsNegative(const Step& s) { return s.x().With(kLess, s.x().Like(0)); }
Term OfRelu(const Step& s) { return s.dz.Where(IsNegative(s).Apply(kNeg)); }
Term OfAbs(const Step& s) {
  const Term negative = s.dz.Where(IsNegative(s));
  return s.dz - negative - negative;
}
Term OfMux(const Step& s) {
  const Term first = s.dz.Where(s.operand(0));
  return s.Unbroadcast(s.index == 1 ? first : s.dz - first);
}
Term OfMaximum(const Step& s) {
  Expression wins = s.x().With(kEqual, s.z).value;
  for (size_t i = 0; i < s.index; ++i) {
    wins = s.at.Emit(kAnd, {wins, s.operand(i).With(kEqual, s.z).Apply(kNeg).value});
  }
  return s.Unbroadcast(s.dz.Where({s.at, wins}));
}
Term OfMax(const Step& s) {
  const Term first = s.Kept(s.x().Apply(kArgmax, {s.axis(), -1}));
  return s.Kept(s.dz).Where(s.Ranks().With(kEqual, first + first.Like(1)));
}

Term OfExp(const Step& s) { return s.dz * s.z; }
Term OfPow2(const Step& s) { return s.dz * s.z * std::numbers::ln2; }
Term OfLog(const Step& s) { return s.dz / s.x(); }
Term OfLog2(const Step& s) { return s.dz / s.x() * std::numbers::log2e; }
Term OfSqrt(const Step& s) { return s.dz / (s.z + s.z); }
Term OfRsqrt(const Step& s) { return s.dz * s.z * s.z * s.z * -0.5; }
Term OfReciprocal(const Step& s) { return -(s.dz * s.z * s.z); }
Term OfSigmoid(const Step& s) { return s.dz * (s.z - s.z * s.z); }
Term OfTanh(const Step& s) { return s.dz * (s.z.Like(1) - s.z * s.z); }
Term OfErf(const Step& s) {
  return s.dz * ((-(s.x() * s.x())).Apply(kExp) * (2 * std::numbers::inv_sqrtpi));
}
Term OfGelu(const Step& s) {
  const Term u = s.x() * (1 / std::numbers::sqrt2);
  const Term density = u * (-(u * u)).Apply(kExp) * std::numbers::inv_sqrtpi;
  return s.dz * ((u.Apply(kErf) + u.Like(1)) * 0.5 + density);
}
Term OfSoftmax(const Step& s) {
  const Term weighted = s.dz * s.z;
  return weighted - s.z * s.Kept(weighted.Apply(kSum, {s.axis()}));
}

template <Term (*kRule)(const Step&)>
Derivative By(std::string_view formula) {
  return {Derivative::Kind::kRule, formula,
          [](const BackwardSite& at, const Expression& z, const Expression& dz, size_t operand) {
            return kRule({at, {at, z}, {at, dz}, operand}).value;
          }};
}

}  // namespace

Expression BackwardSite::Emit(Op op, std::vector<Expression> operands, Attributes attributes,
                              const std::optional<Type>& result) const {
  return OrRefuse(Expression::Create({.op = op,
                                      .operands = std::move(operands),
                                      .attributes = std::move(attributes),
                                      .site = site,
                                      .label = "grad_" + SnakeCase(Name(op)),
                                      .source = source},
                                     result));
}

Expression BackwardSite::Scalar(double value, const Type& type) const {
  const Expression shape =
      Emit(kConstant, {}, {Literal{Tensor::OfShape({})}}, LogicalType(DType::kShape));
  const Literal literal{Tensor::Of({DType::kFloat64, Dims()}, std::array{value}),
                        Literal::Kind::kScalar};
  return Emit(kFill, {shape}, {literal}, type);
}

Derivative DerivativeOf(Op op) {
  // clang-format off
  switch (op) {
    case kIdentity: case kShare: case kReveal: case kMirror: case kDemirror: case kOutput:
    case kAddNoise: case kCheck: return By<Passed>("1");
    case kCarry: return By<Passed>("1 within an iteration");
    case kCast: case kFixedpointEncode: case kFixedpointDecode:
      return By<Converted>("1 between real types");
    case kAdd: case kAddN: return By<Added>("1");
    case kSub: return By<Subtracted>("1 and -1");
    case kNeg: return By<Negated>("-1");
    case kMul: return By<Multiplied>("y and x");
    case kDiv: return By<Divided>("1 / y and -z / y");
    case kDot: case kMatMul: return By<OfProduct>("`Adjoint`");
    case kInverse: return By<OfInverse>("-z' dz z'");
    case kSum: return By<OfSum>("1");
    case kMean: return By<OfMean>("1 / count");
    case kCumSum: return By<OfCumSum>("the running sum from the end");
    case kSumTo: return By<OfSumTo>("`Broadcast`");
    case kBroadcast: return By<Added>("`SumTo`");
    case kReshape: case kRegroup: case kExpandDims: case kSqueeze: case kAtLeast2D:
      return By<Reshaped>("`Reshape`");
    case kTranspose: return By<Transposed>("`Transpose`");
    case kPermute: case kTake: case kPad: case kIndexAxis: case kSlice: case kDiag: case kConcat:
    case kSliceAt: return By<Rearranged>("`Scatter`");
    case kSort: case kSortBy: return By<Unsorted>("back to the order of x");
    case kRelu: return By<OfRelu>("0 below 0, otherwise 1");
    case kAbs: return By<OfAbs>("-1 below 0, otherwise 1");
    case kMux: return By<OfMux>("1 for the chosen branch");
    case kMaximum: return By<OfMaximum>("1 for the first largest");
    case kMax: return By<OfMax>("1 for the first largest");
    case kExp: return By<OfExp>("z");
    case kPow2: return By<OfPow2>("z ln 2");
    case kLog: return By<OfLog>("1 / x");
    case kLog2: return By<OfLog2>("1 / (x ln 2)");
    case kSqrt: return By<OfSqrt>("1 / 2z");
    case kRsqrt: return By<OfRsqrt>("-z^3 / 2");
    case kReciprocal: return By<OfReciprocal>("-z^2");
    case kSigmoid: return By<OfSigmoid>("z - z^2");
    case kTanh: return By<OfTanh>("1 - z^2");
    case kErf: return By<OfErf>("2 e^(-x^2) / sqrt(pi)");
    case kGelu: return By<OfGelu>("Φ(x) + x φ(x)");
    case kSoftmax: return By<OfSoftmax>("z (dz - sum(z dz))");
    case kShape: case kLess: case kGreater: case kEqual: case kEqualZero: case kMsb: case kSign:
    case kFloor: case kArgmax: case kArgsort: return {Derivative::Kind::kZero, "0"};
    default: return {};
  }
  // clang-format on
}

}  // namespace moose
