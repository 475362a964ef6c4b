#include "ir/crypto.h"

#include <absl/strings/escaping.h>
#include <openssl/core_names.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/kdf.h>
#include <openssl/rand.h>

#include <cstdint>

#include "ir/status.h"

namespace moose {
namespace {

constexpr size_t kDigestSize = 32;

unsigned char* Bytes(std::string& text) { return reinterpret_cast<unsigned char*>(text.data()); }

OSSL_PARAM Octets(const char* name, std::string_view bytes) {
  return OSSL_PARAM_construct_octet_string(name, const_cast<char*>(bytes.data()), bytes.size());
}

}  // namespace

Sha256::Sha256() : context_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
  static const EVP_MD* const sha256 = EVP_MD_fetch(nullptr, "SHA256", nullptr);
  MOOSE_CHECK(EVP_DigestInit_ex(context_.get(), sha256, nullptr) == 1);
}

Sha256& Sha256::Add(std::string_view bytes) {
  MOOSE_CHECK(EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size()) == 1);
  return *this;
}

Sha256& Sha256::AddField(std::string_view bytes) {
  const uint64_t size = bytes.size();
  return Add({reinterpret_cast<const char*>(&size), sizeof(size)}).Add(bytes);
}

std::string Sha256::Finish() {
  std::string digest(kDigestSize, 0);
  MOOSE_CHECK(EVP_DigestFinal_ex(context_.get(), Bytes(digest), nullptr) == 1);
  return digest;
}

std::string HmacSha256(std::string_view key, std::string_view message) {
  std::string tag(kDigestSize, 0);
  MOOSE_CHECK(HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()),
                   reinterpret_cast<const unsigned char*>(message.data()), message.size(),
                   Bytes(tag), nullptr) != nullptr);
  return tag;
}

std::string HkdfSha256(std::string_view secret, std::string_view context, size_t size) {
  static EVP_KDF* const hkdf = EVP_KDF_fetch(nullptr, "HKDF", nullptr);
  const std::unique_ptr<EVP_KDF_CTX, decltype(&EVP_KDF_CTX_free)> kdf(EVP_KDF_CTX_new(hkdf),
                                                                      EVP_KDF_CTX_free);
  char digest[] = "SHA256";
  const OSSL_PARAM parameters[] = {
      OSSL_PARAM_construct_utf8_string(OSSL_KDF_PARAM_DIGEST, digest, 0),
      Octets(OSSL_KDF_PARAM_KEY, secret), Octets(OSSL_KDF_PARAM_INFO, context),
      OSSL_PARAM_construct_end()};
  std::string key(size, 0);
  MOOSE_CHECK(EVP_KDF_derive(kdf.get(), Bytes(key), size, parameters) == 1);
  return key;
}

std::string RandomBytes(size_t size) {
  std::string bytes(size, 0);
  MOOSE_CHECK(RAND_priv_bytes(Bytes(bytes), static_cast<int>(size)) == 1);
  return bytes;
}

std::string ToHex(std::string_view bytes) {
  return absl::BytesToHexString({bytes.data(), bytes.size()});
}

}  // namespace moose
