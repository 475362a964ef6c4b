// Real `moose-worker` processes on loopback, with mutual TLS.
#pragma once

#include <gtest/gtest.h>

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "choreographer/remote_runtime.h"
#include "tests/programs/process.h"
#include "tests/temp_folder.h"

namespace moose {

// Waits until the process has logged the text; false if it has not in 20 s.
bool AwaitLog(const Process& process, std::string_view text);

// Waits until a worker listens, and returns where.
std::string AwaitEndpoint(const Process& worker);

// `alice`, `bob` and `carole`, whose choreographer is `analyst`. `dave` has a certificate too.
class Cluster {
 public:
  Cluster();

  // Starts the role's worker, in place of and on the port of an earlier one. `flags` replace the
  // usual `--choreographer analyst`.
  void Start(const std::string& role,
             std::vector<std::string> flags = {"--choreographer", "analyst"});

  // Stops the role's worker until it is sent SIGCONT.
  void Freeze(const std::string& role);

  Process& worker(const std::string& role) { return *workers_.at(role); }
  const std::vector<Member>& members() const { return members_; }

  // Has `certs/`, the file `cluster.session`, and each role's storage under the role's name.
  const TempFolder& folder() const { return folder_; }

  std::string StateOf(const std::string& role) const { return folder_ / (role + "-state"); }

  // Runs `moose approve` for the program's file at every worker.
  void Approve(const std::string& program, const std::vector<std::string>& flags = {}) const;

  Credentials CredentialsOf(const std::string& name) const;
  std::unique_ptr<RemoteRuntime> Connect(const std::string& name = "analyst",
                                         const NetworkLimits& limits = {}) const;

 private:
  void Spawn(const Member& member, std::vector<std::string> flags);

  TempFolder folder_;
  std::vector<Member> members_;
  std::map<std::string, std::unique_ptr<Process>> workers_;
};

// Alice's `x` times Bob's `y`, in secret, for Carole as `z`.
extern const char kProductProgram[];
// Lines to add to a program, so that it needs Alice's approval.
extern const char kSaveAtAlice[];

Submission SubmissionOf(std::string_view program, NamedTensors arguments = {});
Submission Product(double x, double y, std::string session_id = "");
// Minutes of matrix products, which need no arguments and little memory.
Submission LongJob();
Tensor Vector(const std::vector<double>& values);

// The result's one number, or NaN and a test failure.
double ProductIn(const StatusOr<RunResult>& result);

}  // namespace moose
