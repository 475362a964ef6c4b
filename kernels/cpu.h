// Choosing an algorithm for the CPU at run time.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "ir/status.h"

// Put these on functions, not on files: per-file flags can leak into shared inline functions.
#if defined(__x86_64__)
#define MOOSE_X86 1
#define MOOSE_AVX2 gnu::target("avx2,bmi2,fma,aes,pclmul")
#define MOOSE_AVX2_VAES gnu::target("avx2,bmi2,fma,aes,pclmul,vaes")
#define MOOSE_AVX512                                                                       \
  gnu::target(                                                                             \
      "avx2,bmi2,fma,aes,pclmul,avx512f,avx512dq,avx512bw,avx512vl,avx512ifma,avx512vbmi," \
      "vaes,vpclmulqdq,gfni")
#else
#define MOOSE_X86 0
#endif

namespace moose {

// Each level has all the features of its macro above, and of the levels before it.
enum class Cpu : uint8_t { kPortable, kAvx2, kAvx512 };

std::string_view Name(Cpu cpu);

// The best level that this machine has.
Cpu DetectCpu();

// The same, capped by the variable MOOSE_CPU. Refuses a value that names no level.
StatusOr<Cpu> ChosenCpu();

template <typename Function>
struct Variant {
  Cpu needs;
  Function* run;
};

// `variants` come best first and end with a portable one.
template <typename Function>
const Variant<Function>& FirstSupported(std::span<const Variant<Function>> variants, Cpu cpu) {
  while (variants.front().needs > cpu) variants = variants.subspan(1);
  return variants.front();
}

}  // namespace moose
