#include "worker/consent/roll_call.h"

#include "ir/quoting.h"

namespace moose {
namespace {

constexpr uint64_t kYes = 0;

}  // namespace

Status RollCall::AwaitOthers(const std::stop_token& stop) {
  RETURN_IF_ERROR(Join());
  SayYes();
  const std::stop_callback cancel(stop, [&] {
    rendezvous_->Abort(
        Error(StatusCode::kCancelled, "{}: the session was cancelled", SpellRole(job_.role)));
  });
  for (const int other : others_) RETURN_IF_ERROR(rendezvous_->Receive(other, kYes).status());
  return OkStatus();
}

void RollCall::Answer(const Status& verdict) {
  if (job_.program->file_strings.empty()) return;
  if (rendezvous_ == nullptr) {
    if (!Join().ok()) return;  // Then the session cannot be joined either, and says why.
    if (verdict.ok()) SayYes();
  }
  if (!verdict.ok()) rendezvous_->Abort(verdict);
  rendezvous_ = nullptr;
}

Status RollCall::Join() {
  std::vector<Member> members;
  int self = -1;
  for (const Member& member : job_.members) {
    if (job_.program->graph.FindRole(member.role) < 0) continue;
    const int position = static_cast<int>(members.size());
    if (member.role == job_.role) {
      self = position;
    } else {
      others_.push_back(position);
    }
    members.push_back(member);
  }
  ASSIGN_OR_RETURN(rendezvous_,
                   network_.Join(job_.session_id + "/consent", members, self, job_.deadline));
  return OkStatus();
}

void RollCall::SayYes() {
  for (const int other : others_) rendezvous_->Send(other, kYes, {});
  rendezvous_->Flush();
}

}  // namespace moose
