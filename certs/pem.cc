#include "certs/pem.h"

#include <openssl/err.h>
#include <openssl/pem.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

namespace moose {
namespace {

using Bio = Owned<BIO, BIO_free>;

StatusOr<Bio> Open(const std::filesystem::path& file) {
  std::error_code error;
  if (std::filesystem::exists(file, error) && !std::filesystem::is_regular_file(file, error)) {
    return InvalidArgument("{} is not a file", file.string());
  }
  Bio bio(BIO_new_file(file.c_str(), "r"));
  if (bio) return bio;
  const int cause = errno;
  ERR_clear_error();
  return Error(cause == ENOENT ? StatusCode::kNotFound : StatusCode::kPermissionDenied,
               "cannot read {}: {}", file.string(), std::strerror(cause));
}

// Without it, OpenSSL would ask for a pass phrase on the terminal.
int NoPassPhrase(char*, int, int, void*) { return -1; }

template <typename Write>
std::string Written(Write write) {
  const Bio bio(BIO_new(BIO_s_mem()));
  MOOSE_CHECK(bio && write(bio.get()) == 1);
  char* data = nullptr;
  const long size = BIO_get_mem_data(bio.get(), &data);
  return std::string(data, size);
}

}  // namespace

std::filesystem::path FileOf(const std::filesystem::path& dir, std::string_view name,
                             std::string_view extension) {
  std::string file = fmt::format("{}.{}", name, extension);
  std::ranges::replace(file, ':', '_');
  return dir / file;
}

StatusOr<std::vector<Certificate>> ReadCertificates(const std::filesystem::path& file) {
  ASSIGN_OR_RETURN(const Bio bio, Open(file));
  std::vector<Certificate> certificates;
  while (X509* next = PEM_read_bio_X509(bio.get(), nullptr, NoPassPhrase, nullptr)) {
    certificates.emplace_back(next);
  }
  const bool at_end = ERR_GET_REASON(ERR_peek_last_error()) == PEM_R_NO_START_LINE;
  ERR_clear_error();
  if (!at_end) return InvalidArgument("{} holds a damaged certificate", file.string());
  if (certificates.empty()) return InvalidArgument("{} holds no PEM certificate", file.string());
  return certificates;
}

StatusOr<PrivateKey> ReadPrivateKey(const std::filesystem::path& file, const X509& certificate) {
  ASSIGN_OR_RETURN(const Bio bio, Open(file));
  PrivateKey key(PEM_read_bio_PrivateKey(bio.get(), nullptr, NoPassPhrase, nullptr));
  const bool matches = key && X509_check_private_key(&certificate, key.get()) == 1;
  ERR_clear_error();
  if (!key) {
    return InvalidArgument("{} holds no PEM private key, or one with a pass phrase", file.string());
  }
  if (!matches) {
    return InvalidArgument("{} is not the key of the certificate beside it", file.string());
  }
  return key;
}

std::string ToPem(const X509& certificate) {
  return Written([&](BIO* bio) { return PEM_write_bio_X509(bio, &certificate); });
}

std::string ToPem(const EVP_PKEY& key) {
  return Written([&](BIO* bio) {
    return PEM_write_bio_PrivateKey(bio, &key, nullptr, nullptr, 0, nullptr, nullptr);
  });
}

}  // namespace moose
