#include "kernels/prg.h"

#include <openssl/evp.h>

#include <algorithm>
#include <cstring>
#include <memory>

#include "kernels/lanes.h"

#if MOOSE_X86
#include <immintrin.h>
#endif

namespace moose {
namespace {

constexpr size_t kBlockSize = 16;
constexpr int kRounds = 10;
constexpr int kBatch = 8;  // Vectors that are encrypted side by side.

// OpenSSL's counter mode counts big-endian, so this encrypts the counters themselves.
void FillWithOpenSsl(const Key& key, uint64_t stream, uint64_t block, std::byte* out, size_t size) {
  static const EVP_CIPHER* const aes = EVP_CIPHER_fetch(nullptr, "AES-128-ECB", nullptr);
  const std::unique_ptr<EVP_CIPHER_CTX, decltype(&EVP_CIPHER_CTX_free)> cipher(EVP_CIPHER_CTX_new(),
                                                                               EVP_CIPHER_CTX_free);
  MOOSE_CHECK(EVP_EncryptInit_ex(cipher.get(), aes, nullptr,
                                 reinterpret_cast<const unsigned char*>(&key), nullptr) == 1);
  alignas(64) unsigned char batch[4096];
  for (size_t done = 0; done < size; done += sizeof(batch)) {
    const size_t wanted = std::min(sizeof(batch), size - done);
    int length = 0;
    for (; length < wanted; length += kBlockSize) {
      StoreWords(batch + length, Words<2>{block++, stream});
    }
    MOOSE_CHECK(EVP_EncryptUpdate(cipher.get(), batch, &length, batch, length) == 1);
    std::memcpy(out + done, batch, wanted);
  }
}

#if MOOSE_X86

// FIPS 197, section 5.2. With the rotated word in every column, ShiftRows changes nothing, so the
// last round of AES gives SubWord and adds the constant.
[[MOOSE_AVX2]] void ExpandKey(Key* round_keys) {
  auto* keys = reinterpret_cast<__m128i*>(round_keys);
  __m128i key = *keys;
  for (const int constant : {0x01, 0x02, 0x04, 0x08, 0x10, 0x20, 0x40, 0x80, 0x1b, 0x36}) {
    const __m128i rotated = _mm_shuffle_epi8(key, _mm_set1_epi32(0x0c0f0e0d));
    key ^= _mm_slli_si128(key, 4);
    key ^= _mm_slli_si128(key, 8);
    key ^= _mm_aesenclast_si128(rotated, _mm_set1_epi32(constant));
    *++keys = key;
  }
}

[[MOOSE_AVX2]] void Round(Words<2>& state, const Key& round_key, int round) {
  const auto key = _mm_load_si128(reinterpret_cast<const __m128i*>(&round_key));
  const auto x = __m128i(state);
  state = Words<2>(round == 0        ? x ^ key
                   : round < kRounds ? _mm_aesenc_si128(x, key)
                                     : _mm_aesenclast_si128(x, key));
}

[[MOOSE_AVX2_VAES]] void Round(Words<4>& state, const Key& round_key, int round) {
  const auto key =
      _mm256_broadcastsi128_si256(_mm_load_si128(reinterpret_cast<const __m128i*>(&round_key)));
  const auto x = __m256i(state);
  state = Words<4>(round == 0        ? x ^ key
                   : round < kRounds ? _mm256_aesenc_epi128(x, key)
                                     : _mm256_aesenclast_epi128(x, key));
}

[[MOOSE_AVX512]] void Round(Words<8>& state, const Key& round_key, int round) {
  const auto key = _mm512_maskz_broadcast_i32x4(
      0xffff, _mm_load_si128(reinterpret_cast<const __m128i*>(&round_key)));
  const auto x = __m512i(state);
  state = Words<8>(round == 0        ? x ^ key
                   : round < kRounds ? _mm512_aesenc_epi128(x, key)
                                     : _mm512_aesenclast_epi128(x, key));
}

// Encrypts kCount vectors of counters side by side, which hides the latency of a round.
template <int kCount, typename V>
void EncryptNext(const Key* round_keys, V& counters, std::byte* out) {
  V step{}, states[kCount];
  Unroll<kWordsIn<V> / 2>([&](int block) { step[2 * block] = kWordsIn<V> / 2; });
  Unroll<kCount>([&](int i) {
    states[i] = counters;
    counters += step;
  });
  Unroll<kRounds + 1>([&](int round) {
    Unroll<kCount>([&](int i) { Round(states[i], round_keys[round], round); });
  });
  Unroll<kCount>([&](int i) { StoreWords(out + i * sizeof(V), states[i]); });
}

template <typename V>
void FillWithVectors(const Key* round_keys, uint64_t stream, uint64_t first_block, std::byte* out,
                     size_t size) {
  V counters{};
  Unroll<kWordsIn<V>>([&](int i) { counters[i] = i % 2 ? stream : first_block + i / 2; });
  for (; size >= kBatch * sizeof(V); size -= kBatch * sizeof(V), out += kBatch * sizeof(V)) {
    EncryptNext<kBatch>(round_keys, counters, out);
  }
  for (; size >= sizeof(V); size -= sizeof(V), out += sizeof(V)) {
    EncryptNext<1>(round_keys, counters, out);
  }
  if (size == 0) return;
  std::byte last[sizeof(V)];
  EncryptNext<1>(round_keys, counters, last);
  std::memcpy(out, last, size);
}

// For CPUs with vector AES but no AVX-512. It fills whole batches only, so the code for other AVX2
// CPUs runs, and is tested, on these too. Returns the number of bytes.
[[MOOSE_AVX2_VAES, gnu::flatten]] size_t FillBatchesWithVaes(const Key* round_keys, uint64_t stream,
                                                             uint64_t first_block, std::byte* out,
                                                             size_t size) {
  size -= size % (kBatch * sizeof(Words<4>));
  FillWithVectors<Words<4>>(round_keys, stream, first_block, out, size);
  return size;
}

#endif

struct FillKernel {
  template <Cpu kCpu>
  static void Run(const Key* round_keys, uint64_t stream, uint64_t first_block, std::byte* out,
                  size_t size) {
    if constexpr (kCpu == Cpu::kPortable) {
      FillWithOpenSsl(round_keys[0], stream, first_block, out, size);
    } else {
#if MOOSE_X86
      const size_t done = kCpu == Cpu::kAvx2 && __builtin_cpu_supports("vaes")
                              ? FillBatchesWithVaes(round_keys, stream, first_block, out, size)
                              : 0;
      FillWithVectors<Words<kCpu == Cpu::kAvx512 ? 8 : 2>>(
          round_keys, stream, first_block + done / kBlockSize, out + done, size - done);
#endif
    }
  }
};

}  // namespace

Prg::Prg(const Key& key, Cpu cpu) : cpu_(cpu), round_keys_{key} {
#if MOOSE_X86
  if (cpu != Cpu::kPortable) ExpandKey(round_keys_.data());
#endif
}

void Prg::Fill(uint64_t stream, uint64_t first_block, std::byte* out, size_t size) const {
  PerCpu<FillKernel>::Choose(cpu_).run(round_keys_.data(), stream, first_block, out, size);
}

Prg Prg::Derived(uint64_t stream, uint64_t block) const {
  Key key;
  Fill(stream, block, reinterpret_cast<std::byte*>(key.data()), key.size());
  return {key, cpu_};
}

}  // namespace moose
