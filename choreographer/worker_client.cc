#include "choreographer/worker_client.h"

#include <absl/time/clock.h>

namespace moose {
namespace {

constexpr size_t kMaxNotedPrograms = 4096;

Status Left() { return Error(StatusCode::kUnavailable, "its worker has shut down"); }

}  // namespace

void WorkerClient::Reach(uint64_t ticket, OnReached then) {
  if (link_ != nullptr) return then(link_->remote());
  reaching_.emplace(ticket, Reaching{absl::Now(), std::move(then)});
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
        if (const auto asked = asking_.extract(ticket)) asked.mapped()(*std::move(reply));
        return OkStatus();
      },
      [this](const Status& status) {
        link_ = nullptr;
        for (auto& [ticket, then] : std::exchange(asking_, {})) then(status.ok() ? Left() : status);
      });
  for (auto& [ticket, reaching] : std::exchange(reaching_, {})) reaching.then(link->remote());
}

bool WorkerClient::ShouldRedial(const Status& failure) {
  dial_failure_ = failure;
  const absl::Time cutoff = absl::IsUnavailable(failure)
                                ? absl::Now() - transport_.options().limits.patience
                                : absl::InfiniteFuture();
  while (!reaching_.empty() && reaching_.begin()->second.since <= cutoff) {
    reaching_.extract(reaching_.begin()).mapped().then(failure);
  }
  return dialling_ = !reaching_.empty();
}

}  // namespace moose
