#include "certs/pinning.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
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

Status PutNames(fs::path authority, const std::set<std::string>& names) {
  return Put(authority.replace_extension("names"), fmt::format("{}\n", fmt::join(names, "\n")));
}

}  // namespace

StatusOr<std::string> PinCertificate(const fs::path& dir, const fs::path& file) {
  ASSIGN_OR_RETURN(const auto chain, ReadCertificates(file));
  const X509& certificate = *chain[0];
  if ((X509_get_key_usage(chain[0].get()) & KU_DIGITAL_SIGNATURE) == 0) {
    return InvalidArgument("{} cannot stand for a party; `moose certs trust` takes an authority's",
                           file.string());
  }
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
  const fs::path copy = FileOf(dir / kAuthoritiesFolder, label, "crt");
  std::set<std::string> all = NamesOfAuthority(copy);
  all.insert(names.begin(), names.end());
  RETURN_IF_ERROR(PutNames(copy, all));
  RETURN_IF_ERROR(Put(copy, ToPem(certificates)));
  return fmt::format("Trusting, for {}, the authority {}", fmt::join(all, ", "),
                     Summary(*certificates[0]));
}

StatusOr<std::string> Unpin(const fs::path& dir, std::string_view name_or_fingerprint) {
  const std::string name(name_or_fingerprint);
  const std::string digits = absl::AsciiStrToLower(absl::StrReplaceAll(name, {{":", ""}}));
  std::vector<std::string> removed;
  for (const char* folder : {kPinnedFolder, kAuthoritiesFolder}) {
    for (fs::path file : CertificatesIn(dir / folder)) {
      const auto chain = ReadCertificates(file);
      if (!chain.ok()) continue;
      const X509& certificate = *chain->front();
      const bool by_fingerprint =
          digits.size() >= kShortFingerprint && Fingerprint(certificate).starts_with(digits);
      if (!by_fingerprint && CommonName(certificate) != name) {
        std::set<std::string> names = NamesOfAuthority(file);
        if (names.erase(name) == 0) continue;
        if (!names.empty()) {
          RETURN_IF_ERROR(PutNames(file, names));
          removed.push_back(fmt::format("No longer trusting, for {}, the authority {}", name,
                                        Summary(certificate)));
          continue;
        }
      }
      std::error_code error;
      if (fs::remove(file, error); error) {
        return InvalidArgument("cannot remove {}: {}", file.string(), error.message());
      }
      fs::remove(file.replace_extension("names"), error);
      removed.push_back("Unpinned " + Summary(certificate));
    }
  }
  std::error_code error;
  const std::string_view common =
      fs::exists(dir / "ca.crt", error)
          ? "\nca.crt vouches for every name that is not pinned: to shut a party out, pin the "
            "others and remove ca.crt"
          : "";
  if (!removed.empty()) return fmt::format("{}{}", fmt::join(removed, "\n"), common);
  return Error(
      StatusCode::kNotFound,
      "nothing in {0} has that name or fingerprint; `moose certs show {0}` lists it all{1}",
      dir.string(), common);
}

}  // namespace moose
