#pragma once

#include <absl/time/time.h>

#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <vector>

#include "choreographer/worker_client.h"
#include "networking/rendezvous.h"

namespace moose {

// One role's worker, and how far the exchange with it has come.
struct Party {
  Member member;  // With the exact identity, once reached.
  WorkerClient* worker = nullptr;
  std::string instance;  // Of the process, once reached.
  Status status;         // Of reaching it and of the link.
  std::optional<Reply> reply;
  uint64_t ticket = 0;
  bool busy = false;
};

// Talks to several parties at once, for one caller. What is unanswered when it is destroyed is
// cancelled, which ends the sessions that it started.
class Gathering {
 public:
  Gathering(EventLoop& loop, std::vector<Party> parties, std::stop_token stop);
  ~Gathering();

  // These, and the callbacks, run under the loop's guard.

  std::vector<Party>& parties() { return parties_; }
  // Connects, and checks the name in the worker's certificate.
  void Reach(Party& party, std::function<void()> then = {});
  void Ask(Party& party, const Request& request, std::function<void()> then = {});
  // Also cancels what was answered.
  void TakeBack();

  // Waits until `verdict` gives one, which is asked under the guard after each step.
  using Verdict = std::function<std::optional<Status>()>;
  Status Await(absl::Time deadline, Verdict verdict);

  // The first error in time, or OK once nobody is busy.
  std::optional<Status> AllOrFirstError() const;

 private:
  void Step(Party& party, const Status& status, const std::function<void()>& then);
  Status TimedOut() const;

  EventLoop& loop_;
  std::vector<Party> parties_;
  const std::unique_ptr<Signal> signal_;
  const std::stop_token stop_;
  Verdict verdict_;
  Status first_error_;
};

// A party's own error, or that of its link.
Status ErrorOf(const Party& party);

}  // namespace moose
