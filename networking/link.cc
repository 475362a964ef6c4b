#include "networking/link.h"

namespace moose {
namespace {

// Refusals answer what the other end sends, so they would pile up if it never read them.
constexpr size_t kMaxOvertaking = 16384;

// gRPC widens its window for as long as the sender keeps up, and a busy receiver would hold ever
// more. So a sender probes after each stride, and waits while so many of those are unanswered.
// That is more than the window that TCP allows itself by default.
constexpr size_t kStrideBytes = size_t{2} << 20;
constexpr int kMostStridesAhead = 4;

constexpr uint64_t kProbeLane = ~uint64_t{0};
constexpr char kQuestion[] = "?", kAnswer[] = "!";

}  // namespace

Status ConnectionLost() {
  return Error(StatusCode::kUnavailable,
               "the connection to its worker was lost: it has stopped, crashed or been cut off");
}

Link::Link(EventLoop& loop, std::shared_ptr<Stream> stream, Remote remote,
           std::shared_ptr<size_t> allowance, std::function<void(Link&)> on_gone)
    : loop_(loop),
      stream_(std::move(stream)),
      remote_(std::move(remote)),
      reader_(std::move(allowance)),
      on_gone_(std::move(on_gone)) {}

void Link::Start(OnParcel on_parcel, OnEnd on_end, IsAwaited is_awaited) {
  on_parcel_ = std::move(on_parcel);
  on_end_ = std::move(on_end);
  is_awaited_ = std::move(is_awaited);
  if (!remote_.dialled) Write(writer_.Next());  // Still empty: it says that the link is accepted.
  Read();
}

void Link::Send(Parcel parcel) {
  if (is_open()) writer_.Add(std::move(parcel));
}

void Link::Overtake(uint64_t lane, std::string header) {
  if (stream_ == nullptr || wrote_last_) return;
  if (writer_.overtaking() == kMaxOvertaking) return stream_->Cancel();
  writer_.Overtake(lane, std::move(header));
}

// The threads that are about to run will have parcels too, and a frame costs more than its bytes.
void Link::Flush() {
  if (!loop_.others_are_about_to_run() || writer_.queued_bytes() >= kFrameBytes) return FlushNow();
  if (std::exchange(flush_is_due_, true)) return;
  loop_.PutOff([this] { return !loop_.others_are_about_to_run(); },
               [this, self = shared_from_this()] {
                 flush_is_due_ = false;
                 FlushNow();
               });
}

void Link::FlushNow() {
  if (stream_ == nullptr) return;
  if (strides_ahead_ >= kMostStridesAhead && !reader_.ended()) {
    if (!writing_ && writer_.overtaking() > 0) Write(writer_.Next(/*overtaking_only=*/true));
  } else if (!writing_ && !writer_.empty()) {
    Write(writer_.Next());
  }
  if (!writing_ && writer_.empty() && closing_ && !std::exchange(wrote_last_, true)) {
    Write(FrameWriter::Last());
  }
  SetBacklog(!writer_.empty());
  if (!writing_ && wrote_last_ && reader_.ended()) {
    // The end that dialled reads on, until the other has seen its last frame and finishes.
    if (remote_.dialled) return;
    stream_->Finish();
    End(OkStatus());
  }
}

void Link::Probe(std::function<void()> then) {
  if (!is_open()) return;
  Ask(std::move(then));
  Flush();
}

void Link::Ask(std::function<void()> on_answer) {
  probes_.push_back(std::move(on_answer));
  Overtake(kProbeLane, kQuestion);
}

void Link::Close() {
  closing_ = true;
  FlushNow();
}

void Link::Break(const Status& reason) {
  if (stream_ == nullptr) return;
  stream_->Cancel();
  End(reason);
}

void Link::Read() {
  stream_->Read(
      [this, self = shared_from_this()](bool ok, Stream::Slices frame) { OnFrame(ok, frame); });
}

void Link::Write(std::vector<Buffer> frame) {
  writing_ = true;
  for (const Buffer& slice : frame) stride_bytes_ += slice.size();
  if (stride_bytes_ >= kStrideBytes && !wrote_last_) {
    stride_bytes_ = 0;
    ++strides_ahead_;
    Ask([this] {
      --strides_ahead_;
      FlushNow();
    });
  }
  stream_->Write(std::move(frame), [this, self = shared_from_this()](bool ok) {
    writing_ = !ok;  // After a failure, the read that fails next ends the link.
    FlushNow();
  });
}

void Link::OnFrame(bool ok, Stream::Slices frame) {
  if (stream_ == nullptr) return;
  if (!ok) return Break(reader_.ended() ? OkStatus() : ConnectionLost());
  const Status status =
      reader_.Read(frame, [this](Parcel parcel) { return Take(std::move(parcel)); });
  if (!status.ok()) return Break(status);
  // For a read that finds nothing, gRPC sends a window update, which costs as much as a message. A
  // frame of ours that leaves before that read carries the update along.
  loop_.PutOff(
      [this] { return !is_open() || !probes_.empty() || reader_.is_midway() || is_awaited_(); },
      [this, self = shared_from_this()] {
        if (stream_ != nullptr) Read();
      });
  if (reader_.ended()) Close();
}

Status Link::Take(Parcel parcel) {
  if (stream_ == nullptr) return OkStatus();
  if (parcel.lane != kProbeLane) return on_parcel_(std::move(parcel));
  if (parcel.header == kQuestion) {
    Overtake(kProbeLane, kAnswer);
    FlushNow();
  } else if (!probes_.empty()) {
    const std::function<void()> then = std::move(probes_.front());
    probes_.pop_front();
    then();
  }
  return OkStatus();
}

void Link::SetBacklog(bool backlog) {
  if (std::exchange(backlog_, backlog) != backlog) loop_.AddBacklog(backlog ? 1 : -1);
}

void Link::End(const Status& status) {
  const auto self = shared_from_this();
  stream_ = nullptr;
  writer_ = {};
  probes_.clear();
  SetBacklog(false);
  if (on_end_) std::exchange(on_end_, nullptr)(status);
  on_gone_(*this);
}

}  // namespace moose
