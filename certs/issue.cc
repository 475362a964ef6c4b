#include "certs/issue.h"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/ascii.h>
#include <fcntl.h>
#include <openssl/bn.h>
#include <openssl/x509v3.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <set>

#include "certs/pem.h"
#include "ir/crypto.h"

namespace moose {
namespace {

namespace fs = std::filesystem;

constexpr int kAuthorityDays = 3650;
constexpr int kMemberDays = 730;
constexpr long kClockSkewSeconds = 3600;
constexpr size_t kMaxNameSize = 64;  // X.509's bound on a common name.
constexpr std::string_view kAuthority = "ca";

struct KeyPair {
  Certificate certificate;
  PrivateKey key;
};

struct NewFile {
  fs::path path;
  std::string contents;
  mode_t mode;
};

void AddExtension(X509* certificate, X509* issuer, int nid, const char* value) {
  X509V3_CTX context{};
  X509V3_set_ctx(&context, issuer, certificate, nullptr, nullptr, 0);
  const Owned<X509_EXTENSION, X509_EXTENSION_free> extension(
      X509V3_EXT_conf_nid(nullptr, &context, nid, value));
  MOOSE_CHECK(extension && X509_add_ext(certificate, extension.get(), -1) == 1);
}

enum class Use : uint8_t { kAuthority, kMember };

// Without an authority, the result signs itself.
StatusOr<KeyPair> Issue(const std::string& name, Use use, const KeyPair* authority) {
  KeyPair pair{Certificate(X509_new()), PrivateKey(EVP_EC_gen("P-256"))};
  const Owned<BIGNUM, BN_free> serial(BN_new());
  X509* certificate = pair.certificate.get();
  const KeyPair& signer = authority != nullptr ? *authority : pair;
  X509* issuer = signer.certificate.get();
  MOOSE_CHECK(
      certificate != nullptr && pair.key && X509_set_version(certificate, X509_VERSION_3) &&
      BN_rand(serial.get(), 127, BN_RAND_TOP_ONE, BN_RAND_BOTTOM_ANY) &&
      BN_to_ASN1_INTEGER(serial.get(), X509_get_serialNumber(certificate)) &&
      X509_gmtime_adj(X509_getm_notBefore(certificate), -kClockSkewSeconds) &&
      X509_time_adj_ex(X509_getm_notAfter(certificate),
                       use == Use::kMember ? kMemberDays : kAuthorityDays, 0, nullptr) &&
      X509_NAME_add_entry_by_NID(X509_get_subject_name(certificate), NID_commonName, MBSTRING_UTF8,
                                 reinterpret_cast<const unsigned char*>(name.c_str()), -1, -1, 0) &&
      X509_set_issuer_name(certificate, X509_get_subject_name(issuer)) &&
      X509_set_pubkey(certificate, pair.key.get()));

  AddExtension(certificate, issuer, NID_subject_key_identifier, "hash");
  if (use == Use::kAuthority) {
    AddExtension(certificate, issuer, NID_basic_constraints, "critical,CA:TRUE,pathlen:0");
    AddExtension(certificate, issuer, NID_key_usage, "critical,keyCertSign,cRLSign");
  } else {
    AddExtension(certificate, issuer, NID_authority_key_identifier, "keyid,issuer");
    AddExtension(certificate, issuer, NID_basic_constraints, "critical,CA:FALSE");
    AddExtension(certificate, issuer, NID_key_usage, "critical,digitalSignature");
    AddExtension(certificate, issuer, NID_ext_key_usage, "serverAuth,clientAuth");
    // Our own checks read the common name. This is for other TLS clients, such as health probes.
    const std::string host = name.substr(0, name.rfind(':'));
    if (!host.empty() && host.find_first_of(":@[]") == std::string::npos) {
      AddExtension(certificate, issuer, NID_subject_alt_name, ("DNS:" + host).c_str());
    }
  }
  if (X509_sign(certificate, signer.key.get(), EVP_sha256()) == 0) {
    return InvalidArgument("the authority's key cannot sign with SHA-256");
  }
  return pair;
}

StatusOr<KeyPair> ReadAuthority(const fs::path& dir) {
  ASSIGN_OR_RETURN(auto certificates, ReadCertificates(FileOf(dir, kAuthority, "crt")));
  auto key = ReadPrivateKey(FileOf(dir, kAuthority, "key"), *certificates[0]);
  if (absl::IsNotFound(key.status())) {
    return Error(StatusCode::kFailedPrecondition,
                 "{} has ca.crt but not ca.key, which signs new names: put the key back, or choose "
                 "a new folder for a new authority",
                 dir.string());
  }
  RETURN_IF_ERROR(key.status());
  return KeyPair{std::move(certificates[0]), *std::move(key)};
}

Status WriteAllOrNone(const fs::path& dir, const std::vector<NewFile>& files) {
  std::error_code error;
  fs::create_directories(dir, error);
  if (error) return InvalidArgument("cannot create {}: {}", dir.string(), error.message());
  std::vector<fs::path> written;
  absl::Cleanup undo = [&] {
    for (const fs::path& path : written) unlink(path.c_str());
  };
  for (const auto& [path, contents, mode] : files) {
    const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (file < 0 && errno == EEXIST) {
      return Error(StatusCode::kAlreadyExists,
                   "{} exists and is never overwritten: leave out that name, or remove its files",
                   path.string());
    }
    if (file >= 0) written.push_back(path);
    const absl::Cleanup close_file = [file] { close(file); };
    if (file >= 0) errno = ENOSPC;  // A short write sets none.
    if (file < 0 || write(file, contents.data(), contents.size()) != std::ssize(contents) ||
        fsync(file) != 0) {
      return Error(StatusCode::kFailedPrecondition, "cannot write {}: {}", path.string(),
                   std::strerror(errno));
    }
  }
  std::move(undo).Cancel();
  return OkStatus();
}

}  // namespace

Status CheckName(const std::string& name) {
  const auto allowed = [](char c) {
    return absl::ascii_isalnum(c) || std::string_view("._-:@[]").find(c) != std::string_view::npos;
  };
  if (name.empty() || name.size() > kMaxNameSize || !std::ranges::all_of(name, allowed) ||
      name[0] == '.' || name[0] == '-') {
    return InvalidArgument(
        "'{}' cannot be a certificate's name: use 1 to {} letters, digits and . _ - : @ [ ], "
        "not starting with . or -",
        name, kMaxNameSize);
  }
  if (name == kAuthority) return InvalidArgument("the name 'ca' is taken by the authority's files");
  return OkStatus();
}

Status InitCertificates(const fs::path& dir, std::span<const std::string> names) {
  std::set<fs::path> taken;
  for (const std::string& name : names) {
    RETURN_IF_ERROR(CheckName(name));
    if (const fs::path file = FileOf(dir, name, "crt"); !taken.insert(file).second) {
      return InvalidArgument("two of the names would share the file {}", file.string());
    }
  }

  std::vector<NewFile> files;
  const auto add_files = [&](std::string_view name, const KeyPair& pair) {
    files.push_back({FileOf(dir, name, "crt"), ToPem(*pair.certificate), 0644});
    files.push_back({FileOf(dir, name, "key"), ToPem(*pair.key), 0600});
  };
  std::error_code error;
  const bool has_authority = fs::exists(FileOf(dir, kAuthority, "crt"), error);
  // A name of its own keeps this authority apart from another folder's in a bundle of both.
  ASSIGN_OR_RETURN(
      const KeyPair authority,
      has_authority ? ReadAuthority(dir)
                    : Issue("Moose authority " + ToHex(RandomBytes(4)), Use::kAuthority, nullptr));
  if (!has_authority) add_files(kAuthority, authority);
  for (const std::string& name : names) {
    ASSIGN_OR_RETURN(const KeyPair pair, Issue(name, Use::kMember, &authority));
    add_files(name, pair);
  }
  return WriteAllOrNone(dir, files);
}

StatusOr<std::string> MakeIdentity(const fs::path& dir, const std::string& name) {
  RETURN_IF_ERROR(CheckName(name));
  ASSIGN_OR_RETURN(const KeyPair pair, Issue(name, Use::kMember, nullptr));
  const Owned<X509_REQ, X509_REQ_free> request(X509_REQ_new());
  MOOSE_CHECK(
      request &&
      X509_REQ_set_subject_name(request.get(), X509_get_subject_name(pair.certificate.get())) &&
      X509_REQ_set_pubkey(request.get(), pair.key.get()) &&
      X509_REQ_sign(request.get(), pair.key.get(), EVP_sha256()));
  RETURN_IF_ERROR(WriteAllOrNone(dir, {{FileOf(dir, name, "crt"), ToPem(*pair.certificate), 0644},
                                       {FileOf(dir, name, "key"), ToPem(*pair.key), 0600},
                                       {FileOf(dir, name, "csr"), ToPem(*request), 0644}}));
  return Summary(*pair.certificate);
}

StatusOr<std::vector<std::string>> DescribeIdentities(const fs::path& dir) {
  std::error_code error;
  if (!fs::is_directory(dir, error)) return InvalidArgument("{} is not a folder", dir.string());
  std::vector<std::string> summaries;
  for (const fs::path& file : CertificatesIn(dir)) {
    if (file.filename() == "ca.crt") continue;  // An authority, even where its key lies beside it.
    if (!fs::exists(fs::path(file).replace_extension("key"), error)) continue;
    ASSIGN_OR_RETURN(const auto chain, ReadCertificates(file));
    summaries.push_back(Summary(*chain[0]));
  }
  return summaries;
}

}  // namespace moose
