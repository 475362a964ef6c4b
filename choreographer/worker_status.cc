#include "choreographer/worker_status.h"

#include "proto/status.pb.h"
#include "worker/status_service.h"

namespace moose {
namespace {

// Shared with callbacks that may come after the caller has given up. Used under the loop's guard.
struct Answers {
  std::vector<std::optional<StatusOr<WorkerStatus>>> each;
  Signal* all_in = nullptr;

  void Set(size_t index, StatusOr<WorkerStatus> answer) {
    if (!each[index]) each[index] = std::move(answer);
    if (all_in != nullptr &&
        std::ranges::all_of(each, [](const auto& one) { return one.has_value(); })) {
      std::exchange(all_in, nullptr)->Notify();
    }
  }
};

StatusOr<WorkerStatus> Parse(const std::string& identity, const std::string& bytes) {
  wire::WorkerStatus message;
  if (!message.ParseFromString(bytes))
    return Error(StatusCode::kDataLoss, "it sent a malformed message");
  WorkerStatus status{identity, message.version(), absl::Seconds(message.uptime_seconds())};
  if (message.certificate_expiry() != 0)
    status.certificate_expiry = absl::FromUnixSeconds(message.certificate_expiry());
  status.running = message.running();
  for (const wire::WorkerStatus::Session& s : message.sessions()) {
    status.sessions.push_back(
        {s.id(), s.role(), s.submitter(), s.program(), s.seconds(), s.progress()});
  }
  return status;
}

void Ask(Transport& transport, const std::string& endpoint, const std::shared_ptr<Answers>& answers,
         size_t index) {
  const auto on_link = [=](const std::shared_ptr<Link>& link) {
    link->Start(
        [=, identity = link->remote().identity](const Parcel& parcel) {
          answers->Set(index, Parse(identity, parcel.header));
          return OkStatus();
        },
        [=](const Status&) { answers->Set(index, Error(StatusCode::kUnavailable, "it hung up")); });
  };
  transport.Dial({.method = kStatusMethod, .endpoint = endpoint}, on_link,
                 [=](const Status& failure) {
                   answers->Set(index, failure);
                   return false;
                 });
}

}  // namespace

std::vector<StatusOr<WorkerStatus>> AskWorkers(Transport& transport,
                                               std::span<const std::string> endpoints,
                                               absl::Duration timeout) {
  const std::unique_ptr<Signal> all_in = transport.loop().NewSignal();
  const auto answers = std::make_shared<Answers>();
  {
    const EventLoop::Guard guard(transport.loop());
    answers->each.resize(endpoints.size());
    answers->all_in = all_in.get();
    for (size_t i = 0; i < endpoints.size(); ++i) Ask(transport, endpoints[i], answers, i);
  }
  if (!endpoints.empty()) all_in->Wait(absl::Now() + timeout);
  const EventLoop::Guard guard(transport.loop());
  answers->all_in = nullptr;
  std::vector<StatusOr<WorkerStatus>> results;
  for (const auto& answer : answers->each) {
    results.push_back(answer.value_or(
        Error(StatusCode::kDeadlineExceeded, "no answer in {}", absl::FormatDuration(timeout))));
  }
  return results;
}

}  // namespace moose
