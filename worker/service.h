// The choreography service: takes jobs from the choreographer, and answers with their outcomes.
#pragma once

#include <memory>
#include <string>

#include "networking/transport.h"
#include "worker/session_runner.h"

namespace moose {

struct ServiceOptions {
  std::string
      choreographer;  // Under TLS only it is served; without, there is no identity to check.
  size_t max_sessions;
  absl::Duration result_lifetime;  // Of launched sessions.
};

class Service {
 public:
  // Made before the transport starts, and destroyed after it has shut down.
  static std::unique_ptr<Service> Create(Transport& transport, SessionRunner& runner,
                                         ServiceOptions options);
  virtual ~Service() = default;

  // Waits until the running sessions have ended and their answers are queued.
  virtual void Drain() = 0;
};

}  // namespace moose
