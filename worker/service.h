// The choreography service: takes jobs from the choreographer, and answers with their outcomes.
#pragma once

#include <memory>
#include <string>

#include "networking/transport.h"
#include "worker/session_runner.h"

namespace moose {

class Service {
 public:
  // Made before the transport starts, and destroyed after it has shut down. Under TLS only
  // `choreographer` is served; without it there is no identity to check.
  static std::unique_ptr<Service> Create(Transport& transport, SessionRunner& runner,
                                         std::string choreographer, size_t max_sessions);
  virtual ~Service() = default;

  // Waits until the running sessions have ended and their answers are queued.
  virtual void Drain() = 0;
};

}  // namespace moose
