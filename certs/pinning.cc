#include "certs/pinning.h"

#include <openssl/x509v3.h>

#include <fstream>

#include "certs/issue.h"
#include "certs/pem.h"
#include "certs/trust.h"

namespace moose {
namespace {

namespace fs = std::filesystem;

constexpr size_t kShortFingerprint = 16;

// By renaming, so that a worker never reads half a file.
Status Put(const fs::path& file, const std::string& contents) {
  std::error_code error;
  fs::create_directories(file.parent_path(), error);
  const fs::path draft = file.string() + ".new";
  if (!error && !(std::ofstream(draft) << contents << std::flush))
    error.assign(errno, std::generic_category());
  if (!error) fs::rename(draft, file, error);
  return error ? InvalidArgument("cannot write {}: {}", file.string(), error.message())
               : OkStatus();
}

}  // namespace

StatusOr<std::string> PinCertificate(const fs::path& dir, const fs::path& file) {
  ASSIGN_OR_RETURN(const auto chain, ReadCertificates(file));
  const X509& certificate = *chain[0];
  const std::string name = CommonName(certificate);
  RETURN_IF_ERROR(At(file.string(), CheckName(name)));
  RETURN_IF_ERROR(CheckDates(certificate, file.string()));
  const std::string label = name + "." + Fingerprint(certificate).substr(0, kShortFingerprint);
  RETURN_IF_ERROR(Put(FileOf(dir / kPinnedFolder, label, "crt"), ToPem(certificate)));
  return "Pinned " + Summary(certificate);
}

StatusOr<std::string> TrustAuthority(const fs::path& dir, const fs::path& file,
                                     std::span<const std::string> names) {
  ASSIGN_OR_RETURN(const auto certificates, ReadCertificates(file));
  if (X509_check_ca(certificates[0].get()) == 0) {
    return InvalidArgument(
        "{} is no authority's certificate; `moose certs pin` takes a party's own", file.string());
  }
  for (const std::string& name : names) RETURN_IF_ERROR(CheckName(name));
  const std::string label = Fingerprint(*certificates[0]).substr(0, kShortFingerprint);
  RETURN_IF_ERROR(Put(FileOf(dir / kAuthoritiesFolder, label, "names"),
                      fmt::format("{}\n", fmt::join(names, "\n"))));
  RETURN_IF_ERROR(Put(FileOf(dir / kAuthoritiesFolder, label, "crt"), ToPem(certificates)));
  return fmt::format("Trusting, for {}, the authority {}", fmt::join(names, ", "),
                     Summary(*certificates[0]));
}

StatusOr<std::string> Unpin(const fs::path& dir, std::string_view name_or_fingerprint) {
  std::vector<std::string> removed;
  for (const char* folder : {kPinnedFolder, kAuthoritiesFolder}) {
    for (fs::path file : CertificatesIn(dir / folder)) {
      const auto chain = ReadCertificates(file);
      if (!chain.ok()) continue;
      const X509& certificate = *chain->front();
      const bool by_fingerprint = name_or_fingerprint.size() >= kShortFingerprint &&
                                  Fingerprint(certificate).starts_with(name_or_fingerprint);
      if (!by_fingerprint && CommonName(certificate) != name_or_fingerprint) continue;
      std::error_code error;
      if (fs::remove(file, error); error) {
        return InvalidArgument("cannot remove {}: {}", file.string(), error.message());
      }
      fs::remove(file.replace_extension("names"), error);
      removed.push_back("Unpinned " + Summary(certificate));
    }
  }
  if (!removed.empty()) return fmt::to_string(fmt::join(removed, "\n"));
  return Error(StatusCode::kNotFound,
               "nothing in {0} has that name or fingerprint; `moose certs show {0}` lists it all",
               dir.string());
}

}  // namespace moose
