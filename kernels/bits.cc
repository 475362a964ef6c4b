#include "kernels/bits.h"

#include <bit>

#include "kernels/packing.h"
#include "kernels/planes.h"

namespace moose {
namespace {

static_assert(std::endian::native == std::endian::little, "the layouts are little-endian");

template <typename T, Cpu kCpu>
void Pack(const T* x, int64_t count, int width, uint64_t* packed) {
  if constexpr (sizeof(T) > 1) {
    if (width > 1) return PerCpu<PackStreams<T>>::Choose(kCpu).run(x, count, width, packed);
  }
  PerCpu<ToPlanes<T>>::Choose(kCpu).run(x, count, width, packed);
}

template <typename T, Cpu kCpu>
void Unpack(const uint64_t* packed, int64_t count, int width, T* x) {
  if constexpr (sizeof(T) > 1) {
    if (width > 1) return PerCpu<UnpackStreams<T>>::Choose(kCpu).run(packed, count, width, x);
  }
  PerCpu<FromPlanes<T>>::Choose(kCpu).run(packed, count, width, x);
}

template <typename T, Cpu kCpu>
BitKernels<T> KernelsFor() {
  return {Pack<T, kCpu>, Unpack<T, kCpu>, PerCpu<ToPlanes<T>>::Choose(kCpu).run,
          PerCpu<FromPlanes<T>>::Choose(kCpu).run};
}

}  // namespace

template <typename T>
const BitKernels<T>& ChooseBitKernels(Cpu cpu) {
  static const BitKernels<T> kernels[] = {
      KernelsFor<T, Cpu::kPortable>(), KernelsFor<T, Cpu::kAvx2>(), KernelsFor<T, Cpu::kAvx512>()};
  return kernels[static_cast<int>(cpu)];
}

template const BitKernels<uint8_t>& ChooseBitKernels(Cpu cpu);
template const BitKernels<uint64_t>& ChooseBitKernels(Cpu cpu);
template const BitKernels<uint128>& ChooseBitKernels(Cpu cpu);

}  // namespace moose
