// Elementwise kernels are written once, as a function of one element. The loop around it is
// compiled for each CPU level, and the compiler vectorises it.
#pragma once

#include <type_traits>
#include <utility>

#include "kernels/families.h"

namespace moose {

// A 128-bit ring element in halves, which unlike __int128 the compiler can vectorise.
struct Wide {
  uint64_t low, high;
};

namespace map_internal {

template <typename Function, typename Out, typename... In>
[[gnu::always_inline]] inline void Loop(Function function, int64_t count, Out* __restrict out,
                                        const In* __restrict... in) {
  for (int64_t i = 0; i < count; ++i) out[i] = function(in[i]...);
}

template <typename... Args>
void Portable(Args... args) {
  Loop(args...);
}

#if MOOSE_X86
template <typename... Args>
[[MOOSE_AVX2, gnu::flatten]] void Avx2(Args... args) {
  Loop(args...);
}

template <typename... Args>
[[MOOSE_AVX512, gnu::flatten]] void Avx512(Args... args) {
  Loop(args...);
}
#endif

template <bool kClone, typename Out, typename... In, typename Function, size_t... kIndex>
Kernel Map(Cpu cpu, Function function, std::index_sequence<kIndex...>) {
  auto* loop = Portable<Function, int64_t, Out*, const In*...>;
#if MOOSE_X86
  if constexpr (kClone) {
    if (cpu == Cpu::kAvx2) loop = Avx2<Function, int64_t, Out*, const In*...>;
    if (cpu == Cpu::kAvx512) loop = Avx512<Function, int64_t, Out*, const In*...>;
  }
#endif
  return Infallible(Kernel::Kind::kTile, "elementwise", kClone ? cpu : Cpu::kPortable,
                    [loop, function](const KernelArguments& arguments) {
                      loop(function, arguments.count, arguments.out<Out>(),
                           arguments.in<In>(kIndex)...);
                    });
}

}  // namespace map_internal

// Only the types that protocols and real workloads use get a loop for each CPU level.
template <typename T>
inline constexpr bool kWorthCloning = sizeof(T) >= 8 || std::is_same_v<T, uint8_t> ||
                                      std::is_same_v<T, uint32_t> || std::is_same_v<T, float>;

// out[i] = function(in[i]...)
template <typename Out, typename... In, typename Function>
Kernel Map(Cpu cpu, Function function) {
  constexpr bool kClone = (kWorthCloning<In> && ...) &&
                          !((std::is_same_v<In, uint128> || std::is_same_v<In, int128>) || ...);
  return map_internal::Map<kClone, Out, In...>(cpu, function, std::index_sequence_for<In...>());
}

// The same for functions that no vector unit speeds up.
template <typename Out, typename... In, typename Function>
Kernel MapScalar(Function function) {
  return map_internal::Map<false, Out, In...>(Cpu::kPortable, function,
                                              std::index_sequence_for<In...>());
}

// Makes a kernel fail with `error` if `valid` is false for an element of one operand.
template <typename T, typename Predicate>
Kernel Requiring(Kernel kernel, int operand, Predicate valid, Status error) {
  kernel.run = [=, run = std::move(kernel.run)](const KernelArguments& arguments) {
    const T* x = arguments.in<T>(operand);
    int64_t invalid = 0;
    for (int64_t i = 0; i < arguments.count; ++i) invalid += !valid(x[i]);
    if (invalid == 0) return run(arguments);
    return AtElement(error, std::find_if_not(x, x + arguments.count, valid) - x + arguments.first);
  };
  return kernel;
}

}  // namespace moose
