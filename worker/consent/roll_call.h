// Lets a party learn that all others consent to a job before it spends one of a limited number of
// runs. Every party answers, but only one that has such a limit waits.
#pragma once

#include <memory>
#include <stop_token>
#include <vector>

#include "networking/rendezvous.h"
#include "worker/engine.h"

namespace moose {

// For a program that uses no file it sends nothing. The job must outlive it.
class RollCall {
 public:
  RollCall(Network& network, const Job& job) : network_(network), job_(job) {}

  // Says that this party consents, and waits until the others have. Fails with the first refusal.
  Status AwaitOthers(const std::stop_token& stop);

  // Says whether this party consents, and leaves.
  void Answer(const Status& verdict);

 private:
  Status Join();
  void SayYes();

  Network& network_;
  const Job& job_;
  std::unique_ptr<Rendezvous> rendezvous_;
  std::vector<int> others_;
};

}  // namespace moose
