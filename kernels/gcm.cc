// AES-128-GCM on one block for each element, by OpenSSL.
#include <openssl/crypto.h>
#include <openssl/evp.h>

#include <memory>

#include "kernels/families.h"

namespace moose {
namespace {

constexpr int kBlockSize = 16, kNonceSize = 12;

// A number's bytes, highest first. They may be a key, so they are wiped.
struct BigEndian {
  explicit BigEndian(uint128 number = 0) {
    for (int i = kBlockSize; i-- > 0; number >>= 8) bytes[i] = static_cast<uint8_t>(number);
  }
  BigEndian(const BigEndian&) = delete;
  ~BigEndian() { OPENSSL_cleanse(bytes, sizeof(bytes)); }

  uint128 Number() const {
    uint128 number = 0;
    for (const uint8_t byte : bytes) number = number << 8 | byte;
    return number;
  }

  uint8_t bytes[kBlockSize];
};

Status Decrypt(const KernelArguments& a, bool tagged) {
  static const EVP_CIPHER* const gcm = EVP_CIPHER_fetch(nullptr, "AES-128-GCM", nullptr);
  const std::unique_ptr<EVP_CIPHER_CTX, decltype(&EVP_CIPHER_CTX_free)> owner(EVP_CIPHER_CTX_new(),
                                                                              EVP_CIPHER_CTX_free);
  EVP_CIPHER_CTX* const context = owner.get();
  MOOSE_CHECK(EVP_DecryptInit_ex(context, gcm, nullptr, nullptr, nullptr) == 1);
  for (int64_t i = 0; i < a.count; ++i) {
    const auto operand = [&](int index) { return BigEndian(a.in<uint128>(index)[i]); };
    BigEndian plain;
    int size = 0;
    MOOSE_CHECK(EVP_DecryptInit_ex(context, nullptr, nullptr, operand(0).bytes,
                                   operand(1).bytes + kBlockSize - kNonceSize) == 1);
    MOOSE_CHECK(EVP_DecryptUpdate(context, plain.bytes, &size, operand(2).bytes, kBlockSize) == 1);
    a.out<uint128>()[i] = plain.Number();
    if (!tagged) continue;
    BigEndian tag = operand(3);
    MOOSE_CHECK(EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_AEAD_SET_TAG, kBlockSize, tag.bytes) == 1);
    if (EVP_DecryptFinal_ex(context, plain.bytes, &size) != 1) {
      return AtElement(InvalidArgument("{}", kForgedCiphertext), a.first + i);
    }
  }
  return OkStatus();
}

}  // namespace

Resolution ResolveGcm(const KernelCall& call) {
  const size_t operands = call.node().operands.size();
  if (call.op() != Op::kGcm || operands < 3 || operands > 4) return std::nullopt;
  return Kernel{Kernel::Kind::kTile, "OpenSSL", Cpu::kPortable,
                [tagged = operands == 4](const KernelArguments& a) { return Decrypt(a, tagged); }};
}

}  // namespace moose
