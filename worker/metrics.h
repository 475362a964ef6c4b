#pragma once

#include <memory>
#include <string>

#include "networking/transport.h"
#include "worker/session_runner.h"

namespace moose {

// Serves /metrics for Prometheus while it lives: counts and times, and no names from any session.
class MetricsServer {
 public:
  // `address` is HOST:PORT.
  static StatusOr<std::unique_ptr<MetricsServer>> Create(const std::string& address,
                                                         const Transport& transport,
                                                         const SessionRunner& runner);
  virtual ~MetricsServer() = default;
  virtual int port() const = 0;
};

}  // namespace moose
