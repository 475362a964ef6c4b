// How each level of CPU multiplies ring elements and adds up the products.
//
//   Split        cuts a batch into Limbs, leaving room to add two such limb by limb.
//   MultiplyAdd  adds the product of two Limbs, or of two sums of two, to Sums.
//   Combine      gives the batch that Sums stand for, after at most kMaxProducts products.
//
// A tile of kRows by kVectors Sums fits the registers. From a cube of kStrassenFrom, a step of
// Strassen's algorithm saves one core more than its additions cost.
#pragma once

#include <array>
#include <cstdint>

#include "kernels/batch.h"

namespace moose {

inline constexpr int64_t kMaxProducts = 256;

// For elements that the CPU multiplies whole.
template <typename T, int kLanes>
struct WholeMultiplier : Batches<T, kLanes> {
  using Batch = typename Batches<T, kLanes>::Batch;
  using Limb = T;
  using Limbs = std::array<Batch, 1>;
  using Sums = Batch;

  static Limbs Split(const Batch& x) { return {x}; }
  static void MultiplyAdd(Sums& sums, const Limbs& a, const Limbs& b) { sums += a[0] * b[0]; }
  static Batch Combine(const Sums& sums) { return sums; }
};

template <typename T, Cpu kCpu>
struct Multiplier : WholeMultiplier<T, 1> {
  static constexpr int kRows = 2, kVectors = sizeof(T) == 8 ? 2 : 1,
                       kStrassenFrom = sizeof(T) == 8 ? 320 : 160;
};

#if MOOSE_X86

// Of each word's lower half, in full.
[[MOOSE_AVX2]] inline void AddLowerProduct(Words<4>& sum, const Words<4>& a, const Words<4>& b) {
  sum += Words<4>(_mm256_mul_epu32(__m256i(a), __m256i(b)));
}

// Of each half apart, modulo 2^32.
[[MOOSE_AVX2]] inline void AddProductsOfHalves(Words<4>& sums, const Words<4>& a,
                                               const Words<4>& b) {
  sums = Words<4>(_mm256_add_epi32(__m256i(sums), _mm256_mullo_epi32(__m256i(a), __m256i(b))));
}

template <>
struct Multiplier<uint64_t, Cpu::kAvx512> : WholeMultiplier<uint64_t, 8> {
  static constexpr int kRows = 8, kVectors = 2, kStrassenFrom = 1280;
};

// Multiplies the lower halves in full, and both crossed pairs of halves modulo 2^32.
template <>
struct Multiplier<uint64_t, Cpu::kAvx2> : WholeMultiplier<uint64_t, 4> {
  static constexpr int kRows = 4, kVectors = 1, kStrassenFrom = 384;
  struct Sums {
    V lower, crossed;
  };

  [[MOOSE_AVX2]] static void MultiplyAdd(Sums& sums, const Limbs& a, const Limbs& b) {
    AddLowerProduct(sums.lower, a[0], b[0]);
    AddProductsOfHalves(sums.crossed, a[0], V(_mm256_shuffle_epi32(__m256i(b[0]), 0b10'11'00'01)));
  }
  static V Combine(const Sums& sums) {
    return sums.lower + ((sums.crossed + (sums.crossed >> 32)) << 32);
  }
};

// Limbs a0, a1 and a2 of 51, 51 and 26 bits. IFMA gives the lower or the upper 52 bits of a
// product. The outer terms a0·b2 + a2·b0 count only modulo 2^26, so they share one multiplication:
// the third limb is kept as a0 + 2^26·a2, and the product of two such is a0·b0 + 2^26·(a0·b2 +
// a2·b0).
template <>
struct Multiplier<uint128, Cpu::kAvx512> : Batches<uint128, 8> {
  static constexpr int kRows = 4, kVectors = 1, kStrassenFrom = 448;
  using Limb = uint64_t;
  using Limbs = std::array<V, 3>;
  // By their weight, as a power of two.
  struct Sums {
    V at0, at51, at52, at102, at103;
    V outer;
  };

  static Limbs Split(const Batch& x) {
    const V first = x.lower & LowBits(51);
    return {first, (x.lower >> 51 | x.upper << 13) & LowBits(51), first + (x.upper >> 38 << 26)};
  }
  static void MultiplyAdd(Sums& sums, const Limbs& a, const Limbs& b) {
    AddLower(sums.outer, a[2], b[2]);
    AddLower(sums.at0, a[0], b[0]);
    AddUpper(sums.at52, a[0], b[0]);
    AddLower(sums.at51, a[1], b[0]);
    AddUpper(sums.at103, a[1], b[0]);
    AddLower(sums.at102, a[1], b[1]);
    AddLower(sums.at51, a[0], b[1]);
    AddUpper(sums.at103, a[0], b[1]);
  }
  static Batch Combine(const Sums& sums) {
    const V middle = (sums.at0 >> 51) + sums.at51 + 2 * sums.at52;
    const V top = sums.at102 + 2 * sums.at103 + ((sums.outer - sums.at0) >> 26);
    return {(sums.at0 & LowBits(51)) | middle << 51, (middle >> 13) + (top << 38)};
  }

 private:
  [[MOOSE_AVX512]] static void AddLower(V& sum, const V& a, const V& b) {
    sum = V(_mm512_madd52lo_epu64(__m512i(sum), __m512i(a), __m512i(b)));
  }
  [[MOOSE_AVX512]] static void AddUpper(V& sum, const V& a, const V& b) {
    sum = V(_mm512_madd52hi_epu64(__m512i(sum), __m512i(a), __m512i(b)));
  }
};

// Limbs a0 to a4 of 26 bits, so that 32-bit multipliers take them and sums need no carries. They
// lie in the halves of three words: (a1, a0), (a3, a4) and a2. The five products at 2^104 count
// only modulo 2^24, so four of them take two multiplications of both halves at once.
template <>
struct Multiplier<uint128, Cpu::kAvx2> : Batches<uint128, 4> {
  static constexpr int kRows = 1, kVectors = 1, kStrassenFrom = 192;
  using Limb = uint64_t;
  using Limbs = std::array<V, 3>;
  // By their weight, as a power of two.
  struct Sums {
    V at0, at26, at52, at78, at104;
    V halves_at104;
  };

  static Limbs Split(const Batch& x) {
    constexpr uint64_t kMask = LowBits(26);
    return {(x.lower >> 26 & kMask) | (x.lower & kMask) << 32,
            (x.upper >> 14 & kMask) | x.upper >> 40 << 32, (x.lower >> 52 | x.upper << 12) & kMask};
  }
  static void MultiplyAdd(Sums& sums, const Limbs& a, const Limbs& b) {
    const auto& [a1, a3, a2] = a;
    const auto& [b1, b3, b2] = b;
    const V a0 = a1 >> 32, b0 = b1 >> 32;
    AddLowerProduct(sums.at0, a0, b0);
    AddLowerProduct(sums.at26, a0, b1);
    AddLowerProduct(sums.at52, a0, b2);
    AddLowerProduct(sums.at78, a0, b3);
    AddLowerProduct(sums.at26, a1, b0);
    AddLowerProduct(sums.at52, a1, b1);
    AddLowerProduct(sums.at78, a1, b2);
    AddProductsOfHalves(sums.halves_at104, a1, b3);
    AddLowerProduct(sums.at52, a2, b0);
    AddLowerProduct(sums.at78, a2, b1);
    AddLowerProduct(sums.at104, a2, b2);
    AddLowerProduct(sums.at78, a3, b0);
    AddProductsOfHalves(sums.halves_at104, a3, b1);
  }
  static Batch Combine(const Sums& sums) {
    const V at26 = sums.at26 + (sums.at0 >> 26), at52 = sums.at52 + (at26 >> 26);
    const V at104 = sums.at104 + sums.halves_at104 + (sums.halves_at104 >> 32);
    return {(sums.at0 & LowBits(26)) | (at26 & LowBits(26)) << 26 | at52 << 52,
            (at52 >> 12) + (sums.at78 << 14) + (at104 << 40)};
  }
};

#endif

}  // namespace moose
