// A few planes at a time select among the sums of the subsets of their entries. Those sums lie in
// registers, so no address depends on a secret bit.
#include <algorithm>

#include "kernels/bits.h"
#include "kernels/lanes.h"

#if MOOSE_X86
#include <immintrin.h>
#endif

namespace moose {
namespace {

// Made from kBits entries. AddTo adds, in each lane, those that the lowest bits of `bits` select.
template <Cpu kCpu>
struct SubsetSums {
  static constexpr int kBits = 1;
  void Set(const uint64_t* entries) { entry = *entries; }
  void AddTo(Words<2>& sum, const Words<2>& bits) const { sum += -(bits & 1) & entry; }

  uint64_t entry;
};

#if MOOSE_X86

// Lane i is the sum of the entries that the bits of first + i select.
template <typename V, int kBits>
V SumsFrom(uint64_t first, const uint64_t* entries) {
  V subsets{}, sums{};
  Unroll<kWordsIn<V>>([&](int i) { subsets[i] = first + i; });
  Unroll<kBits>([&](int bit) { sums += -(subsets >> bit & 1) & entries[bit]; });
  return sums;
}

template <>
struct SubsetSums<Cpu::kAvx2> {
  using V = Words<4>;
  static constexpr int kBits = 3;
  void Set(const uint64_t* entries) {
    typedef uint32_t Halves __attribute__((vector_size(32)));
    const auto a = Halves(SumsFrom<V, kBits>(0, entries)),
               b = Halves(SumsFrom<V, kBits>(4, entries));
    lower = V(__builtin_shufflevector(a, b, 0, 2, 4, 6, 8, 10, 12, 14));
    upper = V(__builtin_shufflevector(a, b, 1, 3, 5, 7, 9, 11, 13, 15));
  }
  [[MOOSE_AVX2]] void AddTo(V& sum, const V& bits) const {
    const __m256i index = _mm256_shuffle_epi32(__m256i(bits), 0b10'10'00'00);
    sum += V(_mm256_blend_epi32(_mm256_permutevar8x32_epi32(__m256i(lower), index),
                                _mm256_permutevar8x32_epi32(__m256i(upper), index), 0b10101010));
  }

  V lower, upper;  // The halves of the eight sums.
};

template <>
struct SubsetSums<Cpu::kAvx512> {
  using V = Words<8>;
  static constexpr int kBits = 4;
  void Set(const uint64_t* entries) {
    first = SumsFrom<V, 3>(0, entries);
    second = first + entries[3];
  }
  [[MOOSE_AVX512]] void AddTo(V& sum, const V& bits) const {
    sum += V(_mm512_permutex2var_epi64(__m512i(first), __m512i(bits), __m512i(second)));
  }

  V first, second;
};

#endif

struct TableSumKernel {
  template <Cpu kCpu>
  static void Run(const uint64_t* planes, int64_t count, std::span<const int64_t> table,
                  int64_t* sums) {
    using V = Words<Lanes(kCpu)>;
    constexpr int kBits = SubsetSums<kCpu>::kBits;
    constexpr int kVectors = kCpu == Cpu::kAvx512 ? 8 : 4, kBatch = kVectors * kWordsIn<V>;
    const auto from_planes = ChooseBitKernels<uint64_t>(kCpu).from_planes;
    const int64_t plane_size = DivideUp(count, 64), padded_count = 64 * plane_size;

    alignas(64) uint64_t selectors[kTile], totals[kTile];
    std::fill_n(totals, padded_count, 0);
    for (size_t first = 0; first < table.size(); first += 64) {
      const int width = static_cast<int>(std::min<size_t>(64, table.size() - first));
      const int64_t groups = DivideUp(width, kBits);
      uint64_t entries[64 + kBits] = {};
      std::copy_n(&table[first], width, entries);
      SubsetSums<kCpu> subsets[DivideUp(64, kBits)];
      for (int group = 0; group < groups; ++group) subsets[group].Set(entries + group * kBits);

      from_planes(planes + first * plane_size, padded_count, width, selectors);
      for (int64_t i = 0; i < count; i += kBatch) {
        V bits[kVectors], total[kVectors];
        Unroll<kVectors>([&](int v) {
          bits[v] = LoadWords<V>(selectors + i + v * kWordsIn<V>);
          total[v] = LoadWords<V>(totals + i + v * kWordsIn<V>);
        });
        for (int group = 0; group < groups; ++group) {
          Unroll<kVectors>([&](int v) {
            subsets[group].AddTo(total[v], bits[v]);
            bits[v] >>= kBits;
          });
        }
        Unroll<kVectors>([&](int v) { StoreWords(totals + i + v * kWordsIn<V>, total[v]); });
      }
    }
    std::copy_n(totals, count, sums);
  }
};

}  // namespace

Variant<TableSum> ChooseTableSum(Cpu cpu) { return PerCpu<TableSumKernel>::Choose(cpu); }

}  // namespace moose
