#include "worker/engine.h"

#include <absl/cleanup/cleanup.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <fstream>
#include <set>

#include "compiler/lowering.h"
#include "ir/interruption.h"
#include "ir/quoting.h"
#include "worker/admission.h"
#include "worker/commit.h"
#include "worker/executor.h"
#include "worker/handshake.h"
#include "worker/inputs.h"
#include "worker/players.h"

namespace moose {
namespace {

using Clock = std::chrono::steady_clock;

// Each stage's plan has Plan::kKeys message keys, and the engine's own messages follow them all.
constexpr uint64_t kHandshakeKeys = uint64_t{1} << 60;
constexpr uint64_t kCountKeys = uint64_t{2} << 60;
constexpr uint64_t kDoneKeys = uint64_t{3} << 60;
constexpr int kMostStages = 256;

double SecondsSince(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

// Not getrusage's, which counts the process that started this one too. Reading it costs a twentieth
// of a small session, so those that end together share a reading.
int64_t PeakMemoryBytes() {
  constexpr auto kFreshFor = std::chrono::milliseconds(20);
  static std::atomic<Clock::time_point> read_at;
  static std::atomic<int64_t> bytes;
  if (Clock::now() < read_at.load() + kFreshFor) return bytes;
  std::ifstream status("/proc/self/status");
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with("VmHWM:")) bytes = std::atoll(line.c_str() + 6) * 1024;
  }
  read_at = Clock::now();
  return bytes;
}

// One party that played two of the three roles would hold every share.
Status CheckThreeParties(const Graph& graph, const std::vector<Member>& members) {
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (graph[id].placement.kind != Placement::Kind::kReplicated) continue;
    const auto& roles = graph[id].placement.roles;
    for (int i = 0; i < 3; ++i) {
      const Member &one = members[roles[i]], &next = members[roles[(i + 1) % 3]];
      if (one.identity != next.identity) continue;
      return InvalidArgument("{}: {} plays both {} and {}, and so would learn every secret",
                             graph.Describe(id), Excerpt(one.identity), SpellRole(one.role),
                             SpellRole(next.role));
    }
  }
  return OkStatus();
}

// One role's part in one session: a run, and a careful run if the first one trips the guard.
class Party {
 public:
  Party(const Job& job, std::vector<Member> members, RoleId self, Network& network,
        PlanCache& plans, Storage& storage, std::stop_token stop)
      : job_(job),
        graph_(job.program->graph),
        members_(std::move(members)),
        self_(self),
        network_(network),
        plans_(plans),
        storage_(storage),
        stop_(std::move(stop)),
        activity_(job.trace) {}

  const Activity& activity() const { return activity_; }

  StatusOr<PartyResult> Run() {
    ASSIGN_OR_RETURN(std::unique_ptr<Rendezvous> rendezvous, Join(""));
    Status status = RunOrAbort(*rendezvous, job_.options.guard);
    if (!status.ok() && job_.options.guard == Guard::kFast) {
      const StatusOr<std::unique_ptr<Rendezvous>> again = Join("/careful");
      if (status.code() == kGuardTripped) {
        RETURN_IF_ERROR(again.status());
        result_.stats.reran_carefully = true;
        status = RunOrAbort(**again, Guard::kCareful);
      } else if (again.ok()) {  // A peer may have heard of a tripped guard first, and wait here.
        (*again)->Abort(Status(status.code(), status.message()));
      }
    }
    if (status.code() == kGuardTripped) {
      return InvalidArgument(
          "{}. The program was lowered with fast checks, and cannot run "
          "carefully: submit its source, or compile it with --guard careful",
          Message(status));
    }
    RETURN_IF_ERROR(status);
    result_.stats.seconds = SecondsSince(start_);
    result_.stats.peak_memory_bytes = PeakMemoryBytes();
    result_.stats.trace = activity_.Finish();
    return std::move(result_);
  }

 private:
  StatusOr<std::unique_ptr<Rendezvous>> Join(std::string_view suffix) {
    auto joined =
        network_.Join(job_.session_id + std::string(suffix), members_, self_, job_.deadline);
    if (!joined.ok()) return At(SpellRole(job_.role), joined.status());
    return joined;
  }

  Status RunOrAbort(Rendezvous& rendezvous, Guard guard) {
    const std::stop_callback cancel(stop_, [&] {
      rendezvous.Abort(
          Error(StatusCode::kCancelled, "{}: the session was cancelled", SpellRole(job_.role)));
    });
    const Interruptible::Check check = [&] {
      if (absl::Now() < job_.deadline) return rendezvous.status();
      return Error(StatusCode::kDeadlineExceeded, "the session timed out while it was at work");
    };
    Status status;
    try {
      const Interruptible interruptible(&check);
      status = RunOnce(rendezvous, {guard, job_.options.links});
    } catch (const Interrupted& interrupted) {
      status = interrupted.status;
    } catch (const std::bad_alloc&) {
      status = Error(StatusCode::kResourceExhausted, "there is not enough memory for this session");
    }
    if (status.ok()) return status;
    if (const Status aborted = rendezvous.status(); !aborted.ok()) return aborted;
    status = At(SpellRole(job_.role), status);
    rendezvous.Abort(Status(status.code(), status.message()));
    return status;
  }

  // A Select's count is announced, and the program is then lowered further. Each stage repeats the
  // messages of the one before, bit for bit, so no pad ever hides two values.
  Status RunOnce(Rendezvous& rendezvous, const CompileOptions& options) {
    Admission admission(*job_.program);
    RETURN_IF_ERROR(admission.Admit(rendezvous));
    if (!inputs_) {
      RETURN_IF_ERROR(CheckThreeParties(graph_, members_));
      activity_.Begin("reading inputs");
      ASSIGN_OR_RETURN(inputs_, ReadInputs(job_, self_, storage_));
      start_ = Clock::now();
    }
    ASSIGN_OR_RETURN(const Cpu cpu, ChosenCpu());
    activity_.Begin("handshake");
    Handshake handshake(job_, members_, self_, options.guard, rendezvous, kHandshakeKeys);
    // A right guess confirms its plan, so it is made only with the memory for that plan.
    PlanCache::Guess guess = plans_.Latest(*job_.program, options, self_);
    if (!admission.Admit(rendezvous, guess.memory).ok()) guess = {};
    ASSIGN_OR_RETURN(
        Shapes shapes,
        handshake.Greet(inputs_->shapes, OffersOf(graph_, inputs_->stored), guess.digests));
    ASSIGN_OR_RETURN(const NamedTensors parts,
                     ChooseParts(*job_.program, inputs_->stored, handshake.offers(), shapes));
    for (const auto& [key, value] : parts) inputs_->values[key] = value;
    RunKeys keys;
    for (int stage = 0; stage < kMostStages; ++stage) {
      activity_.Begin("compiling");
      const Clock::time_point compiling = Clock::now();
      ASSIGN_OR_RETURN(const auto plan, plans_.Get(*job_.program, shapes, options, self_));
      result_.stats.compile_seconds += SecondsSince(compiling);
      RETURN_IF_ERROR(admission.Admit(rendezvous, plan->memory));
      activity_.Begin("handshake");
      RETURN_IF_ERROR(CheckSaves(job_, *plan, storage_));
      RETURN_IF_ERROR(handshake.Confirm({Digest(shapes), plan->digest}));
      if (stage == 0) keys = handshake.DeriveKeys(plan->digest, cpu);

      ASSIGN_OR_RETURN(Execution done, Execute(*plan, graph_, inputs_->values, keys, rendezvous,
                                               stage * Plan::kKeys, activity_));
      result_.stats.bytes_sent += done.bytes_sent;
      result_.stats.rounds += plan->rounds;
      if (!plan->select) {
        result_.stats.bytes_sent += handshake.bytes_sent();
        result_.outputs = std::move(done.outputs);
        activity_.Begin("finishing");
        return Commit(job_, self_, handshake, done.saves, storage_, rendezvous, kDoneKeys);
      }
      const Node& select = graph_[*plan->select];
      ASSIGN_OR_RETURN(const int64_t count, AnnounceCount(rendezvous, select.host(), done, stage));
      shapes[CountKey(graph_[select.operands[0]])] = {count};
    }
    return InvalidArgument("the program selects by more than {} masks", kMostStages - 1);
  }

  StatusOr<int64_t> AnnounceCount(Rendezvous& rendezvous, RoleId owner, const Execution& done,
                                  int stage) {
    Buffer count;
    if (owner == self_) {
      count = done.outputs.at(std::string(kCountTag)).buffer();
      for (RoleId peer = 0; peer < members_.size(); ++peer) {
        if (peer != self_) rendezvous.Send(peer, kCountKeys + stage, count);
      }
      rendezvous.Flush();
    } else {
      ASSIGN_OR_RETURN(count, rendezvous.Receive(owner, kCountKeys + stage));
    }
    ASSIGN_OR_RETURN(const Tensor tensor, Tensor::Create({DType::kInt64, Dims()}, count));
    RETURN_IF_ERROR(CheckDims(tensor.AsShape()));
    return tensor.elements<int64_t>()[0];
  }

  const Job& job_;
  const Graph& graph_;
  const std::vector<Member> members_;
  const RoleId self_;
  Network& network_;
  PlanCache& plans_;
  Storage& storage_;
  const std::stop_token stop_;
  Activity activity_;
  std::optional<Inputs> inputs_;
  Clock::time_point start_;
  PartyResult result_;
};

}  // namespace

Engine::Engine(Network& network) : network_(network), plans_(std::make_unique<PlanCache>()) {}
Engine::~Engine() = default;

StatusOr<PartyResult> Engine::Run(const Job& job, Storage& storage, std::stop_token stop) {
  const RoleId self = job.program->graph.FindRole(job.role);
  if (self < 0) return InvalidArgument("the program has no role {}", SpellRole(job.role));
  ASSIGN_OR_RETURN(std::vector<Member> members, PlayersOf(*job.program, job.members));
  Party party(job, std::move(members), self, network_, *plans_, storage, std::move(stop));
  std::unique_lock lock(mutex_);
  const auto entry = running_.insert(running_.end(), {job, party.activity(), absl::Now()});
  lock.unlock();
  const absl::Cleanup leave = [&] {
    lock.lock();
    running_.erase(entry);
  };
  return party.Run();
}

std::vector<SessionState> Engine::Running() const {
  const std::lock_guard lock(mutex_);
  std::vector<SessionState> states;
  for (const auto& [job, activity, start] : running_) {
    states.push_back({job.session_id, job.role, job.submitter, job.program->file.name,
                      absl::ToDoubleSeconds(absl::Now() - start), activity.progress()});
  }
  return states;
}

void Engine::Refuse(const Job& job, const Status& reason) {
  const RoleId self = job.program->graph.FindRole(job.role);
  const StatusOr<std::vector<Member>> members = PlayersOf(*job.program, job.members);
  if (self < 0 || !members.ok()) return;
  const auto joined = network_.Join(job.session_id, *members, self, job.deadline);
  if (joined.ok()) (*joined)->Abort(Status(reason.code(), reason.message()));
}

}  // namespace moose
