// Writing a kernel once for every vector width.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "kernels/cpu.h"

// Vectors pass by value only between functions of the same target, so their ABI is of no concern.
// A function with a target of its own takes and gives them by reference.
#pragma GCC diagnostic ignored "-Wpsabi"

namespace moose {

template <int kLanes>
struct WordVector {
  typedef uint64_t Type __attribute__((vector_size(8 * kLanes)));
};

// A vector of 64-bit words.
template <int kLanes>
using Words = typename WordVector<kLanes>::Type;

template <typename V>
inline constexpr int kWordsIn = sizeof(V) / 8;

// The words in one register.
constexpr int Lanes(Cpu cpu) { return 2 << static_cast<int>(cpu); }

template <typename V>
struct [[gnu::packed, gnu::may_alias]] Unaligned {
  V words;
};

template <typename V>
V LoadWords(const void* from) {
  return static_cast<const Unaligned<V>*>(from)->words;
}

template <typename V>
void StoreWords(void* to, const V& words) {
  static_cast<Unaligned<V>*>(to)->words = words;
}

// Calls `body` with each of 0 to kCount - 1 as a constant, so that arrays can live in registers.
template <int kCount, typename Body>
void Unroll(const Body& body) {
  [&]<int... kIndex>(std::integer_sequence<int, kIndex...>) {
    (body(std::integral_constant<int, kIndex>{}), ...);
  }(std::make_integer_sequence<int, kCount>{});
}

// Lane i of the result is lane kSource(i) of `a` and `b` laid end to end.
template <auto kSource, typename V>
V Shuffle(const V& a, const V& b) {
  return [&]<int... kLane>(std::integer_sequence<int, kLane...>) {
    return __builtin_shufflevector(a, b, kSource(kLane)...);
  }(std::make_integer_sequence<int, kWordsIn<V>>{});
}

// The even (kPhase 0) or the odd (kPhase 1) words of `a` and then of `b`.
template <int kPhase, typename V>
V Unzip(const V& a, const V& b) {
  return Shuffle<[](int i) { return 2 * i + kPhase; }>(a, b);
}

// The first or the second half of a[0], b[0], a[1], b[1] and so on.
template <int kHalf, typename V>
V Zip(const V& a, const V& b) {
  return Shuffle<[](int lane) {
    const int i = kHalf * kWordsIn<V> + lane;
    return i / 2 + i % 2 * kWordsIn<V>;
  }>(a, b);
}

// Word kWord of as many elements as V has lanes.
template <typename V, int kWord, typename T>
V LoadElementWords(const T* x) {
  if constexpr (kWordsIn<T> == 1) {
    return LoadWords<V>(x);
  } else {
    const auto* const words = reinterpret_cast<const uint64_t*>(x);
    return Unzip<kWord>(LoadWords<V>(words), LoadWords<V>(words + kWordsIn<V>));
  }
}

// Writes one element for each lane. Elements of one word have no use for `upper`.
template <typename V, typename T>
void StoreElements(T* x, const V& lower, const V& upper) {
  if constexpr (kWordsIn<T> == 1) {
    StoreWords(x, lower);
  } else {
    StoreWords(x, Zip<0>(lower, upper));
    StoreWords(reinterpret_cast<uint64_t*>(x) + kWordsIn<V>, Zip<1>(lower, upper));
  }
}

// Transposes a square of words.
template <typename V, int kStep = 1>
void TransposeWords(V (&rows)[kWordsIn<V>]) {
  constexpr int kLanes = kWordsIn<V>;
  if constexpr (kStep < kLanes) {
    Unroll<kLanes>([&](int row) {
      if (row & kStep) return;
      const V a = rows[row], b = rows[row | kStep];
      rows[row] = Shuffle<[](int i) { return i & kStep ? kLanes + i - kStep : i; }>(a, b);
      rows[row | kStep] = Shuffle<[](int i) { return i & kStep ? kLanes + i : i + kStep; }>(a, b);
    });
    TransposeWords<V, 2 * kStep>(rows);
  }
}

constexpr int64_t DivideUp(int64_t a, int64_t b) { return (a + b - 1) / b; }

// For 1 <= count <= 64.
constexpr uint64_t LowBits(int count) { return ~uint64_t{0} >> (64 - count); }

// Covers 0 to `size` with windows of the largest power of two that fits, up to kWidth, and calls
// `visit(width, first)` for each, with a constant width. The last two windows may overlap.
template <int kWidth, typename Visitor>
void ForEachWindow(int64_t size, const Visitor& visit) {
  if (size >= kWidth) {
    for (int64_t first = 0; first < size; first += kWidth) {
      visit(std::integral_constant<int, kWidth>{}, std::min(first, size - kWidth));
    }
  } else if constexpr (kWidth > 1) {
    ForEachWindow<kWidth / 2>(size, visit);
  }
}

// Compiles `Kernel::Run<cpu>`, and all that it calls, for each level of CPU.
template <typename Kernel, typename Function = decltype(Kernel::template Run<Cpu::kPortable>)>
class PerCpu;

template <typename Kernel, typename Result, typename... Args>
class PerCpu<Kernel, Result(Args...)> {
 public:
  static Variant<Result(Args...)> Choose(Cpu cpu) {
    static constexpr Variant<Result(Args...)> kVariants[] = {
#if MOOSE_X86
        {Cpu::kAvx512, Avx512},
        {Cpu::kAvx2, Avx2},
#endif
        {Cpu::kPortable, Portable}};
    return FirstSupported<Result(Args...)>(kVariants, cpu);
  }

 private:
#if MOOSE_X86
  [[MOOSE_AVX512, gnu::flatten]] static Result Avx512(Args... args) {
    return Kernel::template Run<Cpu::kAvx512>(args...);
  }
  [[MOOSE_AVX2, gnu::flatten]] static Result Avx2(Args... args) {
    return Kernel::template Run<Cpu::kAvx2>(args...);
  }
#endif
  [[gnu::flatten]] static Result Portable(Args... args) {
    return Kernel::template Run<Cpu::kPortable>(args...);
  }
};

}  // namespace moose
