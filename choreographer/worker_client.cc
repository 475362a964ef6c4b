#include "choreographer/worker_client.h"

#include <absl/time/clock.h>

namespace moose {
namespace {

constexpr size_t kMaxNotedPrograms = 4096;
// No worker restarts so fast, so runs that follow each other at once need no probe.
constexpr absl::Duration kReplyProvesLinkFor = absl::Milliseconds(2);

Status Left() { return Error(StatusCode::kUnavailable, "its worker has shut down"); }

}  // namespace

void WorkerClient::Reach(uint64_t ticket, OnReached then) {
  const absl::Time now = absl::Now();
  if (link_ != nullptr && link_->is_open() && now - last_reply_ < kReplyProvesLinkFor) {
    return then(link_->remote());
  }
  reaching_.emplace(ticket, Reaching{now, std::move(then)});
  if (link_ == nullptr) return Dial();
  // A request that was lost with a dead link could not be told from one that had begun.
  link_->Probe([this, ticket] {
    if (const auto reached = reaching_.extract(ticket)) reached.mapped().then(link_->remote());
  });
}

void WorkerClient::Dial() {
  if (std::exchange(dialling_, true)) return;
  transport_.Dial(
      {.method = kChoreographyMethod, .endpoint = endpoint_},
      [this](const std::shared_ptr<Link>& link) { Adopt(link); },
      [this](const Status& failure) { return ShouldRedial(failure); });
}

void WorkerClient::Ask(uint64_t ticket, const std::string& instance, const Request& request,
                       OnReply then) {
  if (link_ == nullptr || link_->remote().instance != instance) return then(Left());
  asking_.emplace(ticket, std::move(then));
  SendMessage(*link_, ticket, request.message, request.attachments);
}

void WorkerClient::Cancel(uint64_t ticket) {
  if (reaching_.erase(ticket) != 0 || link_ == nullptr) return;
  asking_.erase(ticket);
  wire::Request cancel;
  cancel.set_kind(wire::Request::CANCEL);
  link_->Overtake(ticket, cancel.SerializeAsString());
  link_->Flush();
}

bool WorkerClient::NoteProgram(const std::string& fingerprint) {
  if (programs_.size() == kMaxNotedPrograms) programs_.clear();
  return !programs_.insert(fingerprint).second;
}

void WorkerClient::Adopt(const std::shared_ptr<Link>& link) {
  link_ = link;
  dialling_ = false;
  dial_failure_ = OkStatus();
  programs_.clear();
  const auto collector = std::make_shared<AttachmentCollector>();
  link->Start(
      [this, collector](Parcel parcel) -> Status {
        const uint64_t ticket = parcel.lane;
        ASSIGN_OR_RETURN(auto reply, collector->Add<wire::Reply>(std::move(parcel)));
        if (!reply) return OkStatus();
        if (const auto asked = asking_.extract(ticket)) {
          last_reply_ = absl::Now();
          asked.mapped()(*std::move(reply));
        }
        return OkStatus();
      },
      [this](const Status& status) { OnEnd(status.ok() ? Left() : status); },
      [this] { return !asking_.empty(); });
  for (auto& [ticket, reaching] : std::exchange(reaching_, {})) reaching.then(link->remote());
}

void WorkerClient::OnEnd(const Status& status) {
  link_ = nullptr;
  for (auto& [ticket, then] : std::exchange(asking_, {})) then(status);
  if (reaching_.empty()) return;
  dial_failure_ = status;
  Dial();
  // An attempt to dial can outlast a caller that has already waited on the dead link.
  for (const auto& [ticket, reaching] : reaching_) {
    transport_.loop().After(reaching.since + transport_.options().limits.patience - absl::Now(),
                            [this, since = reaching.since] { GiveUp(since, dial_failure_); });
  }
}

bool WorkerClient::ShouldRedial(const Status& failure) {
  dial_failure_ = failure;
  GiveUp(absl::IsUnavailable(failure) ? absl::Now() - transport_.options().limits.patience
                                      : absl::InfiniteFuture(),
         failure);
  return dialling_ = !reaching_.empty();
}

void WorkerClient::GiveUp(absl::Time cutoff, const Status& failure) {
  while (!reaching_.empty() && reaching_.begin()->second.since <= cutoff) {
    reaching_.extract(reaching_.begin()).mapped().then(failure);
  }
}

}  // namespace moose
