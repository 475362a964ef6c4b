#include <numbers>

#include "models/operators/call.h"

namespace moose::models {
namespace {

constexpr int kLargestExponentBySquaring = 64;

Operator Unary(std::string_view name, Op op) {
  return {name, 1, "", [op](const Call& call) { return Apply(op, call[0]); }};
}

Operator Binary(std::string_view name, Op op, bool negated = false) {
  return {name, 2, "", [=](const Call& call) {
            const Value result = Apply(op, call[0], call[1]);
            return negated ? !result : result;
          }};
}

Value Combined(const Call& call, Value (*combine)(const Value&, const Value&)) {
  Value result = call[0];
  for (size_t i = 1; i < call.inputs.size(); ++i) result = combine(result, call[i]);
  return result;
}

// Attention masks hold -infinity. Before a softmax, any very negative number has that effect.
Value AsMask(const Call& call, const Value& x) {
  if (!call.feeds_only_softmax || !x.known || !x.is_real()) return x;
  const double limit = call.emitter.limit();
  return Mapped(x, [&](double a) { return a <= -limit ? -limit / 16 : a; });
}

Value NegativePart(const Value& x) { return x - Relu(x); }

Value ToPower(const Value& x, int exponent) {
  if (exponent == 1) return x;
  const Value root = ToPower(x, exponent / 2);
  return exponent % 2 == 0 ? root * root : root * root * x;
}

// A constant exponent is part of the architecture.
Value Pow(const Call& call) {
  const Value &x = call[0], &y = call[1];
  if (!y.known || y.known->size() != 1) {
    return Apply(Op::kExp, Converted(y, x.element) * Apply(Op::kLog, x));
  }
  const double exponent = y.known->front(), size = std::abs(exponent);
  const Value base = Expanded(x, Broadcast(x.dims, y.dims));
  if (exponent == 0) return Expanded(Scalar(x, 1), base.dims);
  if (size == 0.5) return Apply(exponent > 0 ? Op::kSqrt : Op::kRsqrt, base);
  if (size != std::floor(size) || size > kLargestExponentBySquaring) {
    return Apply(Op::kExp, Apply(Op::kLog, base) * exponent);
  }
  return ToPower(exponent > 0 ? base : Apply(Op::kReciprocal, base), static_cast<int>(size));
}

Value Mod(const Call& call) {
  if (!call[0].known || !call[1].known || call[0].is_real()) Reject("it is only for shapes");
  const Value rest = call[0] - call[0] / call[1] * call[1];
  return Where(Apply(Op::kLess, rest * call[1], Scalar(rest, 0)), rest + call[1], rest);
}

Value Clip(const Call& call) {
  const double most = call.emitter.largest();
  const auto edge = [&](std::string_view attribute, size_t input) -> std::optional<Value> {
    if (!call.Has(attribute) && !call.Has(input)) return std::nullopt;
    const Value value = call.Has(input) ? call[input] : Reshaped(call.Reals(attribute), {});
    return value.known ? Mapped(value, [&](double a) { return std::clamp(a, -most, most); })
                       : value;
  };
  Value x = call[0];
  if (const auto low = edge("min", 1)) x = Maximum(x, *low);
  if (const auto high = edge("max", 2)) x = Minimum(x, *high);
  return x;
}

Value HardSigmoid(const Value& x, double alpha, double beta) {
  const Value line = x * alpha + beta;
  return Relu(line) - Relu(line + -1);
}

Value Elu(const Value& x, double alpha) {
  return Relu(x) + (Apply(Op::kExp, NegativePart(x)) + -1) * alpha;
}

Value Gelu(const Call& call) {
  const Value& x = call[0];
  if (call.Text("approximate", "none") == "none") return Apply(Op::kGelu, x);
  const double scale = std::sqrt(2 / std::numbers::pi);
  const Value inner = x * (x * x * (0.044715 * scale) + scale);
  return x * 0.5 * (Apply(Op::kTanh, inner) + 1);
}

Value Softplus(const Value& x) {
  return Relu(x) + Apply(Op::kLog, Apply(Op::kExp, -Apply(Op::kAbs, x)) + 1);
}

Value Sigmoid(const Call& call) {
  call.emitter.NoteScores(call[0]);
  return Apply(Op::kSigmoid, call[0]);
}

Value Sign(const Value& x) {
  const auto is = [&](Op op) { return Converted(Apply(op, x, Scalar(x, 0)), x.element); };
  return is(Op::kGreater) - is(Op::kLess);
}

Value IsNaN(const Value& x) {
  if (x.known) return Mapped(x, [](double a) { return std::isnan(a); }).As(Element::kBool);
  if (x.may_be_missing) return IsMissing(x);
  return Expanded(x.emitter->Public({}, {0}, Element::kBool), x.dims);
}

}  // namespace

Operators ElementwiseOperators() {
  using C = const Call&;
  // These two attributes concern only 8-bit floats, which are refused.
  constexpr const char *kCastLike = "saturate round_mode", *kCast = "to saturate round_mode";
  return {
      Unary("Abs", Op::kAbs),
      Unary("Erf", Op::kErf),
      Unary("Exp", Op::kExp),
      Unary("Floor", Op::kFloor),
      Unary("Log", Op::kLog),
      Unary("Neg", Op::kNeg),
      Unary("Not", Op::kNeg),
      Unary("Reciprocal", Op::kReciprocal),
      Unary("Relu", Op::kRelu),
      Unary("Sqrt", Op::kSqrt),
      Unary("Tanh", Op::kTanh),
      Binary("Sub", Op::kSub),
      Binary("Mul", Op::kMul),
      Binary("Div", Op::kDiv),
      Binary("And", Op::kAnd),
      Binary("Or", Op::kOr),
      Binary("Xor", Op::kXor),
      Binary("Equal", Op::kEqual),
      Binary("Less", Op::kLess),
      Binary("Greater", Op::kGreater),
      Binary("LessOrEqual", Op::kGreater, true),
      Binary("GreaterOrEqual", Op::kLess, true),
      {"Add", 2, "", [](C c) { return AsMask(c, c[0]) + AsMask(c, c[1]); }},
      {"Where", 3, "", [](C c) { return Where(c[0], AsMask(c, c[1]), AsMask(c, c[2])); }},
      {"Sum", kManyInputs, "", [](C c) { return Combined(c, operator+); }},
      {"Mean", kManyInputs, "",
       [](C c) {
         return Combined(c, operator+) / Scalar(c[0], static_cast<double>(c.inputs.size()));
       }},
      {"Max", kManyInputs, "", [](C c) { return Combined(c, Maximum); }},
      {"Min", kManyInputs, "", [](C c) { return Combined(c, Minimum); }},
      {"Ceil", 1, "", [](C c) { return -Apply(Op::kFloor, -c[0]); }},
      {"Sign", 1, "", [](C c) { return Sign(c[0]); }},
      {"Pow", 2, "", Pow},
      {"Mod", 2, "fmod=0", Mod},
      {"Clip", 3, "min max", Clip},
      {"Sigmoid", 1, "", Sigmoid},
      {"Gelu", 1, "approximate=none|tanh", Gelu},
      {"Softplus", 1, "", [](C c) { return Softplus(c[0]); }},
      {"Mish", 1, "", [](C c) { return c[0] * Apply(Op::kTanh, Softplus(c[0])); }},
      {"LeakyRelu", 1, "alpha",
       [](C c) { return Relu(c[0]) + NegativePart(c[0]) * c.Real("alpha", 0.01F); }},
      {"PRelu", 2, "", [](C c) { return Relu(c[0]) + NegativePart(c[0]) * c[1]; }},
      {"Elu", 1, "alpha", [](C c) { return Elu(c[0], c.Real("alpha", 1)); }},
      {"Selu", 1, "alpha gamma",
       [](C c) { return Elu(c[0], c.Real("alpha", 1.6732632F)) * c.Real("gamma", 1.050701F); }},
      {"HardSigmoid", 1, "alpha beta",
       [](C c) { return HardSigmoid(c[0], c.Real("alpha", 0.2F), c.Real("beta", 0.5)); }},
      {"HardSwish", 1, "", [](C c) { return c[0] * HardSigmoid(c[0], 1.0 / 6, 0.5); }},
      {"IsNaN", 1, "", [](C c) { return IsNaN(c[0]); }, Accepts::kMissing},
      {"Cast", 1, kCast, [](C c) { return Converted(c[0], ElementOf(c.Int("to"))); },
       Accepts::kAnything},
      {"CastLike", 2, kCastLike, [](C c) { return Converted(c[0], c[1].element); }},
  };
}

}  // namespace moose::models
