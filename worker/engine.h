// One party's share of a session. Workers and in-process runs both go through here.
#pragma once

#include <absl/time/time.h>

#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <stop_token>
#include <string>
#include <vector>

#include "compiler/options.h"
#include "compiler/program.h"
#include "networking/rendezvous.h"
#include "worker/activity.h"
#include "worker/storage.h"

namespace moose {

using NamedTensors = std::map<std::string, Tensor>;

struct Job {
  std::string session_id;
  std::shared_ptr<const Program> program;
  CompileOptions options;
  std::vector<Member> members;  // At least the program's roles, in any order.
  std::string submitter;        // The choreographer's identity, as this party verified it.
  std::string role;             // The one to play here.
  NamedTensors arguments;       // Only this role's.
  absl::Time deadline = absl::InfiniteFuture();
  bool trace = false;
};

struct PartyStats {
  double seconds = 0;  // From holding the clear inputs to the last result, compiling included.
  double compile_seconds = 0;
  int64_t bytes_sent = 0;         // To other parties: all payloads, the handshake's too.
  int64_t rounds = 0;             // Dependent message delays after the handshake.
  int64_t peak_memory_bytes = 0;  // Of the whole process, since it started.
  bool reran_carefully = false;
  std::vector<Span> trace;  // If the job asked for it.
};

struct PartyResult {
  NamedTensors outputs;  // By tag; units are left out.
  PartyStats stats;
};

class PlanCache;

// Thread-safe: sessions run concurrently, each on its caller's thread, and share compiled plans.
class Engine {
 public:
  explicit Engine(Network& network);
  ~Engine();

  // An error here ends the session at every party, and names the party and the operation. Its
  // PrivateDetail is for this party's log alone.
  StatusOr<PartyResult> Run(const Job& job, Storage& storage, std::stop_token stop = {});

  // Takes no part, and ends the session at the other parties with this reason.
  void Refuse(const Job& job, const Status& reason);

  std::vector<SessionState> Running() const;

 private:
  struct Underway {
    const Job& job;
    const Activity& activity;
    absl::Time start;
  };

  mutable std::mutex mutex_;  // Guards the list.
  std::list<Underway> running_;
  Network& network_;
  std::unique_ptr<PlanCache> plans_;
};

}  // namespace moose
