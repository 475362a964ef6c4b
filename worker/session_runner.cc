#include "worker/session_runner.h"

#include <malloc.h>

#include <algorithm>
#include <new>

#include "networking/endpoint.h"
#include "worker/consent/roll_call.h"
#include "worker/log.h"

namespace moose {
namespace {

constexpr absl::Duration kIdleBeforeTrim = absl::Seconds(10);
// The pool and malloc keep the most that sessions ever held at once, and a busy worker's worst
// moment only gets worse. Faulting the pages in again is little beside so many sessions.
constexpr uint64_t kSessionsPerTrim = 256;

void ReturnFreeMemory() {
  Buffer::TrimPool();
  malloc_trim(0);
}

}  // namespace

Status SessionRunner::Check(const Job& job) const {
  const TransportOptions& options = transport_.options();
  const auto own = std::ranges::find(job.members, job.role, &Member::role);
  if (own == job.members.end() || std::ranges::count(job.program->graph.roles, job.role) == 0) {
    return InvalidArgument("the session has no role '{}'", job.role);
  }
  if (own->identity != options.identity) {
    return Error(StatusCode::kPermissionDenied, "the role is for '{}', but this worker is '{}'",
                 own->identity, options.identity);
  }
  for (const Member& member : job.members) {
    if (options.addresses.contains(member.identity)) continue;
    RETURN_IF_ERROR(CheckEndpoint(member.endpoint, options.credentials.has_value()));
  }
  return OkStatus();
}

StatusOr<PartyResult> SessionRunner::RunWithConsent(const Job& job, std::stop_token stop,
                                                    const std::function<void()>& admitted) {
  RollCall roll_call(network_, job);
  const StatusOr<std::unique_ptr<Grant>> grant =
      gate_.Admit(job, [&] { return roll_call.AwaitOthers(stop); });
  roll_call.Answer(grant.status());
  if (!grant.ok()) {
    engine_.Refuse(job, grant.status());
    return grant.status();
  }
  if (admitted) admitted();
  StatusOr<PartyResult> outcome = engine_.Run(job, **grant, std::move(stop));
  (*grant)->Finish(outcome);
  return outcome;
}

StatusOr<PartyResult> SessionRunner::Run(const Job& job, std::stop_token stop,
                                         const std::function<void()>& admitted) {
  LogSession(job.session_id, Severity::kInfo, "running {} as '{}' for '{}'", job.program->file.name,
             job.role, job.submitter);
  ++running_;
  StatusOr<PartyResult> outcome;
  try {
    outcome = RunWithConsent(job, std::move(stop), admitted);
  } catch (const std::bad_alloc&) {
    outcome = Error(StatusCode::kResourceExhausted, "{} ran out of memory", job.role);
  }
  --running_;
  if (++finished_ % kSessionsPerTrim == 0) ReturnFreeMemory();
  Count(outcome);
  if (outcome.ok()) {
    LogSession(job.session_id, Severity::kInfo, "done in {:.6f} s, {} rounds, {} bytes sent",
               outcome->stats.seconds, outcome->stats.rounds, outcome->stats.bytes_sent);
  } else {
    const std::string detail = PrivateDetail(outcome.status());
    LogSession(job.session_id, Severity::kError, "failed: {}{}", Message(outcome.status()),
               detail.empty() ? "" : fmt::format(" ({})", detail));
  }
  if (!trim_is_due_.exchange(true)) TrimWhenIdle();
  return outcome;
}

void SessionRunner::Count(const StatusOr<PartyResult>& outcome) {
  const std::lock_guard lock(mutex_);
  ++(outcome.ok() ? totals_.succeeded : totals_.failed);
  if (!outcome.ok()) return;
  totals_.reran += outcome->stats.reran_carefully;
  totals_.bytes_sent += outcome->stats.bytes_sent;
  totals_.rounds += outcome->stats.rounds;
  totals_.seconds += outcome->stats.seconds;
  totals_.compile_seconds += outcome->stats.compile_seconds;
}

SessionTotals SessionRunner::Totals() const {
  const std::lock_guard lock(mutex_);
  return totals_;
}

void SessionRunner::TrimWhenIdle() {
  const EventLoop::Guard guard(transport_.loop());
  transport_.loop().After(kIdleBeforeTrim, [this, finished = finished_.load()] {
    if (running_ > 0 || finished_ != finished) return TrimWhenIdle();
    trim_is_due_ = false;
    ReturnFreeMemory();
  });
}

}  // namespace moose
