// Real functions of floats, in the clear.
#include <cmath>
#include <numbers>

#include "kernels/map.h"

namespace moose {
namespace {

using RealFunction = double(double);

RealFunction* FunctionOf(Op op) {
  switch (op) {
    case Op::kExp: return [](double x) { return std::exp(x); };
    case Op::kPow2: return [](double x) { return std::exp2(x); };
    case Op::kLog: return [](double x) { return std::log(x); };
    case Op::kLog2: return [](double x) { return std::log2(x); };
    case Op::kSqrt: return [](double x) { return std::sqrt(x); };
    case Op::kRsqrt: return [](double x) { return 1 / std::sqrt(x); };
    case Op::kReciprocal: return [](double x) { return 1 / x; };
    case Op::kSigmoid: return [](double x) { return 1 / (1 + std::exp(-x)); };
    case Op::kTanh: return [](double x) { return std::tanh(x); };
    case Op::kErf: return [](double x) { return std::erf(x); };
    case Op::kGelu: return [](double x) { return x * std::erfc(-x / std::numbers::sqrt2) / 2; };
    case Op::kFloor: return [](double x) { return std::floor(x); };
    default: return nullptr;
  }
}

}  // namespace

Resolution ResolveRealFunction(const KernelCall& call) {
  RealFunction* function = FunctionOf(call.op());
  if (function == nullptr || !kFloats.Has(call.result().dtype)) return std::nullopt;
  return VisitFloat(call.result().dtype, [&]<typename T>(T) { return MapScalar<T, T>(function); });
}

}  // namespace moose
