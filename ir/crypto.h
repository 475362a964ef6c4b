// Hashes, key derivation and randomness from the system. All come from OpenSSL.
#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

struct evp_md_ctx_st;

namespace moose {

class Sha256 {
 public:
  Sha256();
  Sha256& Add(std::string_view bytes);
  // With its length first, so that no two lists of fields give the same bytes.
  Sha256& AddField(std::string_view bytes);
  std::string Finish();  // 32 bytes.

 private:
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> context_;
};

std::string HmacSha256(std::string_view key, std::string_view message);
std::string HkdfSha256(std::string_view secret, std::string_view context, size_t size);
std::string RandomBytes(size_t size);
std::string ToHex(std::string_view bytes);

}  // namespace moose
