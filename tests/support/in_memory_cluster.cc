#include "tests/support/in_memory_cluster.h"

#include <mutex>
#include <thread>

namespace moose::test {
namespace {

// Where the engine's own message keys start.
constexpr uint64_t kEngineKeys = uint64_t{1} << 60;

struct Log {
  Cluster::Hooks hooks;
  std::mutex mutex;
  Outcome outcome;
};

class TappedSeat : public Rendezvous {
 public:
  TappedSeat(std::unique_ptr<Rendezvous> inner, Log& log, std::string_view run,
             std::span<const Member> members, int self)
      : inner_(std::move(inner)),
        log_(log),
        run_(run),
        members_(members.begin(), members.end()),
        role_(members[self].role) {}

  void Send(int peer, uint64_t key, Buffer payload) override {
    const Buffer kept = payload.size() <= 1 << 20 ? payload : Buffer();
    const Sent sent{run_, role_, members_[peer].role, key, payload.size(), kept, frame_};
    if (log_.hooks.before_send) log_.hooks.before_send(sent, *inner_, peer);
    inner_->Send(peer, key, std::move(payload));
    const std::lock_guard lock(log_.mutex);
    log_.outcome.sent.push_back(sent);
  }
  void Flush() override {
    ++frame_;
    inner_->Flush();
  }
  StatusOr<Buffer> Receive(int peer, uint64_t key) override {
    Flush();
    if (log_.hooks.before_receive) log_.hooks.before_receive(role_, key);
    return inner_->Receive(peer, key);
  }
  void Abort(const Status& reason) override {
    inner_->Abort(reason);
    const std::lock_guard lock(log_.mutex);
    log_.outcome.aborts.push_back(reason);
  }
  Status status() const override { return inner_->status(); }

 private:
  std::unique_ptr<Rendezvous> inner_;
  Log& log_;
  std::string run_;
  std::vector<Member> members_;
  std::string role_;
  int frame_ = 0;
};

struct SavesInMemory : Storage {
  StatusOr<Tensor> Load(std::string_view key, std::string_view, DType) override {
    return Error(StatusCode::kNotFound, "there is no {}", key);
  }
  StatusOr<Reservation> Reserve(std::string_view) override { return std::make_shared<int>(); }
  Status CheckSave(std::string_view, const TensorType&) override { return OkStatus(); }
  StatusOr<Publish> Prepare(std::string_view key, const Tensor& value) override {
    return Publish([this, key = std::string(key), value] {
      saved[key] = value;
      return OkStatus();
    });
  }
  NamedTensors saved;
};

}  // namespace

bool Sent::is_of_plan() const { return key < kEngineKeys; }

Status Outcome::status() const {
  for (const auto& [role, result] : parties) RETURN_IF_ERROR(result.status());
  return OkStatus();
}

const Tensor& Outcome::output(const std::string& tag) const {
  for (const auto& [role, result] : parties) {
    if (result.ok() && result->outputs.contains(tag)) return result->outputs.at(tag);
  }
  throw std::out_of_range(fmt::format("no output {}: {}", tag, Message(status())));
}

int64_t Outcome::bytes_sent() const {
  int64_t bytes = 0;
  for (const auto& [role, result] : parties) bytes += result.value().stats.bytes_sent;
  return bytes;
}

std::vector<Sent> Outcome::OfPlans() const {
  std::vector<Sent> of_plans;
  std::ranges::copy_if(sent, std::back_inserter(of_plans), &Sent::is_of_plan);
  return of_plans;
}

class Cluster::Wiretap : public Network {
 public:
  StatusOr<std::unique_ptr<Rendezvous>> Join(std::string_view run, std::span<const Member> members,
                                             int self, absl::Time deadline) override {
    ASSIGN_OR_RETURN(auto seat, inner_->Join(run, members, self, deadline));
    return std::make_unique<TappedSeat>(std::move(seat), *log, run, members, self);
  }

  Log* log = nullptr;

 private:
  std::unique_ptr<Network> inner_ = NewLocalNetwork();
};

Cluster::Cluster() : network_(std::make_unique<Wiretap>()) {}
Cluster::~Cluster() = default;

std::vector<Job> Cluster::Jobs(const Submission& submission) {
  std::vector<Member> members;
  for (const std::string& role : submission.program->graph.roles) members.push_back({role, role});
  Submission limited = submission;
  limited.timeout = absl::Minutes(1);
  return SplitIntoJobs(limited, members).value();
}

std::vector<Job> Cluster::Jobs(const ProgramText& program, Guard guard) {
  return Jobs({program.Parse().value(), program.arguments(), {guard}});
}

Outcome Cluster::Run(const std::vector<Job>& jobs, Hooks hooks) {
  Log log{std::move(hooks)};
  network_->log = &log;
  std::vector<std::jthread> threads;
  for (const Job& job : jobs) {
    Engine& engine = engines_.try_emplace(job.role, *network_).first->second;
    threads.emplace_back([&] {
      SavesInMemory storage;
      StatusOr<PartyResult> result = engine.Run(job, storage);
      const std::lock_guard lock(log.mutex);
      log.outcome.parties.emplace(job.role, std::move(result));
      if (!storage.saved.empty()) log.outcome.saved[job.role] = storage.saved;
    });
  }
  threads.clear();
  return std::move(log.outcome);
}

}  // namespace moose::test
