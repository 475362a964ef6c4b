#include "choreographer/gathering.h"

#include <algorithm>
#include <atomic>

#include "networking/failure.h"

namespace moose {
namespace {

uint64_t NewTicket() {
  static std::atomic<uint64_t> last = 0;
  return ++last;
}

Status Identify(Party& party, const Remote& remote) {
  Member& member = party.member;
  const bool by_default = remote.identity == member.role || remote.identity == member.endpoint;
  if (member.identity.empty() ? !by_default : remote.identity != member.identity) {
    return Error(StatusCode::kPermissionDenied,
                 "the worker at {} is '{}', not '{}'; correct the role's endpoint or its "
                 "`identity` in the session file",
                 member.endpoint, remote.identity,
                 member.identity.empty() ? member.role : member.identity);
  }
  member.identity = remote.identity;
  party.instance = remote.instance;
  return OkStatus();
}

Status AtParty(const Party& party, const Status& status) {
  return status.ok() ? status : At(party.member.role, status);
}

}  // namespace

Status ErrorOf(const Party& party) {
  const bool failed = party.reply && party.reply->message.has_failure();
  return failed ? FromWire(party.reply->message.failure()) : party.status;
}

Gathering::Gathering(EventLoop& loop, std::vector<Party> parties, std::stop_token stop)
    : loop_(loop),
      parties_(std::move(parties)),
      signal_(loop.NewSignal()),
      stop_(std::move(stop)) {}

Gathering::~Gathering() {
  const EventLoop::Guard guard(loop_);
  for (const Party& party : parties_) {
    if (party.busy) party.worker->Cancel(party.ticket);
  }
}

void Gathering::Reach(Party& party, std::function<void()> then) {
  party.busy = true;
  party.ticket = NewTicket();
  party.worker->Reach(party.ticket,
                      [this, &party, then = std::move(then)](const StatusOr<Remote>& remote) {
                        Step(party, remote.ok() ? Identify(party, *remote) : remote.status(), then);
                      });
}

void Gathering::Ask(Party& party, const Request& request, std::function<void()> then) {
  party.busy = true;
  party.ticket = NewTicket();
  party.reply.reset();
  party.worker->Ask(party.ticket, party.instance, request,
                    [this, &party, then = std::move(then)](StatusOr<Reply> reply) {
                      if (reply.ok()) party.reply = std::move(*reply);
                      Step(party, reply.status(), then);
                    });
}

void Gathering::TakeBack() {
  for (Party& party : parties_) {
    party.worker->Cancel(party.ticket);
    party.busy = false;
  }
}

Status Gathering::Await(absl::Time deadline, Verdict verdict) {
  const std::stop_callback wake(stop_, [this] { signal_->Notify(); });
  for (bool in_time = true;; in_time = signal_->Wait(deadline)) {
    const EventLoop::Guard guard(loop_);
    std::optional<Status> result = verdict();
    if (!result && stop_.stop_requested()) result = absl::CancelledError("interrupted");
    if (!result && !in_time) result = TimedOut();
    verdict_ = result ? nullptr : verdict;
    if (result) return *result;
  }
}

std::optional<Status> Gathering::AllOrFirstError() const {
  if (first_error_.ok() && std::ranges::any_of(parties_, &Party::busy)) return std::nullopt;
  return first_error_;
}

void Gathering::Step(Party& party, const Status& status, const std::function<void()>& then) {
  party.busy = false;
  party.status = AtParty(party, status);
  first_error_.Update(ErrorOf(party));
  if (status.ok() && then) then();
  if (verdict_ && verdict_()) signal_->Notify();
}

Status Gathering::TimedOut() const {
  std::vector<std::string_view> late;
  for (const Party& party : parties_) {
    if (!party.busy) continue;
    if (const Status& failure = party.worker->dial_failure(); !failure.ok()) {
      return AtParty(party, failure);
    }
    late.push_back(party.member.role);
  }
  return Error(StatusCode::kDeadlineExceeded, "timed out waiting for {}", fmt::join(late, ", "));
}

}  // namespace moose
