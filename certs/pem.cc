#include "certs/pem.h"

#include <absl/time/clock.h>
#include <openssl/err.h>
#include <openssl/pem.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "ir/crypto.h"
#include "ir/quoting.h"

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

StatusOr<std::vector<Certificate>> AllCertificates(const Bio& bio, std::string_view source) {
  std::vector<Certificate> certificates;
  while (X509* next = PEM_read_bio_X509(bio.get(), nullptr, NoPassPhrase, nullptr)) {
    certificates.emplace_back(next);
  }
  const bool at_end = ERR_GET_REASON(ERR_peek_last_error()) == PEM_R_NO_START_LINE;
  ERR_clear_error();
  if (!at_end) return InvalidArgument("{} holds a damaged certificate", source);
  if (certificates.empty()) return InvalidArgument("{} holds no PEM certificate", source);
  return certificates;
}

// A time that cannot be read counts as long past.
absl::Time TimeOf(const ASN1_TIME* time) {
  std::tm parts{};
  if (ASN1_TIME_to_tm(time, &parts) != 1) return absl::UnixEpoch();
  return absl::FromTM(parts, absl::UTCTimeZone());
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
  return AllCertificates(bio, file.string());
}

StatusOr<std::vector<Certificate>> ParseCertificates(std::string_view pem,
                                                     std::string_view source) {
  return AllCertificates(
      Bio(BIO_new_mem_buf(pem.empty() ? "" : pem.data(), static_cast<int>(pem.size()))), source);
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

std::string ToPem(const std::vector<Certificate>& certificates) {
  std::string pem;
  for (const Certificate& certificate : certificates) pem += ToPem(*certificate);
  return pem;
}

std::string ToPem(const X509_REQ& request) {
  return Written([&](BIO* bio) { return PEM_write_bio_X509_REQ(bio, &request); });
}

std::vector<std::filesystem::path> CertificatesIn(const std::filesystem::path& folder) {
  std::vector<std::filesystem::path> files;
  std::error_code error;
  for (std::filesystem::directory_iterator file(folder, error), end; !error && file != end;
       file.increment(error)) {
    if (file->path().extension() == ".crt") files.push_back(file->path());
  }
  std::ranges::sort(files);
  return files;
}

std::string CommonName(const X509& certificate) {
  const X509_NAME* subject = X509_get_subject_name(&certificate);
  const int index = X509_NAME_get_index_by_NID(subject, NID_commonName, -1);
  if (index < 0) return "";
  unsigned char* text = nullptr;
  const int size =
      ASN1_STRING_to_UTF8(&text, X509_NAME_ENTRY_get_data(X509_NAME_get_entry(subject, index)));
  std::string name(reinterpret_cast<char*>(text), std::max(size, 0));
  OPENSSL_free(text);
  return name;
}

std::string Fingerprint(const X509& certificate) {
  unsigned char digest[EVP_MAX_MD_SIZE];
  unsigned size = 0;
  X509_digest(&certificate, EVP_sha256(), digest, &size);
  return ToHex({reinterpret_cast<char*>(digest), size});
}

absl::Time Expiry(const X509& certificate) { return TimeOf(X509_get0_notAfter(&certificate)); }

std::string Date(absl::Time time) {
  return absl::FormatTime("%Y-%m-%d %H:%M UTC", time, absl::UTCTimeZone());
}

std::string Summary(const X509& certificate) {
  return fmt::format("{}, valid until {}, fingerprint {}", Excerpt(CommonName(certificate)),
                     Date(Expiry(certificate)), Fingerprint(certificate));
}

Status CheckDates(const X509& certificate, std::string_view subject) {
  const absl::Time now = absl::Now(), start = TimeOf(X509_get0_notBefore(&certificate));
  const char* space = subject.empty() ? "" : " ";
  if (now > Expiry(certificate)) {
    return InvalidArgument("{}{}expired on {}; it needs a new one", subject, space,
                           Date(Expiry(certificate)));
  }
  if (now < start) {
    return InvalidArgument("{}{}is not valid until {}; check the clocks", subject, space,
                           Date(start));
  }
  return OkStatus();
}

}  // namespace moose
