#pragma once

#include <map>
#include <memory>
#include <string>

#include "choreographer/runtime.h"
#include "worker/memory_storage.h"
#include "worker/storage.h"

namespace moose {

// An empty store in memory, whose errors say how to give the role a folder.
MemoryStorage NoFolder(const std::string& role);

// Each role is played by the identity of its own name.
StatusOr<std::vector<Job>> LocalJobs(const Submission& submission);

// All parties in this process, one thread each, on the same code as workers. The user is every
// party's owner here, so errors keep their PrivateDetail.
class LocalRuntime : public Runtime {
 public:
  // A role that `storage` lacks starts each run with an empty store in memory, whose contents
  // come back in RunResult::saved.
  explicit LocalRuntime(std::map<std::string, std::shared_ptr<Storage>> storage = {});

  StatusOr<RunResult> Run(const Submission& submission, std::stop_token stop = {}) override;

 private:
  std::vector<SessionState> Running() override { return engine_.Running(); }

  const std::map<std::string, std::shared_ptr<Storage>> storage_;
  const std::unique_ptr<Network> network_;
  Engine engine_;
};

}  // namespace moose
