#pragma once

#include <absl/time/time.h>

#include <atomic>
#include <stop_token>

#include "networking/transport.h"
#include "worker/engine.h"

namespace moose {

// What a worker does around each job, wherever the job came from. Thread-safe.
class SessionRunner {
 public:
  SessionRunner(Transport& transport, Network& network, Storage& storage)
      : transport_(transport), engine_(network), storage_(storage) {}

  // Refuses a job that is meant for another worker, or has an endpoint that may not be dialled.
  Status Check(const Job& job) const;

  // Logs the outcome, private detail included. No failure brings the worker down.
  StatusOr<PartyResult> Run(const Job& job, std::stop_token stop);

 private:
  void TrimWhenIdle();

  Transport& transport_;
  Engine engine_;
  Storage& storage_;
  std::atomic<int> running_ = 0;
  std::atomic<uint64_t> finished_ = 0;
  std::atomic<bool> trim_is_due_ = false;
};

}  // namespace moose
