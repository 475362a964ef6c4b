#include "models/algebra.h"

namespace moose::models {
namespace {

// Nothing for an operator that is left to the program.
std::optional<double> Evaluate(Op op, double x, double y) {
  switch (op) {
    case Op::kAdd: return x + y;
    case Op::kSub: return x - y;
    case Op::kMul:
    case Op::kAnd: return x * y;
    case Op::kDiv: return x / y;
    case Op::kMaximum:
    case Op::kOr: return std::max(x, y);
    case Op::kXor: return x != y;
    case Op::kLess: return x < y;
    case Op::kGreater: return x > y;
    case Op::kEqual: return x == y;
    case Op::kNeg: return -x;
    case Op::kAbs: return std::abs(x);
    case Op::kRelu: return std::max(x, 0.0);
    case Op::kFloor: return std::floor(x);
    case Op::kSqrt: return std::sqrt(x);
    case Op::kRsqrt: return 1 / std::sqrt(x);
    case Op::kReciprocal: return 1 / x;
    case Op::kExp: return std::exp(x);
    case Op::kLog: return std::log(x);
    default: return std::nullopt;
  }
}

// Shape arithmetic must come out the same for every number of rows.
double EvaluateOnIntegers(Op op, double x, double y) {
  if (op == Op::kDiv && y == 0) Reject("an integer is divided by 0");
  const double z = *Evaluate(op, x, y);
  if (!CountsRows(x) && !CountsRows(y)) return std::trunc(z);
  const bool is_ratio = op == Op::kDiv && CountsRows(x) && CountsRows(y) && z == std::trunc(z);
  const bool is_linear = op == Op::kAdd || op == Op::kSub || op == Op::kMul || op == Op::kDiv;
  const bool is_multiple = is_linear && (z == 0 || CountsRows(z)) && std::abs(z) < 0x1p53;
  if (is_ratio || is_multiple || (op == Op::kEqual && (x == y || std::min(x, y) < 0))) return z;
  Reject("it computes with the number of rows");
}

Value Folded(std::span<const Value> operands, Element element, const Dims& dims,
             absl::FunctionRef<double(std::span<const double>)> function) {
  Emitter& emitter = *operands[0].emitter;
  std::vector<Value> whole;
  for (const Value& operand : operands) whole.push_back(Expanded(operand, dims));
  emitter.Spend(Volume(dims));
  std::vector<double> result(Volume(dims)), arguments(operands.size());
  for (size_t i = 0; i < result.size(); ++i) {
    for (size_t j = 0; j < whole.size(); ++j) arguments[j] = (*whole[j].known)[i];
    result[i] = function(arguments);
  }
  Value folded = emitter.Weights(dims, std::move(result), element);
  folded.is_public = std::ranges::all_of(operands, &Value::is_public);
  return folded;
}

void CheckSameKind(const Value& x, const Value& y) {
  if (x.is_real() ? !y.is_real() : x.element != y.element) {
    Reject("the operands have different element types");
  }
}

void CheckNumbers(const Value& x) {
  if (x.element == Element::kBool) Reject("it takes numbers, not booleans");
}

bool IsLogical(Op op) { return op == Op::kAnd || op == Op::kOr || op == Op::kXor; }

}  // namespace

Value Scalar(const Value& like, double value) {
  return like.emitter->Public({}, {value}, like.element);
}

Value Mapped(const Value& known, absl::FunctionRef<double(double)> function) {
  return Folded({{known}}, known.element, known.dims,
                [&](std::span<const double> x) { return function(x[0]); });
}

Value Apply(Op op, const Value& x) {
  if (op != Op::kNeg) CheckNumbers(x);
  if (IsRealFunction(op) && !x.is_real()) Reject("{} takes floats", Name(op));
  if (!x.known || !Evaluate(op, 1, 1)) return x.emitter->Emit(op, {{x}}, {}, x.element, x.dims);
  return Mapped(x, [&](double a) {
    if (x.element == Element::kBool) return 1 - a;
    return x.is_real() ? *Evaluate(op, a, 1) : EvaluateOnIntegers(op, a, 1);
  });
}

Value Apply(Op op, const Value& x, const Value& y) {
  CheckSameKind(x, y);
  if (IsLogical(op) && x.element != Element::kBool) Reject("{} takes booleans", Name(op));
  if (!IsLogical(op) && op != Op::kEqual) CheckNumbers(x);
  const bool is_test = op == Op::kLess || op == Op::kGreater || op == Op::kEqual;
  const Element element = is_test ? Element::kBool : (x.known ? y : x).element;
  const Dims dims = Broadcast(x.dims, y.dims);
  if (x.known && y.known) {
    return Folded({{x, y}}, element, dims, [&](std::span<const double> a) {
      return x.is_real() ? *Evaluate(op, a[0], a[1]) : EvaluateOnIntegers(op, a[0], a[1]);
    });
  }
  if (op == Op::kDiv && !x.is_real()) Reject("secret integers cannot be divided");
  // The owner of a secret divisor can spare the parties a division.
  if (op == Op::kDiv && y.known && !y.is_public && x.emitter->has_secret_weights()) {
    return x * Apply(Op::kReciprocal, y);
  }
  return x.emitter->Emit(op, {{x, y}}, {}, element, dims);
}

Value Where(const Value& condition, const Value& x, const Value& y) {
  if (condition.element != Element::kBool) Reject("the condition must be boolean");
  CheckSameKind(x, y);
  const Dims dims = Broadcast(condition.dims, Broadcast(x.dims, y.dims));
  const Element element = (x.known ? y : x).element;
  const Value operands[] = {condition, x, y};
  if (!condition.known || !x.known || !y.known) {
    return x.emitter->Emit(Op::kMux, operands, {}, element, dims);
  }
  return Folded(operands, element, dims,
                [](std::span<const double> a) { return a[0] != 0 ? a[1] : a[2]; });
}

Value Converted(const Value& x, Element element) {
  if (x.element == element) return x;
  if (x.element == Element::kText || element == Element::kText) Reject("text cannot be converted");
  if (x.known) {
    const auto convert = [&](double a) -> double {
      if (!x.is_real() && CountsRows(a)) Reject("it computes with the number of rows");
      if (element == Element::kBool) return a != 0;
      if (element == Element::kInteger) return std::trunc(a);
      return element == Element::kFloat32 ? static_cast<float>(a) : a;
    };
    return Mapped(x, convert).As(element);
  }
  if (x.may_be_missing && (element == Element::kBool || element == Element::kInteger)) {
    Reject("a missing value can only be converted to a float");
  }
  if (x.element == Element::kBool || element == Element::kBool) {
    return x.emitter->Emit(Op::kCast, {{x}}, {}, element, x.dims);
  }
  if (element != Element::kInteger) return x.As(element);
  const Value whole = Apply(Op::kFloor, Apply(Op::kAbs, x));
  return Where(Apply(Op::kLess, x, Scalar(x, 0)), -whole, whole).As(element);
}

Value Reduced(Op op, const Value& x, int axis) {
  CheckNumbers(x);
  if (op == Op::kMean && !x.is_real()) Reject("secret integers cannot be divided");
  axis = x.Axis(axis);
  Dims kept = x.dims, dropped = x.dims;
  kept[axis] = 1;
  dropped.erase(dropped.begin() + axis);
  return Reshaped(x.emitter->Emit(op, {{x}}, {axis}, x.element, dropped), kept);
}

Value Softmax(const Value& x, int axis) {
  if (!x.is_real()) Reject("Softmax takes floats");
  axis = x.Axis(axis);
  return x.emitter->Emit(Op::kSoftmax, {{x}}, {axis, x.FixedExtent(axis)}, x.element, x.dims);
}

Value MatMul(const Value& x, const Value& y) {
  CheckNumbers(x);
  CheckSameKind(x, y);
  const int inner = std::max(y.rank() - 2, 0);
  if (x.rank() == 0 || y.rank() == 0 || x.dims.back() != y.dims[inner]) {
    Reject("cannot multiply shapes {} and {}", Describe(x.dims), Describe(y.dims));
  }
  Dims dims = Broadcast({x.dims.begin(), x.dims.end() - std::min(x.rank(), 2)},
                        {y.dims.begin(), y.dims.begin() + inner});
  if (x.rank() > 1) dims.push_back(x.dims[x.rank() - 2]);
  if (y.rank() > 1) dims.push_back(y.dims.back());
  const Op op = x.rank() <= 2 && y.rank() <= 2 ? Op::kDot : Op::kMatMul;
  return x.emitter->Emit(op, {{x, y}}, {}, (x.known ? y : x).element, dims);
}

}  // namespace moose::models
