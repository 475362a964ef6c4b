// The client library: hands a program to its parties and collects the outputs.
#pragma once

#include <absl/time/time.h>

#include <map>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "compiler/program.h"
#include "worker/engine.h"

namespace moose {

struct Submission {
  std::shared_ptr<const Program> program;
  NamedTensors arguments;
  CompileOptions options;
  std::string session_id;  // Empty for a fresh random one.
  absl::Duration timeout = absl::InfiniteDuration();
  bool trace = false;  // Fills PartyStats::trace.
};

struct RunResult {
  NamedTensors outputs;                     // By tag.
  std::map<std::string, PartyStats> stats;  // By role.
  // What roles without a storage folder saved in a run in this process, by role and key.
  std::map<std::string, NamedTensors> saved;
};

// Thread-safe. Keeps its connections and compiled plans from run to run.
class Runtime {
 public:
  virtual ~Runtime() = default;

  // The error is the one that ended the session, and not one that followed from it.
  virtual StatusOr<RunResult> Run(const Submission& submission, std::stop_token stop = {}) = 0;

  // How far the slowest party to a running session has come, from 0 to 1. Nothing if none runs it.
  std::optional<double> Progress(std::string_view session_id);

 private:
  virtual std::vector<SessionState> Running() = 0;
};

// Refuses a name that no Input has, used or not, and lists those that the program has.
Status CheckArgumentName(const Program& program, const std::string& name);

// One job for each role of the program, in its order, with only that role's arguments. Refuses an
// argument that is unknown, missing or of another dtype, and a role that `members` lacks.
StatusOr<std::vector<Job>> SplitIntoJobs(const Submission& submission,
                                         const std::vector<Member>& members);

}  // namespace moose
