// The PRG and the fold, against OpenSSL.
#include <openssl/evp.h>

#include <bit>
#include <memory>

#include "kernels/fold.h"
#include "kernels/prg.h"
#include "tests/kernels/variants.h"

namespace moose {
namespace {

using PrgTest = VariantTest;
MOOSE_TEST_EACH_CPU(PrgTest);
using FoldTest = VariantTest;
MOOSE_TEST_EACH_CPU(FoldTest);

using Bytes = std::vector<uint8_t>;
using Cipher = std::unique_ptr<EVP_CIPHER_CTX, decltype(&EVP_CIPHER_CTX_free)>;

constexpr size_t kSizes[] = {0,   1,   15,  16,  17,   32,   63,   64,   65,    100,   127,   128,
                             255, 511, 512, 513, 1024, 2049, 4096, 4097, 8'191, 16384, 70'001};

template <typename T>
uint8_t* BytesOf(T& value) {
  return reinterpret_cast<uint8_t*>(&value);
}

Cipher Start(const EVP_CIPHER* kind, uint128 key, uint128 nonce) {
  Cipher cipher(EVP_CIPHER_CTX_new(), EVP_CIPHER_CTX_free);
  MOOSE_CHECK(EVP_EncryptInit_ex(cipher.get(), kind, nullptr, BytesOf(key), BytesOf(nonce)) == 1);
  return cipher;
}

uint128 Encrypt(const Cipher& cipher, uint128 block) {
  int size = sizeof(block);
  MOOSE_CHECK(EVP_EncryptUpdate(cipher.get(), BytesOf(block), &size, BytesOf(block), size) == 1);
  return block;
}

uint128 Gmac(uint128 key, const Bytes& data) {
  const Cipher cipher = Start(EVP_aes_128_gcm(), key, 0);
  uint128 tag = 0;
  int size = static_cast<int>(data.size());
  MOOSE_CHECK(size == 0 || EVP_EncryptUpdate(cipher.get(), nullptr, &size, data.data(), size) == 1);
  MOOSE_CHECK(EVP_EncryptFinal_ex(cipher.get(), BytesOf(tag), &size) == 1);
  MOOSE_CHECK(EVP_CIPHER_CTX_ctrl(cipher.get(), EVP_CTRL_GCM_GET_TAG, sizeof(tag), &tag) == 1);
  return tag;
}

uint128 Folded(Cpu cpu, uint128 point, const Bytes& data) {
  return ChooseFold(cpu).run(point, reinterpret_cast<std::byte*>(Fenced(data).data()), data.size());
}

TEST_P(PrgTest, EncryptsItsCounters) {
  for (const size_t size : kSizes) {
    // The counter carries across 32 bits, and wraps without touching the stream.
    for (const uint64_t first : {uint64_t{0}, uint64_t{0xfffffffe}, ~uint64_t{2}}) {
      const uint128 key = Random<uint128>(1)[0];
      const uint64_t stream = random_();
      const Cipher aes = Start(EVP_aes_128_ecb(), key, 0);
      Bytes expected;
      for (uint64_t block = first; expected.size() < size; ++block) {
        uint128 encrypted = Encrypt(aes, uint128{stream} << 64 | block);
        expected.insert(expected.end(), BytesOf(encrypted), BytesOf(encrypted) + 16);
      }
      expected.resize(size);

      const Fenced out(Random<uint8_t>(size));
      Prg(std::bit_cast<Key>(key), GetParam())
          .Fill(stream, first, reinterpret_cast<std::byte*>(out.data()), size);
      ASSERT_EQ(out.values(), expected) << size << " bytes from block " << first;
    }
  }
}

TEST_P(FoldTest, IsTheHashOfGcm) {
  for (const size_t size : kSizes) {
    for (const Bytes& data : {Random<uint8_t>(size), Bytes(size, 0xff)}) {
      const uint128 key = Random<uint128>(1)[0];
      const uint128 point = Encrypt(Start(EVP_aes_128_ecb(), key, 0), 0);
      // The tag of no data is the pad of every tag.
      const uint128 expected = Gmac(key, data) ^ Gmac(key, {});
      const uint128 hash = Folded(GetParam(), point, data);

      // GCM goes on for one more block, which holds the length.
      uint128 last = hash ^ __builtin_bswap64(8 * size);
      ASSERT_TRUE(Folded(GetParam(), point, Bytes(BytesOf(last), BytesOf(last) + 16)) == expected)
          << size << " bytes";
    }
  }
}

TEST_P(FoldTest, IsLinearAndTheSameOnEveryCpu) {
  for (const size_t size : kSizes) {
    for (const uint128 point : {Random<uint128>(1)[0], ~uint128{0}, uint128{1}}) {
      const Bytes a = Random<uint8_t>(size), ones(size, 0xff);
      Bytes b = a;
      for (uint8_t& byte : b) byte = ~byte;
      ASSERT_TRUE((Folded(GetParam(), point, a) ^ Folded(DetectCpu(), point, b)) ==
                  Folded(GetParam(), point, ones))
          << size << " bytes";
    }
  }
}

}  // namespace
}  // namespace moose
