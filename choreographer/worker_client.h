#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "networking/transport.h"
#include "worker/messages.h"

namespace moose {

// The link to one worker, and the requests under way on it. Used under the event loop's guard. The
// caller picks a new ticket for each call. A callback may run before the call returns.
class WorkerClient {
 public:
  using OnReached = std::function<void(const StatusOr<Remote>&)>;
  using OnReply = std::function<void(StatusOr<Reply>)>;

  WorkerClient(Transport& transport, std::string endpoint)
      : transport_(transport), endpoint_(std::move(endpoint)) {}

  // Makes sure of a link that works, and waits for a worker that has not started yet.
  void Reach(uint64_t ticket, OnReached then);

  // Only of the process that Reach found, whose identity the caller has checked.
  void Ask(uint64_t ticket, const std::string& instance, const Request& request, OnReply then);

  // No callback follows. The worker ends the session that the request started, if any.
  void Cancel(uint64_t ticket);

  // Notes that this worker is being sent the program, and returns whether it had been before.
  bool NoteProgram(const std::string& fingerprint);

  // Why there is no link yet; OK if there is one or nothing has failed.
  const Status& dial_failure() const { return dial_failure_; }

 private:
  struct Reaching {
    absl::Time since;
    OnReached then;
  };

  void Dial();
  void Adopt(const std::shared_ptr<Link>& link);
  void OnEnd(const Status& status);
  bool ShouldRedial(const Status& failure);
  void GiveUp(absl::Time cutoff, const Status& failure);

  Transport& transport_;
  const std::string endpoint_;
  std::shared_ptr<Link> link_;
  absl::Time last_reply_ = absl::InfinitePast();
  bool dialling_ = false;
  Status dial_failure_;
  std::map<uint64_t, Reaching> reaching_;  // Tickets rise, so the oldest is first.
  std::map<uint64_t, OnReply> asking_;
  absl::flat_hash_set<std::string> programs_;
};

}  // namespace moose
