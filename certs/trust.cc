#include "certs/trust.h"

#include <absl/strings/str_split.h>
#include <openssl/x509v3.h>

#include <algorithm>
#include <fstream>
#include <iterator>
#include <optional>
#include <set>

#include "certs/pem.h"
#include "ir/quoting.h"

namespace moose {
namespace {

namespace fs = std::filesystem;

struct Authority {
  std::string file;
  std::vector<Certificate> certificates;
  std::set<std::string> names;
};

void FreeStack(STACK_OF(X509) * stack) { sk_X509_free(stack); }

StatusOr<absl::Time> Verify(const std::vector<Certificate>& chain, const Authority& authority) {
  const Owned<X509_STORE, X509_STORE_free> store(X509_STORE_new());
  const Owned<STACK_OF(X509), FreeStack> intermediates(sk_X509_new_null());
  const Owned<X509_STORE_CTX, X509_STORE_CTX_free> context(X509_STORE_CTX_new());
  for (const Certificate& root : authority.certificates)
    X509_STORE_add_cert(store.get(), root.get());
  for (const Certificate& link : chain) sk_X509_push(intermediates.get(), link.get());
  MOOSE_CHECK(X509_STORE_CTX_init(context.get(), store.get(), chain[0].get(), intermediates.get()));
  X509_VERIFY_PARAM* rules = X509_STORE_CTX_get0_param(context.get());
  X509_VERIFY_PARAM_set_auth_level(rules, 2);  // No SHA-1, and no keys under 112 bits of strength.
  X509_VERIFY_PARAM_set_flags(rules,
                              X509_V_FLAG_PARTIAL_CHAIN);  // An authority need not be a root.
  if (X509_verify_cert(context.get()) != 1) {
    const int fault = X509_STORE_CTX_get_error(context.get());
    if (fault == X509_V_ERR_CERT_HAS_EXPIRED || fault == X509_V_ERR_CERT_NOT_YET_VALID) {
      const X509& culprit = *X509_STORE_CTX_get_current_cert(context.get());
      RETURN_IF_ERROR(CheckDates(culprit, "has an authority that"));
    }
    return InvalidArgument("is not signed by the authority in {} ({})", authority.file,
                           X509_verify_cert_error_string(fault));
  }
  absl::Time until = absl::InfiniteFuture();
  const auto* verified = X509_STORE_CTX_get0_chain(context.get());
  for (int i = 0; i < sk_X509_num(verified); ++i) {
    until = std::min(until, Expiry(*sk_X509_value(verified, i)));
  }
  return until;
}

}  // namespace

struct Trust::Contents {
  std::vector<Certificate> pinned;
  std::vector<Authority> authorities;
  std::optional<Authority> common;
  std::vector<Status> faults;

  // The time until which the chain stands for `name`. A name that is pinned, or listed for an
  // authority, cannot be claimed in any other way.
  StatusOr<absl::Time> Vouch(const std::vector<Certificate>& chain, const std::string& name) const {
    X509* leaf = chain[0].get();
    bool is_pinned = false;
    for (const Certificate& pin : pinned) {
      if (X509_cmp(pin.get(), leaf) == 0) return Expiry(*leaf);
      is_pinned |= CommonName(*pin) == name;
    }
    if (is_pinned) {
      return InvalidArgument("is not the one that is pinned for that name (its fingerprint is {})",
                             Fingerprint(*leaf));
    }
    if (X509_check_purpose(leaf, X509_PURPOSE_SSL_CLIENT, 0) != 1 &&
        X509_check_purpose(leaf, X509_PURPOSE_SSL_SERVER, 0) != 1) {
      return InvalidArgument("is not meant for TLS");
    }
    std::optional<StatusOr<absl::Time>> verdict;
    for (const Authority& authority : authorities) {
      if (authority.names.contains(name) && !(verdict && verdict->ok()))
        verdict = Verify(chain, authority);
    }
    if (!verdict && common) {
      // The unreadable file may be the one that reserves this name.
      if (!faults.empty()) return InvalidArgument("cannot be checked: {}", Message(faults[0]));
      verdict = Verify(chain, *common);
    }
    if (verdict && verdict->ok()) return *verdict;
    for (const Authority& authority : authorities) {
      if (!Verify(chain, authority).ok()) continue;
      return InvalidArgument("is signed by {}, which is not trusted for that name", authority.file);
    }
    return verdict.value_or(InvalidArgument("is neither pinned nor signed by a trusted authority"));
  }
};

std::set<std::string> NamesOfAuthority(fs::path certificate) {
  std::ifstream list(certificate.replace_extension("names"));
  return {std::istream_iterator<std::string>{list}, {}};
}

Trust Trust::Load(const fs::path& dir) {
  auto contents = std::make_shared<Contents>();
  const auto read = [&](const fs::path& file) {
    StatusOr<std::vector<Certificate>> certificates = ReadCertificates(file);
    if (certificates.ok()) return *std::move(certificates);
    contents->faults.push_back(certificates.status());
    return std::vector<Certificate>();
  };
  for (const fs::path& folder : {dir / kPinnedFolder, dir / kAuthoritiesFolder}) {
    std::error_code error;
    const fs::directory_iterator listing(folder, error);
    if (!error || error == std::errc::no_such_file_or_directory) continue;
    contents->faults.push_back(
        InvalidArgument("cannot read {}: {}", folder.string(), error.message()));
  }
  for (const fs::path& file : CertificatesIn(dir / kPinnedFolder)) {
    if (auto chain = read(file); !chain.empty()) contents->pinned.push_back(std::move(chain[0]));
  }
  for (const fs::path& file : CertificatesIn(dir / kAuthoritiesFolder)) {
    const std::set<std::string> names = NamesOfAuthority(file);
    if (names.empty()) {
      contents->faults.push_back(
          InvalidArgument("{} has no list of names beside it", file.string()));
    }
    contents->authorities.push_back({file.lexically_relative(dir), read(file), names});
  }
  if (std::error_code error; fs::exists(dir / "ca.crt", error)) {
    contents->common = {"ca.crt", read(dir / "ca.crt")};
  }
  Trust trust;
  trust.contents_ = std::move(contents);
  return trust;
}

const Trust::Contents& Trust::contents() const {
  static const Contents& nobody = *new Contents;
  return contents_ ? *contents_ : nobody;
}

StatusOr<Vouched> Trust::Identify(std::string_view chain) const {
  ASSIGN_OR_RETURN(const auto certificates, ParseCertificates(chain, "the TLS handshake"));
  const std::string name = CommonName(*certificates[0]);
  const Status dated = CheckDates(*certificates[0], "");
  const StatusOr<absl::Time> until = name.empty() ? InvalidArgument("has no common name")
                                     : dated.ok() ? contents().Vouch(certificates, name)
                                                  : dated;
  if (until.ok()) return Vouched{name, *until};
  return Error(StatusCode::kUnauthenticated, "the certificate of {} {}", Excerpt(name),
               Message(until.status()));
}

bool Trust::Admits(const std::string& name) const {
  const auto is_pin = [&](const Certificate& pin) { return CommonName(*pin) == name; };
  const auto lists = [&](const Authority& authority) { return authority.names.contains(name); };
  return contents().common || std::ranges::any_of(contents().pinned, is_pin) ||
         std::ranges::any_of(contents().authorities, lists);
}

bool Trust::empty() const {
  return contents().pinned.empty() && contents().authorities.empty() && !contents().common;
}

bool Trust::has_only_common_authority() const {
  return contents().pinned.empty() && contents().authorities.empty() && contents().common;
}

const std::vector<Status>& Trust::faults() const { return contents().faults; }

std::vector<std::string> Trust::Describe() const {
  std::vector<std::string> lines;
  for (const Certificate& pin : contents().pinned) lines.push_back("pinned: " + Summary(*pin));
  const auto add = [&](const Authority& authority, const std::string& names) {
    for (const Certificate& root : authority.certificates) {
      lines.push_back(fmt::format("{}, for {}: {}", authority.file, names, Summary(*root)));
    }
  };
  for (const Authority& authority : contents().authorities) {
    add(authority, fmt::to_string(fmt::join(authority.names, ", ")));
  }
  if (contents().common) add(*contents().common, "any other name");
  return lines;
}

}  // namespace moose
