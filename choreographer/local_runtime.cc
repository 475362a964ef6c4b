#include "choreographer/local_runtime.h"

#include <mutex>
#include <new>
#include <thread>

namespace moose {
namespace {

// Holds any value under any key.
class MemoryStorage : public Storage {
 public:
  explicit MemoryStorage(std::string role) : role_(std::move(role)) {}

  StatusOr<Tensor> Load(std::string_view key, std::string_view, DType dtype) override {
    const std::lock_guard lock(mutex_);
    const auto found = values_.find(std::string(key));
    if (found == values_.end()) {
      return Error(StatusCode::kNotFound, "{:?}: {} has no files; add --storage {}=DIR", key, role_,
                   role_);
    }
    if (found->second.dtype() != dtype) {
      return InvalidArgument("{:?} holds {}, not {}", key, Name(found->second.dtype()),
                             Name(dtype));
    }
    return found->second;
  }

  Status CheckSave(std::string_view, const TensorType&) override { return OkStatus(); }

  Status Save(std::string_view key, const Tensor& value) override {
    const std::lock_guard lock(mutex_);
    values_[std::string(key)] = value;
    return OkStatus();
  }

  NamedTensors TakeAll() {
    const std::lock_guard lock(mutex_);
    return std::exchange(values_, {});
  }

 private:
  const std::string role_;
  std::mutex mutex_;
  NamedTensors values_;
};

StatusOr<PartyResult> RunParty(Engine& engine, const Job& job, Storage& storage,
                               std::stop_token stop) {
  try {
    return engine.Run(job, storage, std::move(stop));
  } catch (const std::bad_alloc&) {
    return Error(StatusCode::kResourceExhausted, "{} ran out of memory", job.role);
  }
}

}  // namespace

LocalRuntime::LocalRuntime(std::map<std::string, std::shared_ptr<Storage>> storage)
    : storage_(std::move(storage)), network_(NewLocalNetwork()), engine_(*network_) {}

StatusOr<RunResult> LocalRuntime::Run(const Submission& submission, std::stop_token stop) {
  std::vector<Member> members;
  for (const std::string& role : submission.program->graph.roles) members.push_back({role, role});
  ASSIGN_OR_RETURN(const std::vector<Job> jobs, SplitIntoJobs(submission, members));

  std::stop_source stop_all;
  const std::stop_callback forward(stop, [&] { stop_all.request_stop(); });
  std::mutex mutex;
  RunResult result;
  Status cause;
  const auto play = [&](const Job& job) {
    MemoryStorage memory(job.role);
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
