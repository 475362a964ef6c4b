// A worker process, from its flags to its exit.
#pragma once

#include <string>
#include <vector>

#include "ir/status.h"

namespace moose {

// An empty string is a flag that was not given.
struct WorkerFlags {
  std::string identity;
  int port = 50000;
  std::string listen;
  std::string certs;
  std::string choreographer;
  std::vector<std::string> peers;  // NAME=HOST:PORT
  std::string storage;
  std::string state;
  std::string metrics;  // ADDRESS:PORT
  std::string log_format = "text";
  bool insecure = false;
  bool telemetry = false;
  std::string sessions;
  bool ignore_existing = false;
  bool no_listen = false;
  size_t max_sessions = 1024;
  int keep_results_seconds = 3600;
};

// Serves until SIGTERM or SIGINT, or under `no_listen` until the sessions have run. Call it before
// the process has a second thread.
Status RunWorker(const WorkerFlags& flags);

}  // namespace moose
