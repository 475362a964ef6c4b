// Kernels that permute the lines of a tensor, which lie along its last axis.
#include <array>

#include "kernels/families.h"

namespace moose {
namespace {

struct Lines {
  explicit Lines(const TensorType& type)
      : length(type.dims.back()), count(ElementCount({type.dims.begin(), type.dims.end() - 1})) {}

  int64_t length, count;
};

// Calls `move(indices, x, out)` for each line, once the indices are known to be below `extent`.
template <typename T, typename Move>
Kernel ByIndices(const KernelCall& call, int64_t extent, Move move) {
  const Lines indices(call.operand(0)), x(call.operand(1)), result(call.result());
  return {Kernel::Kind::kWhole, "indexed copy", Cpu::kPortable, [=](const KernelArguments& a) {
            const std::span all(a.in<uint64_t>(0), indices.count * indices.length);
            const auto outside = std::ranges::find_if(all, [&](uint64_t i) { return i >= extent; });
            if (outside != all.end()) {
              return AtElement(InvalidArgument("an index is not below {}", extent),
                               outside - all.begin());
            }
            for (int64_t line = 0; line < x.count; ++line) {
              move(all.subspan(line % indices.count * indices.length, indices.length),
                   a.in<T>(1) + line * x.length,
                   std::span(a.out<T>() + line * result.length, result.length));
            }
            return OkStatus();
          }};
}

template <typename T>
Kernel Pick(const KernelCall& call) {
  return ByIndices<T>(call, call.operand(1).dims.back(),
                      [](std::span<const uint64_t> indices, const T* x, std::span<T> out) {
                        for (size_t i = 0; i < indices.size(); ++i) out[i] = x[indices[i]];
                      });
}

template <typename T>
Kernel Place(const KernelCall& call) {
  const bool bits = call.result().dtype == DType::kBit;
  return ByIndices<T>(call, call.result().dims.back(),
                      [bits](std::span<const uint64_t> indices, const T* x, std::span<T> out) {
                        std::ranges::fill(out, 0);
                        for (size_t i = 0; i < indices.size(); ++i) out[indices[i]] += x[i];
                        if constexpr (sizeof(T) == 1) {
                          for (T& element : out) element &= bits ? 1 : 0xff;
                        }
                      });
}

// Fisher and Yates's, inside out. Scaling a word to a position biases it by under 2^-32.
Kernel Permutation(const Lines& lines) {
  return Infallible(Kernel::Kind::kWhole, "swaps", Cpu::kPortable, [=](const KernelArguments& a) {
    for (int64_t line = 0; line < lines.count; ++line) {
      const uint64_t* words = a.in<uint64_t>(0) + line * lines.length;
      uint64_t* out = a.out<uint64_t>() + line * lines.length;
      for (uint64_t i = 0; i < lines.length; ++i) {
        out[i] = i;
        std::swap(out[i], out[static_cast<uint64_t>(uint128{words[i]} * (i + 1) >> 64)]);
      }
    }
  });
}

Kernel Positions(const KernelCall& call) {
  const auto low = LowMask<uint64_t>(static_cast<int>(call.node().Int("width")));
  const bool by_xor = call.node().Flag("by_xor");
  return Infallible(Kernel::Kind::kTile, "sum", Cpu::kPortable, [=](const KernelArguments& a) {
    const uint64_t *x = a.in<uint64_t>(0), *y = a.in<uint64_t>(1);
    uint64_t* out = a.out<uint64_t>();
    for (int64_t i = 0; i < a.count; ++i) out[i] = (by_xor ? x[i] ^ y[i] : x[i] + y[i]) & low;
  });
}

// A row whose masked digit is u has the digit u XOR j where operand 1 + j is 1. Result j is the
// number of rows with a lower digit than that, and of earlier ones with the same. All of it is
// linear in the one-hot, so it works on shares.
template <int kDigits>
Kernel DigitRanks(const Lines& lines) {
  return Infallible(Kernel::Kind::kWhole, "counts", Cpu::kPortable, [=](const KernelArguments& a) {
    const int64_t all = lines.count * lines.length;
    const uint32_t* masked = a.in<uint32_t>(0);
    std::array<const uint32_t*, kDigits> hot;
    for (int j = 0; j < kDigits; ++j) hot[j] = a.in<uint32_t>(1 + j);
    uint32_t* __restrict out = a.out<uint32_t>();
    for (int64_t first = 0; first < all; first += lines.length) {
      std::array<uint32_t, kDigits> counts{};
      for (int64_t i = first; i < first + lines.length; ++i) {
        const uint32_t u = masked[i] % kDigits;
        for (int j = 0; j < kDigits; ++j) counts[j ^ u] += hot[j][i];
      }
      uint32_t lower = 0;
      for (uint32_t& count : counts) lower += std::exchange(count, lower);
      for (int64_t i = first; i < first + lines.length; ++i) {
        const uint32_t u = masked[i] % kDigits;
        for (int j = 0; j < kDigits; ++j) {
          out[j * all + i] = std::exchange(counts[j ^ u], counts[j ^ u] + hot[j][i]);
        }
      }
    }
  });
}

}  // namespace

Resolution ResolveReordering(const KernelCall& call) {
  const DType dtype = call.result().dtype;
  switch (call.op()) {
    case Op::kPick: return VisitUnsigned(dtype, [&]<typename T>(T) { return Pick<T>(call); });
    case Op::kPlace: {
      const auto place = [&]<typename T>(T) { return Place<T>(call); };
      return kFloats.Has(dtype) ? VisitFloat(dtype, place) : VisitUnsigned(dtype, place);
    }
    case Op::kPermutation: return Permutation(Lines(call.result()));
    case Op::kPositions: return Positions(call);
    case Op::kDigitRanks: {
      const int64_t digits = call.result().dims[0];
      return (digits == 8   ? DigitRanks<8>
              : digits == 4 ? DigitRanks<4>
                            : DigitRanks<2>)(Lines(call.operand(0)));
    }
    default: return std::nullopt;
  }
}

}  // namespace moose
