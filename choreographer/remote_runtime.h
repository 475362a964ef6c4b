// Runs programs on `moose-worker` processes.
#pragma once

#include <absl/time/time.h>

#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "certs/credentials.h"
#include "choreographer/runtime.h"
#include "choreographer/worker_status.h"
#include "networking/limits.h"

namespace moose {

// Thread-safe. Dials a worker when it is first needed, and again after it was lost. Does not
// survive `fork`.
class RemoteRuntime : public Runtime {
 public:
  // The worker of a member without an identity must bear the role's name or its endpoint in its
  // certificate. Without credentials nothing is encrypted, and every endpoint must be on loopback.
  // `limits.patience` is how long a worker that has not started yet is waited for.
  static StatusOr<std::unique_ptr<RemoteRuntime>> Create(std::vector<Member> members,
                                                         std::optional<Credentials> credentials,
                                                         const NetworkLimits& limits = {});

  // Run ends the session if this process stops or goes away. A launched session goes on, and each
  // worker keeps its outcome for an hour, for this identity alone. Returns the session's id once
  // every party has accepted it.
  virtual StatusOr<std::string> Launch(const Submission& submission, std::stop_token stop = {}) = 0;

  // Waits for a launched session. Neither `timeout` nor `stop` ends it, and it can be asked again.
  virtual StatusOr<RunResult> Results(std::string_view session_id,
                                      absl::Duration timeout = absl::InfiniteDuration(),
                                      std::stop_token stop = {}) = 0;

  // Ends a session at every party. One that has already ended is left as it is.
  virtual Status Abort(std::string_view session_id) = 0;

  // What each member's worker says of itself, in the order of the members.
  virtual std::vector<StatusOr<WorkerStatus>> AskWorkers(absl::Duration timeout) = 0;
};

}  // namespace moose
