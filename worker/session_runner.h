#pragma once

#include <absl/time/time.h>

#include <atomic>
#include <functional>
#include <stop_token>

#include "networking/transport.h"
#include "worker/consent/gate.h"
#include "worker/engine.h"

namespace moose {

struct SessionTotals {
  int64_t succeeded = 0, failed = 0;
  // Of those that succeeded.
  int64_t reran = 0, bytes_sent = 0, rounds = 0;
  double seconds = 0, compile_seconds = 0;
};

// What a worker does around each job, wherever the job came from. Thread-safe.
class SessionRunner {
 public:
  SessionRunner(Transport& transport, Network& network, ConsentGate& gate)
      : transport_(transport), network_(network), engine_(network), gate_(gate) {}

  // Refuses a job that is meant for another worker, or has an endpoint that may not be dialled.
  Status Check(const Job& job) const;

  // Logs the outcome, private detail included. No failure brings the worker down. `admitted` is
  // called once the job has the consent that it needs.
  StatusOr<PartyResult> Run(const Job& job, std::stop_token stop,
                            const std::function<void()>& admitted = nullptr);

  std::vector<SessionState> Running() const { return engine_.Running(); }
  SessionTotals Totals() const;

 private:
  void Count(const StatusOr<PartyResult>& outcome);
  StatusOr<PartyResult> RunWithConsent(const Job& job, std::stop_token stop,
                                       const std::function<void()>& admitted);
  void TrimWhenIdle();

  Transport& transport_;
  Network& network_;
  Engine engine_;
  ConsentGate& gate_;
  mutable std::mutex mutex_;  // Guards the totals.
  SessionTotals totals_;
  std::atomic<int> running_ = 0;
  std::atomic<uint64_t> finished_ = 0;
  std::atomic<bool> trim_is_due_ = false;
};

}  // namespace moose
