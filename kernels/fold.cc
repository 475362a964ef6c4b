// GHASH by way of POLYVAL, whose bit order suits carry-less multiplication (RFC 8452, appendix A).
#include "kernels/fold.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "kernels/lanes.h"

#if MOOSE_X86
#include <immintrin.h>
#endif

namespace moose {
namespace {

using Block = Words<2>;

// The terms x^127, x^126 and x^121 of the field's polynomial, in its upper word.
constexpr uint64_t kPolynomial = 0xc200000000000000;

// Integer products of every fourth bit keep their carries in the gaps, as long as no more than 15
// terms meet. So the lowest four bits of `a` are taken apart.
uint128 CarrylessProduct(uint64_t a, uint64_t b) {
  constexpr uint64_t kComb = 0x1111111111111111;
  uint128 product = 0;
  Unroll<4>([&](int phase) {
    uint128 sum = 0;
    Unroll<4>(
        [&](int i) { sum ^= uint128{a & kComb << 4 << i} * (b & kComb << ((phase - i) & 3)); });
    product ^= sum & (uint128{kComb} << 64 | kComb) << phase;
    product ^= uint128{b & -(a >> phase & 1)} << phase;
  });
  return product;
}

// Each has a vector of blocks. In every block, AddProduct adds the product of word kWord of `a` and
// of `b` to `sum`, and Reverse reverses the bytes.
template <Cpu kCpu>
struct Carryless {
  using Vector = Block;
  template <int kWord>
  static void AddProduct(Block& sum, const Block& a, const Block& b) {
    const uint128 product = CarrylessProduct(a[kWord], b[kWord]);
    sum ^= Block{static_cast<uint64_t>(product), static_cast<uint64_t>(product >> 64)};
  }
  static void Reverse(Block& x) { x = Block{__builtin_bswap64(x[1]), __builtin_bswap64(x[0])}; }
};

#if MOOSE_X86

constexpr int64_t kBytes15To8 = 0x08090a0b0c0d0e0f, kBytes7To0 = 0x0001020304050607;

template <>
struct Carryless<Cpu::kAvx2> {
  using Vector = Block;
  template <int kWord>
  [[MOOSE_AVX2]] static void AddProduct(Block& sum, const Block& a, const Block& b) {
    sum ^= Block(_mm_clmulepi64_si128(__m128i(a), __m128i(b), kWord * 0x11));
  }
  [[MOOSE_AVX2]] static void Reverse(Block& x) {
    x = Block(_mm_shuffle_epi8(__m128i(x), _mm_set_epi64x(kBytes7To0, kBytes15To8)));
  }
};

template <>
struct Carryless<Cpu::kAvx512> {
  using Vector = Words<8>;
  template <int kWord>
  [[MOOSE_AVX512]] static void AddProduct(Vector& sum, const Vector& a, const Vector& b) {
    sum ^= Vector(_mm512_clmulepi64_epi128(__m512i(a), __m512i(b), kWord * 0x11));
  }
  [[MOOSE_AVX512]] static void Reverse(Vector& x) {
    const auto order = _mm512_set4_epi64(kBytes7To0, kBytes15To8, kBytes7To0, kBytes15To8);
    x = Vector(_mm512_shuffle_epi8(__m512i(x), order));
  }
};

#endif

template <typename V>
V SwapWords(const V& x) {
  return Shuffle<[](int i) { return i ^ 1; }>(x, x);
}

template <typename V>
Block AddBlocks(const V& x) {
  Block sum{};
  Unroll<kWordsIn<V> / 2>(
      [&](auto block) { sum ^= __builtin_shufflevector(x, x, 2 * block(), 2 * block() + 1); });
  return sum;
}

// A sum of products in Karatsuba's three parts, which is reduced once, at the end.
template <Cpu kCpu>
class ProductSum {
 public:
  using Vector = typename Carryless<kCpu>::Vector;
  using Narrow = Carryless<std::min(kCpu, Cpu::kAvx2)>;

  void Add(const Vector& a, const Vector& b) {
    Carryless<kCpu>::template AddProduct<0>(low_, a, b);
    Carryless<kCpu>::template AddProduct<1>(high_, a, b);
    Carryless<kCpu>::template AddProduct<0>(mixed_, a ^ SwapWords(a), b ^ SwapWords(b));
  }

  // Montgomery's reduction, a word at a time: the sum times x^-128.
  Block Reduce() const {
    const Block middle = AddBlocks(mixed_ ^ low_ ^ high_);
    Block low = AddBlocks(low_) ^ Block { 0, middle[0] };
    Unroll<2>([&](int) {
      const Block before = low;
      low = SwapWords(before);
      Narrow::template AddProduct<0>(low, before, Block{kPolynomial, 0});
    });
    return low ^ AddBlocks(high_) ^ Block { middle[1], 0 };
  }

 private:
  Vector low_{}, mixed_{}, high_{};
};

// Folds in `count` blocks, a whole number of vectors, given the powers point^count to point^1.
template <Cpu kCpu>
Block Absorb(Block hash, const std::byte* data, const Block* powers, size_t count) {
  using Vector = typename Carryless<kCpu>::Vector;
  constexpr size_t kStep = kWordsIn<Vector> / 2;
  ProductSum<kCpu> sum;
  const auto add = [&](size_t block, const Vector& carried) {
    auto blocks = LoadWords<Vector>(data + block * sizeof(Block));
    Carryless<kCpu>::Reverse(blocks);
    sum.Add(blocks ^ carried, LoadWords<Vector>(powers + block));
  };
  for (size_t block = kStep; block < count; block += kStep) add(block, Vector{});
  add(0, Vector{hash[0], hash[1]});  // Last, since only this waits for the step before.
  return sum.Reduce();
}

struct FoldKernel {
  template <Cpu kCpu>
  static uint128 Run(uint128 point, const std::byte* data, size_t size) {
    constexpr Cpu kNarrow = std::min(kCpu, Cpu::kAvx2);
    constexpr size_t kMaxPowers = 32;

    auto key = std::bit_cast<Block>(point);
    Carryless<kNarrow>::Reverse(key);
    key = Block{key[0] << 1, key[1] << 1 | key[0] >> 63} ^
          (Block{1, kPolynomial} & -(key[1] >> 63));  // Times x.

    // A power costs as much as the reduction that it saves in each step, so the best number of
    // them is the square root of the number of blocks.
    size_t blocks = size / sizeof(Block);
    const size_t step = std::min(kMaxPowers, size_t{1} << std::bit_width(blocks) / 2);
    Block powers[kMaxPowers];
    Block* const end = powers + kMaxPowers;  // end[-n] is point^n.
    end[-1] = key;
    for (int n = 2; n <= step; ++n) {
      ProductSum<kNarrow> product;
      product.Add(end[-(n / 2)], end[n / 2 - n]);
      end[-n] = product.Reduce();
    }

    Block hash{};
    if (step * sizeof(Block) >= sizeof(typename Carryless<kCpu>::Vector)) {
      for (; blocks >= step; blocks -= step, data += step * sizeof(Block)) {
        hash = Absorb<kCpu>(hash, data, end - step, step);
      }
    }
    while (blocks > 0) {
      const size_t count = std::min(blocks, step);
      hash = Absorb<kNarrow>(hash, data, end - count, count);
      blocks -= count;
      data += count * sizeof(Block);
    }
    if (size % sizeof(Block) != 0) {
      std::byte padded[sizeof(Block)] = {};
      std::memcpy(padded, data, size % sizeof(Block));
      hash = Absorb<kNarrow>(hash, padded, end - 1, 1);
    }
    Carryless<kNarrow>::Reverse(hash);
    return std::bit_cast<uint128>(hash);
  }
};

}  // namespace

Variant<Fold> ChooseFold(Cpu cpu) { return PerCpu<FoldKernel>::Choose(cpu); }

}  // namespace moose
