// Elementwise arithmetic, logic and order.
#include <cmath>

#include "kernels/map.h"

namespace moose {
namespace {

// Small unsigned integers would be promoted to int, whose overflow is undefined.
template <typename T>
using Wrapping = std::conditional_t<std::is_integral_v<T> && sizeof(T) < 4, uint32_t, T>;

template <typename T>
Resolution Basic(Op op, Cpu cpu) {
  using W = Wrapping<T>;
  switch (op) {
    case Op::kAdd: return Map<T, T, T>(cpu, [](W x, W y) { return x + y; });
    case Op::kSub: return Map<T, T, T>(cpu, [](W x, W y) { return x - y; });
    case Op::kMul: return Map<T, T, T>(cpu, [](W x, W y) { return x * y; });
    default: return Map<T, T>(cpu, [](W x) { return -x; });
  }
}

uint64_t HighProduct(uint64_t x, uint64_t y) {
  constexpr uint64_t kHalf = 0xffffffff;
  const uint64_t x0 = x & kHalf, x1 = x >> 32, y0 = y & kHalf, y1 = y >> 32;
  const uint64_t middle = x1 * y0 + (x0 * y0 >> 32);
  return x1 * y1 + (middle >> 32) + (((middle & kHalf) + x0 * y1) >> 32);
}

Resolution BasicWide(Op op, Cpu cpu) {
  // Without AVX-512's 64-bit multiply and unsigned compare, scalar carries are faster.
  if (cpu != Cpu::kAvx512) return Basic<uint128>(op, cpu);
  switch (op) {
    case Op::kAdd:
      return Map<Wide, Wide, Wide>(cpu, [](Wide x, Wide y) {
        return Wide{x.low + y.low, x.high + y.high + (x.low > ~y.low)};
      });
    case Op::kSub:
      return Map<Wide, Wide, Wide>(cpu, [](Wide x, Wide y) {
        return Wide{x.low - y.low, x.high - y.high - (x.low < y.low)};
      });
    case Op::kMul:
      return Map<Wide, Wide, Wide>(cpu, [](Wide x, Wide y) {
        return Wide{x.low * y.low, x.low * y.high + x.high * y.low + HighProduct(x.low, y.low)};
      });
    default:
      return Map<Wide, Wide>(cpu, [](Wide x) { return Wide{-x.low, -x.high - (x.low != 0)}; });
  }
}

template <typename T>
Kernel BitwiseOn(Op op, Cpu cpu) {
  if (op == Op::kAnd) return Map<T, T, T>(cpu, [](T x, T y) { return x & y; });
  if (op == Op::kOr) return Map<T, T, T>(cpu, [](T x, T y) { return x | y; });
  return Map<T, T, T>(cpu, [](T x, T y) { return x ^ y; });
}

Kernel Bitwise(Op op, const TensorType& type, Cpu cpu) {
  if (type.dtype == DType::kBit) return BitwiseOn<uint8_t>(op, cpu);
  Kernel kernel = BitwiseOn<uint64_t>(op, cpu);
  kernel.run = [on_words = std::move(kernel.run),
                type = TensorType{type.dtype, {}, type.bits}](KernelArguments arguments) {
    arguments.count = static_cast<int64_t>(type.ByteSize(arguments.count) / 8);
    return on_words(arguments);
  };
  return kernel;
}

Resolution Basic(const KernelCall& call) {
  const DType dtype = call.result().dtype;
  const Op op = call.op();
  if (dtype == DType::kBit) {
    if (op == Op::kNeg) return Map<uint8_t, uint8_t>(call.cpu(), [](uint8_t x) { return x ^ 1; });
    return BitwiseOn<uint8_t>(op == Op::kMul ? Op::kAnd : Op::kXor, call.cpu());
  }
  if (dtype == DType::kRing128) return BasicWide(op, call.cpu());
  const auto basic = [&]<typename T>(T) { return Basic<T>(op, call.cpu()); };
  return kFloats.Has(dtype) ? VisitFloat(dtype, basic) : VisitUnsigned(dtype, basic);
}

template <typename T>
Kernel Divide(Cpu cpu) {
  if constexpr (std::is_floating_point_v<T>) {
    return Map<T, T, T>(cpu, [](T x, T y) { return x / y; });
  } else {
    // The lowest integer divided by -1 wraps, where the CPU would trap.
    const auto divide = [](T x, T y) {
      const bool negates = std::is_signed_v<T> && y == static_cast<T>(-1);
      return static_cast<T>(negates ? -static_cast<uint128>(x) : x / y);
    };
    return Requiring<T>(
        MapScalar<T, T, T>(divide), 1, [](T y) { return y != 0; },
        InvalidArgument("division by zero"));
  }
}

template <typename T>
Resolution Ordered(const KernelCall& call) {
  const Cpu cpu = call.cpu();
  switch (call.op()) {
    case Op::kLess: return Map<uint8_t, T, T>(cpu, [](T x, T y) { return x < y; });
    case Op::kGreater: return Map<uint8_t, T, T>(cpu, [](T x, T y) { return x > y; });
    case Op::kEqual: return MapScalar<uint8_t, T, T>([](T x, T y) { return x == y; });
    case Op::kSign: return MapScalar<T, T>([](T x) { return x < T{0} ? -1 : 1; });
    case Op::kRelu: return MapScalar<T, T>([](T x) { return x < T{0} ? T{0} : x; });
    case Op::kAbs:
      if constexpr (std::is_floating_point_v<T>) {
        return MapScalar<T, T>([](T x) { return std::abs(x); });
      } else {
        return MapScalar<T, T>(
            [](T x) { return x < T{0} ? static_cast<T>(-static_cast<uint128>(x)) : x; });
      }
    default:
      if (call.node().operands.size() != 2) return std::nullopt;
      // As in NumPy, NaN wins.
      return MapScalar<T, T, T>([](T x, T y) { return x < y || y != y ? y : x; });  // NOLINT
  }
}

template <typename T>
Kernel Mux(Cpu cpu) {
  return Map<T, uint8_t, T, T>(cpu, [](uint8_t s, T x, T y) { return y ^ ((x ^ y) & -T{s}); });
}

}  // namespace

Resolution ResolveArithmetic(const KernelCall& call) {
  const DType dtype = call.result().dtype;
  switch (call.op()) {
    case Op::kAdd:
    case Op::kSub:
    case Op::kMul:
    case Op::kNeg: return Basic(call);
    case Op::kAnd:
    case Op::kOr:
    case Op::kXor: return Bitwise(call.op(), call.result(), call.cpu());
    case Op::kDiv: return VisitElement(dtype, [&]<typename T>(T) { return Divide<T>(call.cpu()); });
    case Op::kMux: return VisitUnsigned(dtype, [&]<typename T>(T) { return Mux<T>(call.cpu()); });
    case Op::kLess:
    case Op::kGreater:
    case Op::kEqual:
    case Op::kSign:
    case Op::kRelu:
    case Op::kAbs:
    case Op::kMaximum:
      return VisitOrdered(call.operand(0).dtype, [&]<typename T>(T) { return Ordered<T>(call); });
    default: return std::nullopt;
  }
}

}  // namespace moose
