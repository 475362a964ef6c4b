#include "worker/service.h"

#include <absl/container/flat_hash_set.h>
#include <absl/time/clock.h>

#include <deque>
#include <map>
#include <new>

#include "ir/interruption.h"
#include "networking/recent_sessions.h"
#include "worker/log.h"
#include "worker/messages.h"
#include "worker/program_cache.h"

namespace moose {
namespace {

constexpr size_t kMaxWaiting = 1024;  // For one session's outcome.
// A client withdraws when one party has failed. That party's own word says why, so it goes first.
constexpr absl::Duration kCancelDelay = absl::Milliseconds(50);
constexpr size_t kKeptResultOverhead = 4096;

// Where a reply goes.
struct Caller {
  std::shared_ptr<Link> link;
  uint64_t lane = 0;

  void Answer(const Reply& reply) const {
    SendMessage(*link, lane, reply.message, reply.attachments);
  }
};

struct Session {
  std::pair<std::string, std::string> id_and_role;
  std::vector<std::string> roles;
  bool launched = false;
  Caller origin;
  std::stop_source stop;
  std::vector<Caller> waiting;  // For the outcome.
  std::optional<Reply> outcome;
  absl::Time expires;
  Reservation kept;

  Reply WithRoles(Reply reply) const {
    for (const std::string& role : roles) reply.message.add_roles(role);
    return reply;
  }
};

// But for Execute and Prepare, all of it runs under the loop's guard.
class ChoreographyService final : public Service {
 public:
  ChoreographyService(Transport& transport, SessionRunner& runner, ServiceOptions options)
      : network_(transport.options()),
        options_(std::move(options)),
        loop_(transport.loop()),
        runner_(runner) {
    transport.Serve(kChoreographyMethod,
                    [this](const std::shared_ptr<Link>& link) { return Accept(link); });
  }

  void Drain() override {
    const std::unique_ptr<Signal> drained = loop_.NewSignal();
    {
      const EventLoop::Guard guard(loop_);
      if (running_.empty()) return;
      drained_ = drained.get();
    }
    drained->Wait(absl::InfiniteFuture());
  }

 private:
  Status Accept(const std::shared_ptr<Link>& link) {
    const std::string& client = link->remote().identity;
    if (network_.credentials && client != options_.choreographer) {
      Log(Severity::kWarning, "refused the client '{}', which is not the --choreographer", client);
      return Error(StatusCode::kPermissionDenied,
                   "'{}' is not its choreographer; use the identity that its --choreographer names",
                   client);
    }
    const auto collector = std::make_shared<AttachmentCollector>();
    link->Start(
        [this, collector, &from = *link](Parcel parcel) -> Status {
          const uint64_t lane = parcel.lane;
          ASSIGN_OR_RETURN(auto request, collector->Add<wire::Request>(std::move(parcel)));
          if (request && from.queued_bytes() > network_.limits.unread_bytes) {
            return Error(StatusCode::kResourceExhausted, "it does not read its replies");
          }
          if (request) Handle({from.shared_from_this(), lane}, *std::move(request));
          return OkStatus();
        },
        [this, &from = *link](const Status& status) {
          if (!status.ok() && !absl::IsUnavailable(status)) {
            Log(Severity::kWarning, "dropped the client: {}", Message(status));
          }
          Withdraw(from, std::nullopt);
        });
    return OkStatus();
  }

  void Handle(const Caller& caller, Request request) {
    switch (request.message.kind()) {
      case wire::Request::RUN:
      case wire::Request::LAUNCH: return Begin(caller, std::move(request));
      case wire::Request::FIND:
      case wire::Request::RESULTS:
      case wire::Request::ABORT: return Revisit(caller, request.message);
      case wire::Request::CANCEL: return Withdraw(*caller.link, caller.lane);
      default:
        caller.Answer(
            ToReply(Error(StatusCode::kUnimplemented, "the worker '{}' is too old for this request",
                          network_.identity)));
    }
  }

  // A session past a limit is refused. Queued, it could wait for a peer that waits for it.
  Status Admit(const Request& whole) {
    const wire::Request& request = whole.message;
    RETURN_IF_ERROR(At(network_.identity, CheckSizes(whole)));
    if (running_.size() >= options_.max_sessions) {
      return Error(StatusCode::kResourceExhausted,
                   "{} already runs {} sessions; try again later, or raise --max-sessions",
                   request.role(), options_.max_sessions);
    }
    if (request.kind() == wire::Request::LAUNCH && kept_bytes_ > MemoryLimit() / 4) {
      return Error(StatusCode::kResourceExhausted,
                   "{} has no room for the results of more launched sessions; wait, or run "
                   "the session instead",
                   request.role());
    }
    return recent_.Add(request.session_id(), request.role());
  }

  void Begin(const Caller& caller, Request request) {
    const wire::Request& message = request.message;
    std::shared_ptr<const Program> program;
    if (message.job().has_fingerprint()) {
      program = programs_.Find(message.job().fingerprint());
      if (program == nullptr) {
        Reply reply;
        reply.message.set_unknown_program(true);
        return caller.Answer(reply);
      }
    }
    if (const Status status = Admit(request); !status.ok()) {
      LogSession(message.session_id(), Severity::kWarning, "refused: {}", Message(status));
      return caller.Answer(ToReply(status));
    }
    const auto session = std::make_shared<Session>();
    session->id_and_role = {message.session_id(), message.role()};
    for (const wire::Member& member : message.job().members()) {
      session->roles.push_back(member.role());
    }
    session->launched = message.kind() == wire::Request::LAUNCH;
    session->origin = caller;
    session->waiting = {caller};
    sessions_[session->id_and_role] = session;
    running_.insert(session);
    loop_.Spawn([this, session, program, request = std::move(request)]() mutable {
      Execute(session, std::move(request), std::move(program));
    });
  }

  // Takes the request by value, so that its copy of the program is freed before the run.
  StatusOr<Job> Prepare(Request request, std::shared_ptr<const Program> program,
                        const std::stop_token& stop) try {
    const Interruptible::Check check = [&] {
      return stop.stop_requested() ? absl::CancelledError("the session was cancelled") : OkStatus();
    };
    const Interruptible interruptible(&check);
    ASSIGN_OR_RETURN(Job job, ToJob(request));
    job.program = std::move(program);
    if (job.program == nullptr) {
      ASSIGN_OR_RETURN(ProgramFile file, ToProgramFile(request));
      ASSIGN_OR_RETURN(job.program, programs_.Add(std::move(file)));
    }
    RETURN_IF_ERROR(runner_.Check(job));
    return job;
  } catch (const Interrupted& interrupted) {
    return interrupted.status;
  } catch (const std::bad_alloc&) {
    return Error(StatusCode::kResourceExhausted, "there is no memory for the program");
  }

  void Execute(const std::shared_ptr<Session>& session, Request request,
               std::shared_ptr<const Program> program) {
    StatusOr<Job> job = Prepare(std::move(request), std::move(program), session->stop.get_token());
    if (!job.ok()) {
      const auto& [id, role] = session->id_and_role;
      LogSession(id, Severity::kWarning, "refused: {}", Message(job.status()));
      return End(session, At(role, job.status()));
    }
    job->submitter = session->origin.link->remote().identity;
    const auto confirm_launch = [&] {
      if (!session->launched) return;
      const EventLoop::Guard guard(loop_);
      std::erase_if(session->waiting, [&](const Caller& caller) {
        return caller.link == session->origin.link && caller.lane == session->origin.lane;
      });
      session->origin.Answer(session->WithRoles({}));
    };
    End(session, runner_.Run(*job, session->stop.get_token(), confirm_launch));
  }

  void End(const std::shared_ptr<Session>& session, const StatusOr<PartyResult>& outcome) {
    Reply reply = session->WithRoles(ToReply(outcome));
    const EventLoop::Guard guard(loop_);
    for (const Caller& caller : std::exchange(session->waiting, {})) caller.Answer(reply);
    session->origin = {};
    running_.erase(session);
    if (running_.empty() && drained_ != nullptr) std::exchange(drained_, nullptr)->Notify();
    if (!session->launched) {
      sessions_.erase(session->id_and_role);
      return;
    }
    size_t bytes = kKeptResultOverhead + 2 * reply.message.ByteSizeLong();
    for (const Buffer& output : reply.attachments) bytes += output.size();
    session->kept.Force(bytes);
    kept_bytes_ += bytes;
    session->outcome = std::move(reply);
    session->expires = absl::Now() + options_.result_lifetime;
    kept_.push_back(session);
    if (kept_.size() == 1) ForgetExpired();
  }

  void Revisit(const Caller& caller, const wire::Request& request) {
    const auto found = sessions_.find({request.session_id(), request.role()});
    if (found == sessions_.end()) {
      Reply reply = ToReply(Error(
          StatusCode::kNotFound,
          "{} has no session '{}': it was not launched there, or ended over {} ago, or "
          "the worker has been restarted",
          request.role(), request.session_id(), absl::FormatDuration(options_.result_lifetime)));
      reply.message.set_unknown_session(true);
      return caller.Answer(reply);
    }
    Session& session = *found->second;
    if (request.kind() == wire::Request::ABORT) {
      session.stop.request_stop();
      caller.Answer(session.WithRoles({}));
    } else if (request.kind() == wire::Request::FIND) {
      const bool failed = session.outcome && session.outcome->message.has_failure();
      caller.Answer(failed ? *session.outcome : session.WithRoles({}));
    } else if (session.outcome) {
      caller.Answer(*session.outcome);
    } else if (session.waiting.size() >= kMaxWaiting) {
      caller.Answer(ToReply(Error(StatusCode::kResourceExhausted,
                                  "{} requests already wait for this session", kMaxWaiting)));
    } else {
      session.waiting.push_back(caller);
    }
  }

  // One request, or without a lane all those of a client that has gone.
  void Withdraw(const Link& link, std::optional<uint64_t> lane) {
    const auto matches = [&](const Caller& caller) {
      return caller.link.get() == &link && caller.lane == lane.value_or(caller.lane);
    };
    for (const auto& session : running_) {
      std::erase_if(session->waiting, matches);
      if (!matches(session->origin) || (!lane && session->launched)) continue;
      loop_.After(kCancelDelay, [session] { session->stop.request_stop(); });
    }
  }

  // Calls itself again for as long as any result is kept.
  void ForgetExpired() {
    for (; !kept_.empty(); kept_.pop_front()) {
      const absl::Duration left = kept_.front()->expires - absl::Now();
      if (left > absl::ZeroDuration()) return loop_.After(left, [this] { ForgetExpired(); });
      kept_bytes_ -= kept_.front()->kept.bytes();
      sessions_.erase(kept_.front()->id_and_role);
    }
  }

  const TransportOptions& network_;
  const ServiceOptions options_;
  EventLoop& loop_;
  SessionRunner& runner_;
  ProgramCache programs_;
  RecentSessions recent_;
  std::map<std::pair<std::string, std::string>, std::shared_ptr<Session>> sessions_;
  absl::flat_hash_set<std::shared_ptr<Session>> running_;
  std::deque<std::shared_ptr<Session>> kept_;  // Launched and ended, the oldest first.
  size_t kept_bytes_ = 0;
  Signal* drained_ = nullptr;
};

}  // namespace

std::unique_ptr<Service> Service::Create(Transport& transport, SessionRunner& runner,
                                         ServiceOptions options) {
  return std::make_unique<ChoreographyService>(transport, runner, std::move(options));
}

}  // namespace moose
