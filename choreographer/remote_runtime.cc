#include "choreographer/remote_runtime.h"

#include <absl/time/clock.h>

#include <algorithm>
#include <map>
#include <mutex>

#include "choreographer/gathering.h"
#include "networking/endpoint.h"

namespace moose {
namespace {

constexpr char kInsecureIdentity[] = "anonymous";
// Lets a worker's own time-out, which says more, arrive first.
constexpr absl::Duration kTimeoutGrace = absl::Milliseconds(500);
constexpr absl::Duration kGoodbyeGrace = absl::Milliseconds(200);
constexpr size_t kSmallProgramBytes = size_t{64} << 10;

// One identity's roles exchange values in memory, so they must be in one process.
Status CheckOneProcessPerIdentity(const std::vector<Party>& parties) {
  for (const Party& a : parties) {
    for (const Party& b : parties) {
      if (a.member.identity != b.member.identity || a.instance == b.instance) continue;
      return InvalidArgument(
          "the workers at {} and {} are both '{}'; give each a certificate of its own",
          a.member.endpoint, b.member.endpoint, a.member.identity);
    }
  }
  return OkStatus();
}

// A worker that lacks the program has to be sent the arguments again, so a guess must be cheap.
bool IsWorthAGuess(const Job& job) {
  size_t argument_bytes = 0;
  for (const auto& [name, value] : job.arguments) argument_bytes += value.buffer().size();
  return job.program->file.bytes.size() > std::max(kSmallProgramBytes, argument_bytes);
}

StatusOr<RunResult> Collect(std::vector<Party>& parties) {
  RunResult result;
  for (const Party& party : parties) {
    if (!party.reply || party.reply->message.unknown_session()) continue;
    ASSIGN_OR_RETURN(PartyResult own, ToOutcome(*party.reply));
    result.outputs.merge(own.outputs);
    result.stats[party.member.role] = own.stats;
  }
  return result;
}

// A session file may have spare roles, whose workers know nothing of the session and need not even
// run. The first worker that knows it says which roles count.
std::optional<Status> SessionVerdict(wire::Request::Kind kind, const std::vector<Party>& parties) {
  const auto knows = [](const Party& party) {
    return party.reply && !party.reply->message.unknown_session();
  };
  const auto witness = std::ranges::find_if(parties, knows);
  if (witness == parties.end()) {
    if (std::ranges::any_of(parties, &Party::busy)) return std::nullopt;
    const auto broken =
        std::ranges::find_if(parties, [](const Party& party) { return !party.reply; });
    return ErrorOf(broken == parties.end() ? parties.front() : *broken);
  }
  RETURN_IF_ERROR(ErrorOf(*witness));
  bool busy = false;
  for (const std::string& role : witness->reply->message.roles()) {
    const auto party =
        std::ranges::find(parties, role, [](const Party& p) { return p.member.role; });
    if (party == parties.end()) {
      return InvalidArgument("the session has the role '{}', but the session file does not", role);
    }
    const bool nothing_to_abort = kind == wire::Request::ABORT && party->reply;
    if (!nothing_to_abort) RETURN_IF_ERROR(ErrorOf(*party));
    busy |= party->busy;
  }
  return busy ? std::nullopt : std::optional(OkStatus());
}

class Client final : public RemoteRuntime {
 public:
  Client(std::vector<Member> members, std::unique_ptr<Transport> transport)
      : members_(std::move(members)), transport_(std::move(transport)), loop_(transport_->loop()) {
    for (const Member& member : members_) {
      workers_.try_emplace(member.endpoint, *transport_, member.endpoint);
    }
  }

  ~Client() override {
    transport_->CloseLinks(kGoodbyeGrace);
    transport_->Shutdown();
  }

  StatusOr<RunResult> Run(const Submission& submission, std::stop_token stop) override {
    ASSIGN_OR_RETURN(std::vector<Job> jobs, SplitIntoJobs(submission, members_));
    return Submit(wire::Request::RUN, jobs, std::move(stop));
  }

  StatusOr<std::string> Launch(const Submission& submission, std::stop_token stop) override {
    ASSIGN_OR_RETURN(std::vector<Job> jobs, SplitIntoJobs(submission, members_));
    if (jobs.empty())
      return InvalidArgument("the program has no Output or Save, so nothing to run");
    RETURN_IF_ERROR(Submit(wire::Request::LAUNCH, jobs, std::move(stop)).status());
    return jobs.front().session_id;
  }

  StatusOr<RunResult> Results(std::string_view session_id, absl::Duration timeout,
                              std::stop_token stop) override {
    const absl::Time deadline = absl::Now() + timeout;
    // If a party lacks the session, the others wait for it, and would give no answer.
    RETURN_IF_ERROR(Revisit(wire::Request::FIND, session_id, deadline, stop).status());
    return Revisit(wire::Request::RESULTS, session_id, deadline, std::move(stop));
  }

  Status Abort(std::string_view session_id) override {
    return Revisit(wire::Request::ABORT, session_id, absl::InfiniteFuture(), {}).status();
  }

  std::vector<StatusOr<WorkerStatus>> AskWorkers(absl::Duration timeout) override {
    std::vector<std::string> endpoints;
    for (const Member& member : members_) endpoints.push_back(member.endpoint);
    return moose::AskWorkers(*transport_, endpoints, timeout);
  }

 private:
  std::vector<SessionState> Running() override {
    std::vector<SessionState> sessions;
    for (const StatusOr<WorkerStatus>& worker : AskWorkers(absl::Seconds(1))) {
      if (worker.ok())
        sessions.insert(sessions.end(), worker->sessions.begin(), worker->sessions.end());
    }
    return sessions;
  }

  std::vector<Party> PartiesOf(const std::vector<Member>& members) {
    std::vector<Party> parties;
    for (const Member& member : members) parties.push_back({member, &workers_.at(member.endpoint)});
    return parties;
  }

  // A repeated job does not even hash its program again.
  std::string FingerprintOf(const std::shared_ptr<const Program>& program) {
    const std::lock_guard lock(fingerprint_mutex_);
    if (last_program_.lock() != program) {
      last_program_ = program;
      last_fingerprint_ = program->file.Fingerprint();
    }
    return last_fingerprint_;
  }

  StatusOr<RunResult> Submit(wire::Request::Kind kind, std::vector<Job>& jobs,
                             std::stop_token stop) {
    if (jobs.empty()) return RunResult{};
    const absl::Time deadline = jobs.front().deadline;
    const std::string fingerprint = FingerprintOf(jobs.front().program);
    Gathering gathering(loop_, PartiesOf(jobs.front().members), std::move(stop));
    std::vector<Party>& parties = gathering.parties();
    const auto all_or_error = [&] { return gathering.AllOrFirstError(); };
    {
      const EventLoop::Guard guard(loop_);
      for (Party& party : parties) gathering.Reach(party);
    }
    RETURN_IF_ERROR(gathering.Await(deadline, all_or_error));
    RETURN_IF_ERROR(CheckOneProcessPerIdentity(parties));
    {
      const EventLoop::Guard guard(loop_);
      for (size_t i = 0; i < jobs.size(); ++i) {
        Job& job = jobs[i];
        Party& party = parties[i];
        std::ranges::transform(parties, job.members.begin(), &Party::member);
        const bool by_name = party.worker->NoteProgram(fingerprint) || IsWorthAGuess(job);
        gathering.Ask(party, ToRequest(kind, job, by_name ? fingerprint : ""), [&, kind] {
          if (party.reply->message.unknown_program())
            gathering.Ask(party, ToRequest(kind, job, ""));
        });
      }
    }
    if (const Status status = gathering.Await(deadline + kTimeoutGrace, all_or_error);
        !status.ok()) {
      const EventLoop::Guard guard(loop_);
      gathering.TakeBack();
      return status;
    }
    return Collect(parties);
  }

  StatusOr<RunResult> Revisit(wire::Request::Kind kind, std::string_view session_id,
                              absl::Time deadline, std::stop_token stop) {
    Gathering gathering(loop_, PartiesOf(members_), std::move(stop));
    std::vector<Party>& parties = gathering.parties();
    {
      const EventLoop::Guard guard(loop_);
      for (Party& party : parties) {
        Request request;
        request.message.set_kind(kind);
        request.message.set_session_id(std::string(session_id));
        request.message.set_role(party.member.role);
        gathering.Reach(party, [&, request] { gathering.Ask(party, request); });
      }
    }
    RETURN_IF_ERROR(gathering.Await(deadline, [&] { return SessionVerdict(kind, parties); }));
    if (kind != wire::Request::RESULTS) return RunResult{};
    const EventLoop::Guard guard(loop_);  // A spare role's worker may still answer.
    return Collect(parties);
  }

  const std::vector<Member> members_;
  const std::unique_ptr<Transport> transport_;
  EventLoop& loop_;
  std::map<std::string, WorkerClient> workers_;  // By endpoint.
  std::mutex fingerprint_mutex_;
  std::weak_ptr<const Program> last_program_;
  std::string last_fingerprint_;
};

}  // namespace

StatusOr<std::unique_ptr<RemoteRuntime>> RemoteRuntime::Create(
    std::vector<Member> members, std::optional<Credentials> credentials,
    const NetworkLimits& limits) {
  if (members.empty()) return InvalidArgument("the session has no roles");
  for (const Member& member : members) {
    RETURN_IF_ERROR(At(member.role, CheckEndpoint(member.endpoint, credentials.has_value())));
  }
  std::string identity = credentials ? credentials->identity : kInsecureIdentity;
  ASSIGN_OR_RETURN(auto transport, Transport::Create({.identity = std::move(identity),
                                                      .credentials = std::move(credentials),
                                                      .limits = limits}));
  return std::make_unique<Client>(std::move(members), std::move(transport));
}

}  // namespace moose
