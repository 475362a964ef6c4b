// Parties that each have an engine and a store of their own, on a network that records them.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "tests/support/program_text.h"

namespace moose::test {

struct Sent {
  std::string run;  // The session id, with "/careful" for a re-run.
  std::string from, to;
  uint64_t key;
  size_t size;
  Buffer payload;  // Kept only up to a megabyte.
  int frame;       // Counts the sender's flushes.

  // Whether a plan sent it, as opposed to the handshake, a Select's count or the commit.
  bool is_of_plan() const;
  bool is_careful() const { return run.ends_with("/careful"); }
};

struct Outcome {
  std::map<std::string, StatusOr<PartyResult>> parties;
  std::map<std::string, NamedTensors> saved;  // By role, if it saved anything.
  std::vector<Sent> sent;                     // Each sender's are in its order.
  std::vector<Status> aborts;                 // As they were handed to the network.

  // The first party's error, if any failed.
  Status status() const;
  const Tensor& output(const std::string& tag = "y") const;
  // The sum of the parties' own counters.
  int64_t bytes_sent() const;
  std::vector<Sent> OfPlans() const;
};

class Cluster {
 public:
  // Hooks run on the party's thread, and may block it.
  struct Hooks {
    std::function<void(const Sent&, Rendezvous&, int peer)> before_send;
    std::function<void(const std::string& role, uint64_t key)> before_receive;
  };

  Cluster();
  ~Cluster();

  // A role's identity is its name. A run that takes a minute has hung, and times out.
  static std::vector<Job> Jobs(const Submission& submission);
  static std::vector<Job> Jobs(const ProgramText& program, Guard guard = Guard::kFast);

  Outcome Run(const std::vector<Job>& jobs, Hooks hooks = {});

 private:
  class Wiretap;
  std::unique_ptr<Wiretap> network_;
  std::map<std::string, Engine> engines_;
};

}  // namespace moose::test
