// Casts, shifts, bit fields, and fixed-point encoding.
#include <cmath>
#include <limits>

#include "kernels/map.h"

namespace moose {
namespace {

// Vector units shift by under 64 bits at a time, so each case has its own loop.
Kernel ShiftWide(Op op, int amount, Cpu cpu) {
  const int by = amount % 64, back = 63 - by;
  if (op == Op::kShl) {
    if (amount >= 64) return Map<Wide, Wide>(cpu, [=](Wide x) { return Wide{0, x.low << by}; });
    return Map<Wide, Wide>(
        cpu, [=](Wide x) { return Wide{x.low << by, x.high << by | x.low >> 1 >> back}; });
  }
  const auto sar = [](uint64_t x, int n) -> uint64_t { return static_cast<int64_t>(x) >> n; };
  if (amount >= 64) {
    return Map<Wide, Wide>(cpu, [=](Wide x) { return Wide{sar(x.high, by), sar(x.high, 63)}; });
  }
  return Map<Wide, Wide>(
      cpu, [=](Wide x) { return Wide{x.low >> by | x.high << 1 << back, sar(x.high, by)}; });
}

Kernel Shift(Op op, DType ring, int amount, Cpu cpu) {
  if (ring == DType::kRing128) return ShiftWide(op, amount, cpu);
  if (op == Op::kShl) return Map<uint64_t, uint64_t>(cpu, [=](uint64_t x) { return x << amount; });
  return Map<int64_t, int64_t>(cpu, [=](int64_t x) { return x >> amount; });
}

template <typename Out>
Kernel ExtractAs(DType ring, int first, int width, Cpu cpu) {
  const auto low_mask = static_cast<uint64_t>(LowMask<uint128>(width));
  const auto high_mask = static_cast<uint64_t>(LowMask<uint128>(width) >> 64);
  const auto field = [=](uint64_t low, uint64_t high) {
    if constexpr (std::is_same_v<Out, Wide>) {
      return Wide{low & low_mask, high & high_mask};
    } else {
      return static_cast<Out>(low & low_mask);
    }
  };
  const int by = first % 64, back = 63 - by;
  if (ring == DType::kRing64) {
    return Map<Out, uint64_t>(cpu, [=](uint64_t x) { return field(x >> by, 0); });
  }
  if (first >= 64) return Map<Out, Wide>(cpu, [=](Wide x) { return field(x.high >> by, 0); });
  return Map<Out, Wide>(
      cpu, [=](Wide x) { return field(x.low >> by | x.high << 1 << back, x.high >> by); });
}

Kernel Extract(const KernelCall& call, int64_t first, int64_t width) {
  const auto extract = call.result().dtype == DType::kBit      ? ExtractAs<uint8_t>
                       : call.result().dtype == DType::kRing64 ? ExtractAs<uint64_t>
                                                               : ExtractAs<Wide>;
  return extract(call.operand(0).dtype, static_cast<int>(first), static_cast<int>(width),
                 call.cpu());
}

// Integers wrap, but a float must fit the integer that it is cut to.
template <typename To, typename From>
Kernel Convert(DType to) {
  Kernel kernel = MapScalar<To, From>([](From x) { return static_cast<To>(x); });
  if constexpr (std::is_floating_point_v<From> && !std::is_floating_point_v<To>) {
    const double end = std::ldexp(1.0, std::numeric_limits<To>::digits);
    const double lowest = std::is_signed_v<To> ? -end : 0;
    return Requiring<From>(
        std::move(kernel), 0, [=](From x) { return std::trunc(x) >= lowest && x < end; },
        InvalidArgument("a value is not a number, or is out of the range of {}", Name(to)));
  }
  return kernel;
}

Kernel Cast(const KernelCall& call) {
  const DType from = call.operand(0).dtype, to = call.result().dtype;
  if (kRings.Has(from) && kRings.Has(to)) {
    return Extract(call, 0, std::min(WordBits(from), WordBits(to)));
  }
  if (from == DType::kBit && to == DType::kRing64) {
    return Map<uint64_t, uint8_t>(call.cpu(), [](uint8_t x) { return x; });
  }
  if (from == DType::kRing64 && to == DType::kUint32) {
    return Map<uint32_t, uint64_t>(call.cpu(), [](uint64_t x) { return x; });
  }
  if (from == DType::kUint32 && to == DType::kRing64) {
    return Map<uint64_t, uint32_t>(call.cpu(), [](uint32_t x) { return x; });
  }
  return VisitElement(from, [&]<typename From>(From) {
    if (to == DType::kBit) return MapScalar<uint8_t, From>([](From x) { return x != 0; });
    return VisitElement(to, [&]<typename To>(To) { return Convert<To, From>(to); });
  });
}

double Scale(const Node& node) {
  return std::pow(static_cast<double>(node.Int("scaling_base")),
                  static_cast<double>(node.Int("scaling_exp")));
}

template <typename Float>
Kernel Encode(const KernelCall& call) {
  const double scale = Scale(call.node());
  const int64_t* stated_bits = call.node().GetIf<int64_t>("signed_bits");
  const int bits = stated_bits ? static_cast<int>(*stated_bits) : WordBits(call.result().dtype);
  // Moose scales in the float's own type, which matters unless the scale is a power of two.
  const auto scaled = [scale = static_cast<Float>(scale)](Float x) { return x * scale; };
  Kernel kernel;
  if (call.result().dtype == DType::kRing64) {
    kernel =
        Map<int64_t, Float>(call.cpu(), [=](Float x) { return static_cast<int64_t>(scaled(x)); });
  } else if (bits <= 64) {
    kernel = Map<Wide, Float>(call.cpu(), [=](Float x) {
      const auto value = static_cast<int64_t>(scaled(x));
      return Wide{static_cast<uint64_t>(value), static_cast<uint64_t>(value >> 63)};
    });
  } else {
    kernel = MapScalar<int128, Float>([=](Float x) { return static_cast<int128>(scaled(x)); });
  }
  const auto end = static_cast<Float>(std::ldexp(1.0, bits - 1));
  return Requiring<Float>(
      std::move(kernel), 0, [=](Float x) { return (scaled(x) >= -end) & (scaled(x) < end); },
      InvalidArgument("a value is not a number, is infinite, or is outside the range [-{0}, {0}) "
                      "of the fixed-point type",
                      end / scale));
}

template <typename Float>
Kernel Decode(const KernelCall& call) {
  const double scale = Scale(call.node());
  if (call.operand(0).dtype == DType::kRing64) {
    return Map<Float, int64_t>(call.cpu(),
                               [=](int64_t x) { return static_cast<double>(x) / scale; });
  }
  // The low half is read as signed, so that a small negative number does not cancel.
  return Map<Float, Wide>(call.cpu(), [=](Wide x) {
    const double high = static_cast<double>(static_cast<int64_t>(x.high)) +
                        static_cast<double>(static_cast<int64_t>(x.low >> 63));
    return (high * 0x1p64 + static_cast<double>(static_cast<int64_t>(x.low))) / scale;
  });
}

}  // namespace

Resolution ResolveConversion(const KernelCall& call) {
  const Node& node = call.node();
  const DType to = call.result().dtype;
  switch (call.op()) {
    case Op::kShl:
    case Op::kSar: return Shift(call.op(), to, static_cast<int>(node.Int("amount")), call.cpu());
    case Op::kShr: return Extract(call, node.Int("amount"), WordBits(to) - node.Int("amount"));
    case Op::kExtract: return Extract(call, node.Int("first"), node.Int("width"));
    case Op::kCast: return Cast(call);
    case Op::kAsFixed: return Kernel{Kernel::Kind::kAlias, "alias"};
    case Op::kRingFixedpointEncode:
      return VisitFloat(call.operand(0).dtype, [&]<typename T>(T) { return Encode<T>(call); });
    case Op::kRingFixedpointDecode:
      return VisitFloat(to, [&]<typename T>(T) { return Decode<T>(call); });
    default: return std::nullopt;
  }
}

}  // namespace moose
