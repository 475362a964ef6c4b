// The files of a certificate folder, as OpenSSL's objects.
#pragma once

#include <openssl/evp.h>
#include <openssl/x509.h>

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "ir/status.h"

namespace moose {

template <auto kFree>
struct FreeWith {
  void operator()(auto* object) const { kFree(object); }
};
template <typename T, auto kFree>
using Owned = std::unique_ptr<T, FreeWith<kFree>>;

using Certificate = Owned<X509, X509_free>;
using PrivateKey = Owned<EVP_PKEY, EVP_PKEY_free>;

// DIR/NAME.EXTENSION, with `_` for each `:` of the name.
std::filesystem::path FileOf(const std::filesystem::path& dir, std::string_view name,
                             std::string_view extension);

// At least one, in the file's order.
StatusOr<std::vector<Certificate>> ReadCertificates(const std::filesystem::path& file);
StatusOr<PrivateKey> ReadPrivateKey(const std::filesystem::path& file, const X509& certificate);

std::string ToPem(const X509& certificate);
std::string ToPem(const EVP_PKEY& key);

}  // namespace moose
