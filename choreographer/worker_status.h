#pragma once

#include <absl/time/time.h>

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "certs/credentials.h"
#include "worker/activity.h"

namespace moose {

class Transport;

struct WorkerStatus {
  std::string identity;  // From its certificate.
  std::string version;
  absl::Duration uptime;
  std::optional<absl::Time> certificate_expiry;
  int64_t running = 0;
  std::vector<SessionState> sessions;  // Only told to its choreographer and to its own identity.
};

// Asks all the workers at once, and does not wait for one that has not started.
std::vector<StatusOr<WorkerStatus>> AskWorkers(Transport& transport,
                                               std::span<const std::string> endpoints,
                                               absl::Duration timeout);

}  // namespace moose
