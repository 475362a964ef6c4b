#include "certs/credentials.h"

#include "certs/pem.h"

namespace moose {
namespace {

namespace fs = std::filesystem;

// Moose's workers look for `host_port.crt`, and its cometctl for `host:port.crt`.
fs::path FindFile(const fs::path& dir, std::string_view identity, std::string_view extension) {
  const fs::path verbatim = dir / fmt::format("{}.{}", identity, extension);
  std::error_code error;
  return fs::exists(verbatim, error) ? verbatim : FileOf(dir, identity, extension);
}

}  // namespace

StatusOr<Credentials> LoadOwnCredentials(const fs::path& dir, std::string_view identity) {
  const fs::path file = FindFile(dir, identity, "crt");
  auto chain = ReadCertificates(file);
  if (absl::IsNotFound(chain.status())) {
    return Error(StatusCode::kNotFound,
                 "{0}; `moose certs new {1} {2}` or `moose certs init {1} {2}` makes a certificate",
                 Message(chain.status()), dir.string(), identity);
  }
  RETURN_IF_ERROR(chain.status());
  const X509& certificate = *chain->front();
  if (const std::string name = CommonName(certificate); name != identity) {
    return InvalidArgument("{} bears the common name '{}', not '{}'", file.string(), name,
                           identity);
  }
  const fs::path key_file = FindFile(dir, identity, "key");
  ASSIGN_OR_RETURN(const auto key, ReadPrivateKey(key_file, certificate));
  RETURN_IF_ERROR(CheckDates(certificate, file.string()));
  Trust trust = Trust::Load(dir);
  if (trust.has_only_common_authority() && trust.faults().empty()) {
    RETURN_IF_ERROR(At(file.string(), trust.Identify(ToPem(*chain)).status()));
  }
  return Credentials{std::string(identity), ToPem(*chain), ToPem(*key), Expiry(certificate),
                     std::move(trust),      dir,           key_file};
}

StatusOr<Credentials> LoadCredentials(const fs::path& dir, std::string_view identity) {
  ASSIGN_OR_RETURN(Credentials credentials, LoadOwnCredentials(dir, identity));
  const Trust& trust = credentials.trust;
  if (!trust.faults().empty()) return trust.faults().front();
  if (trust.empty()) {
    return InvalidArgument(
        "{0} trusts nobody: pin the other parties' certificates with `moose "
        "certs pin {0} FILE...`, or put the cluster's ca.crt there",
        dir.string());
  }
  return credentials;
}

}  // namespace moose
