#pragma once

#include <absl/container/flat_hash_set.h>
#include <absl/hash/hash.h>

#include <string_view>
#include <utility>

#include "ir/status.h"

namespace moose {

// Which roles took part in which sessions, in bounded memory. Forgetting the oldest is safe: keys
// are fresh in every session, whatever its id.
class RecentSessions {
 public:
  bool Has(std::string_view id, std::string_view role) const {
    const size_t hash = absl::HashOf(id, role);
    return newer_.contains(hash) || older_.contains(hash);
  }

  Status Add(std::string_view id, std::string_view role) {
    if (Has(id, role)) {
      return Error(StatusCode::kAlreadyExists,
                   "{} has already taken part in session '{}'; choose a new session id", role, id);
    }
    if (newer_.size() == kAtLeast) older_ = std::exchange(newer_, {});
    newer_.insert(absl::HashOf(id, role));
    return OkStatus();
  }

 private:
  static constexpr size_t kAtLeast = 200'000;

  absl::flat_hash_set<size_t> newer_, older_;
};

}  // namespace moose
