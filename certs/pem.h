// The files of a certificate folder, as OpenSSL's objects.
#pragma once

#include <absl/time/time.h>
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
StatusOr<std::vector<Certificate>> ParseCertificates(std::string_view pem, std::string_view source);
StatusOr<PrivateKey> ReadPrivateKey(const std::filesystem::path& file, const X509& certificate);

std::string ToPem(const X509& certificate);
std::string ToPem(const std::vector<Certificate>& certificates);
std::string ToPem(const EVP_PKEY& key);
std::string ToPem(const X509_REQ& request);

// The folder's *.crt files in the order of their names; none if there is no such folder.
std::vector<std::filesystem::path> CertificatesIn(const std::filesystem::path& folder);

// The first in the subject; empty if there is none.
std::string CommonName(const X509& certificate);
// SHA-256, in hexadecimal.
std::string Fingerprint(const X509& certificate);
absl::Time Expiry(const X509& certificate);
std::string Date(absl::Time time);
// Name, expiry and fingerprint.
std::string Summary(const X509& certificate);

// The message reads "`subject` expired on ...".
Status CheckDates(const X509& certificate, std::string_view subject);

}  // namespace moose
