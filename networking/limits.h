// What a peer may make this process hold, and how long it is waited for. See docs/limits.md.
#pragma once

#include <absl/time/time.h>

#include <cstddef>

#include "ir/memory.h"

namespace moose {

struct NetworkLimits {
  // For a process that has not started yet.
  absl::Duration patience = absl::Seconds(30);
  // Messages for runs that have not been joined here: how long, and how much from one identity.
  absl::Duration early_lifetime = absl::Minutes(10);
  size_t early_bytes = MemoryLimit() / 64;
  // Values that one run has not asked for yet, and values on their way in from one identity.
  size_t unread_bytes = MemoryLimit() / 2;
};

}  // namespace moose
