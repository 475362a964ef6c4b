#include "certs/keyring.h"

#include <absl/time/clock.h>
#include <sys/stat.h>

#include <utility>

#include "certs/pem.h"

namespace moose {
namespace {

namespace fs = std::filesystem;

std::string Listing(const fs::path& dir) {
  std::string listing;
  for (const fs::path& folder : {dir, dir / kPinnedFolder, dir / kAuthoritiesFolder}) {
    std::error_code error;
    for (fs::directory_iterator file(folder, error), end; !error && file != end;
         file.increment(error)) {
      struct stat info{};
      stat(file->path().c_str(), &info);
      listing += fmt::format("{} {} {} {}.{}\n", file->path().string(), info.st_ino, info.st_size,
                             info.st_ctim.tv_sec, info.st_ctim.tv_nsec);
    }
  }
  return listing;
}

std::string_view Leaf(std::string_view chain) { return chain.substr(0, chain.find("-----END")); }

}  // namespace

Keyring::Keyring(Credentials credentials, Warn warn)
    : warn_(warn ? std::move(warn) : [](const std::string&) {}),
      current_(std::make_shared<const Credentials>(std::move(credentials))) {}

std::shared_ptr<const Credentials> Keyring::current() const {
  const std::lock_guard lock(mutex_);
  return current_;
}

bool Keyring::Refresh() {
  const std::shared_ptr<const Credentials> old = current();
  if (const absl::Time now = absl::Now();
      now > std::max(old->expiry - kWarnBeforeExpiry, next_expiry_warning_)) {
    next_expiry_warning_ = now + absl::Hours(24);
    warn_(fmt::format("the certificate of '{}' expires on {}: replace it before then",
                      old->identity, Date(old->expiry)));
  }
  if (old->dir.empty()) return false;
  std::string files = Listing(old->dir);
  const bool changed = files != std::exchange(files_, files);
  // Time alone can mend a refusal: a certificate's first day comes.
  if (!changed && !refused_own_) return false;

  StatusOr<Credentials> loaded = LoadOwnCredentials(old->dir, old->identity);
  refused_own_ = !loaded.ok();
  if (refused_own_) {
    if (!changed) return false;
    warn_(fmt::format("{}; the certificate from before stays in use", Message(loaded.status())));
    loaded = *old;
    loaded->trust = Trust::Load(old->dir);
  } else if (loaded->certificate != old->certificate) {
    next_expiry_warning_ = absl::InfinitePast();
    warn_(fmt::format("now using a new certificate, valid until {}", Date(loaded->expiry)));
  }
  for (const Status& fault : loaded->trust.faults()) warn_(Message(fault));
  const std::lock_guard lock(mutex_);
  current_ = std::make_shared<const Credentials>(*std::move(loaded));
  return true;
}

StatusOr<Vouched> Keyring::Identify(std::string_view chain) {
  const std::shared_ptr<const Credentials> own = current();
  if (Leaf(chain) == Leaf(own->certificate) && absl::Now() < own->expiry) {
    return Vouched{own->identity, own->expiry};
  }
  StatusOr<Vouched> vouched = own->trust.Identify(chain);
  if (vouched.ok()) return vouched;
  const std::string refusal = Message(vouched.status());
  const absl::Time now = absl::Now();
  const std::lock_guard lock(mutex_);
  if (now - last_refused_ >
      (refusal == last_refusal_ ? absl::Minutes(1) : absl::Milliseconds(20))) {
    last_refusal_ = refusal;
    last_refused_ = now;
    warn_("refused a connection: " + refusal);
  }
  return vouched;
}

}  // namespace moose
