#pragma once

#include <absl/time/time.h>

#include <functional>
#include <memory>
#include <mutex>
#include <string>

#include "certs/credentials.h"

namespace moose {

// A running process's credentials, which follow the files that they came from. Thread-safe.
class Keyring {
 public:
  using Warn = std::function<void(const std::string&)>;

  static constexpr absl::Duration kWarnBeforeExpiry = absl::Hours(30 * 24);

  // `warn` may be null. It hears of faulty files, changes and a coming expiry.
  Keyring(Credentials credentials, Warn warn);

  std::shared_ptr<const Credentials> current() const;

  // Returns whether the files have changed. If the process's own are faulty it keeps those that
  // it has, but whom it trusts changes all the same. Call it from one thread at a time.
  bool Refresh();

  // As Trust::Identify, and it knows the process's own certificate too. Refusals go to `warn`, but
  // not the same one over and over.
  StatusOr<Vouched> Identify(std::string_view chain);

 private:
  const Warn warn_;
  std::string files_;  // Names, sizes and times.
  bool refused_own_ = false;
  absl::Time next_expiry_warning_ = absl::InfinitePast();

  mutable std::mutex mutex_;  // Guards what follows.
  std::shared_ptr<const Credentials> current_;
  std::string last_refusal_;
  absl::Time last_refused_ = absl::InfinitePast();
};

}  // namespace moose
