#include "choreographer/local_runtime.h"

#include <mutex>
#include <new>
#include <thread>

namespace moose {
namespace {

StatusOr<PartyResult> RunParty(Engine& engine, const Job& job, Storage& storage,
                               std::stop_token stop) {
  try {
    return engine.Run(job, storage, std::move(stop));
  } catch (const std::bad_alloc&) {
    return Error(StatusCode::kResourceExhausted, "{} ran out of memory", job.role);
  }
}

}  // namespace

MemoryStorage NoFolder(const std::string& role) {
  return MemoryStorage(fmt::format("{0} has no files; add --storage {0}=DIR", role));
}

StatusOr<std::vector<Job>> LocalJobs(const Submission& submission) {
  std::vector<Member> members;
  for (const std::string& role : submission.program->graph.roles) members.push_back({role, role});
  return SplitIntoJobs(submission, members);
}

LocalRuntime::LocalRuntime(std::map<std::string, std::shared_ptr<Storage>> storage)
    : storage_(std::move(storage)), network_(NewLocalNetwork()), engine_(*network_) {}

StatusOr<RunResult> LocalRuntime::Run(const Submission& submission, std::stop_token stop) {
  ASSIGN_OR_RETURN(const std::vector<Job> jobs, LocalJobs(submission));

  std::stop_source stop_all;
  const std::stop_callback forward(stop, [&] { stop_all.request_stop(); });
  std::mutex mutex;
  RunResult result;
  Status cause;
  const auto play = [&](const Job& job) {
    MemoryStorage memory = NoFolder(job.role);
    const auto own = storage_.find(job.role);
    StatusOr<PartyResult> party =
        RunParty(engine_, job, own == storage_.end() ? memory : *own->second, stop_all.get_token());
    const std::lock_guard lock(mutex);
    if (party.ok()) {
      result.outputs.merge(party->outputs);
      result.stats[job.role] = party->stats;
      if (NamedTensors saved = memory.TakeAll(); !saved.empty()) result.saved[job.role] = saved;
      return;
    }
    // A peer may pass the cause on before its owner returns it, but only the owner has its detail.
    if (cause.ok() || (PrivateDetail(cause).empty() && !PrivateDetail(party.status()).empty())) {
      cause = party.status();
    }
    stop_all.request_stop();
  };
  {
    std::vector<std::jthread> threads;
    for (const Job& job : jobs) threads.emplace_back(play, std::cref(job));
  }
  RETURN_IF_ERROR(cause);
  return result;
}

}  // namespace moose
