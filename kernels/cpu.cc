#include "kernels/cpu.h"

#include <cstdlib>

namespace moose {

std::string_view Name(Cpu cpu) {
  constexpr std::string_view kNames[] = {"portable", "avx2", "avx512"};
  return kNames[static_cast<int>(cpu)];
}

Cpu DetectCpu() {
#if MOOSE_X86
  const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2") &&
                    __builtin_cpu_supports("fma") && __builtin_cpu_supports("aes") &&
                    __builtin_cpu_supports("pclmul");
  const bool avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
                      __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl") &&
                      __builtin_cpu_supports("avx512ifma") &&
                      __builtin_cpu_supports("avx512vbmi") && __builtin_cpu_supports("vaes") &&
                      __builtin_cpu_supports("vpclmulqdq") && __builtin_cpu_supports("gfni");
  if (avx2) return avx512 ? Cpu::kAvx512 : Cpu::kAvx2;
#endif
  return Cpu::kPortable;
}

StatusOr<Cpu> ChosenCpu() {
  const char* cap = std::getenv("MOOSE_CPU");
  if (cap == nullptr || *cap == 0) return DetectCpu();
  for (const Cpu cpu : {Cpu::kPortable, Cpu::kAvx2, Cpu::kAvx512}) {
    if (Name(cpu) == cap) return std::min(cpu, DetectCpu());
  }
  return InvalidArgument("MOOSE_CPU is \"{}\", but must be portable, avx2 or avx512", cap);
}

}  // namespace moose
