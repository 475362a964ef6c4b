#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "networking/event_loop.h"
#include "networking/framing.h"

namespace moose {

// One end of a gRPC stream. At most one read and one write are under way at a time.
class Stream {
 public:
  using Slices = std::span<const std::string_view>;

  virtual ~Stream() = default;

  virtual void Read(std::function<void(bool ok, Slices message)> then) = 0;
  virtual void Write(std::vector<Buffer> message, std::function<void(bool ok)> then) = 0;
  // Both ends have sent all that they had.
  virtual void Finish() = 0;
  // Fails what is under way.
  virtual void Cancel() = 0;
};

// Who is at the other end of a link.
struct Remote {
  std::string identity;  // From its verified certificate; under --insecure, its own word.
  std::string instance;  // Differs from process to process.
  bool dialled = false;  // By this end.
  // How the end that dialled knows the two.
  std::string endpoint;
  std::string own_endpoint;
  // Its certificates, and when they must next be looked at.
  std::string chain;
  absl::Time trusted_until = absl::InfiniteFuture();
};

// How a link ends when its stream fails.
Status ConnectionLost();

// A long-lived stream of parcels between two processes. Used under the event loop's guard.
class Link : public std::enable_shared_from_this<Link> {
 public:
  // An error breaks the link.
  using OnParcel = std::function<Status(Parcel)>;
  // Called once. OK if the other end left in order, so that all it sent has arrived.
  using OnEnd = std::function<void(const Status&)>;
  // Whether anybody waits for a parcel just now. If not, one may be taken up to 2 ms late.
  using IsAwaited = std::function<bool()>;

  // `on_gone` is called after the user's OnEnd.
  Link(EventLoop& loop, std::shared_ptr<Stream> stream, Remote remote,
       std::shared_ptr<size_t> allowance, std::function<void(Link&)> on_gone);

  const Remote& remote() const { return remote_; }
  // Once it is not, parcels are dropped.
  bool is_open() const { return stream_ != nullptr && !closing_; }

  size_t queued_bytes() const { return writer_.queued_bytes(); }

  void Start(OnParcel on_parcel, OnEnd on_end, IsAwaited is_awaited = [] { return true; });

  // Nothing leaves before Flush, so that many parcels can share a frame.
  void Send(Parcel parcel);
  // Discards what the lane has not sent yet, and sends the header first of all.
  void Overtake(uint64_t lane, std::string header);
  void Flush();

  // A link can be dead for a while before this end hears of it. Calls back once the other end has
  // answered, which it does whatever its user is busy with; never if the link ends first.
  void Probe(std::function<void()> then);

  // Ends the link once both ends have sent what they queued.
  void Close();
  void Break(const Status& reason);

 private:
  void Ask(std::function<void()> on_answer);
  void FlushNow();
  void Read();
  void Write(std::vector<Buffer> frame);
  void OnFrame(bool ok, Stream::Slices frame);
  Status Take(Parcel parcel);
  void SetBacklog(bool backlog);
  void End(const Status& status);

  EventLoop& loop_;
  std::shared_ptr<Stream> stream_;  // Null once the link has ended.
  const Remote remote_;
  FrameWriter writer_;
  FrameReader reader_;
  OnParcel on_parcel_;
  OnEnd on_end_;
  IsAwaited is_awaited_;
  std::function<void(Link&)> on_gone_;
  std::deque<std::function<void()>> probes_;  // Unanswered, the oldest first.
  size_t stride_bytes_ = 0;
  int strides_ahead_ = 0;
  bool flush_is_due_ = false;
  bool writing_ = false;
  bool backlog_ = false;
  bool closing_ = false;
  bool wrote_last_ = false;
};

}  // namespace moose
