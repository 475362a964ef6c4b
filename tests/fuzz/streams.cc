// What a peer or a client can send, into a worker's own code but through no socket. An input is a
// list of records. Each begins with `0` or `1` for its sender, and then `F` and a raw frame, or
// a lane's byte, a parcel's header, kPayloadMark and its payload.
#include <absl/strings/str_split.h>

#include <future>

#include "choreographer/runtime.h"
#include "networking/grpc_network.h"
#include "tests/fuzz/targets.h"
#include "tests/support/in_memory_cluster.h"
#include "worker/messages.h"
#include "worker/service.h"

namespace moose::fuzz {
namespace {

constexpr char kPayloadMark[] = "\n==\n";
constexpr auto kLongestSession = std::chrono::milliseconds(2000);

class FedStream : public Stream {
 public:
  explicit FedStream(EventLoop& loop) : loop_(loop) {}

  void Read(std::function<void(bool, Slices)> then) override { reading_ = std::move(then); }
  void Write(std::vector<Buffer>, std::function<void(bool)> then) override {
    if (++writes_ == 2) spoke.set_value();  // The first only says that the link is accepted.
    loop_.After(absl::ZeroDuration(), [then = std::move(then)] { then(true); });
  }
  void Finish() override { ended_ = true; }
  void Cancel() override { ended_ = true; }

  // As an event of the loop, like a real frame: the link reads on only when the loop next polls.
  void Feed(std::string_view frame, bool ok = true) {
    const auto fed = std::make_shared<std::promise<void>>();
    const std::future<void> done = fed->get_future();
    {
      const EventLoop::Guard guard(loop_);
      if (ended_) return;
      loop_.After(absl::ZeroDuration(), [=, this] {
        if (reading_) std::exchange(reading_, nullptr)(ok, {&frame, 1});
        fed->set_value();
      });
    }
    done.wait();
  }
  void Feed(const std::vector<Buffer>& slices) {
    std::string frame;
    for (const Buffer& slice : slices) frame += slice.view();
    Feed(frame);
  }

  std::promise<void> spoke;

 private:
  EventLoop& loop_;
  std::function<void(bool, Slices)> reading_;
  int writes_ = 0;
  bool ended_ = false;
};

// Has a real event loop, but neither listens nor dials, whatever addresses an input holds.
class FedTransport : public Transport {
 public:
  FedTransport() {
    // Keeps gRPC from starting and stopping for each input.
    [[maybe_unused]] static const Transport* const lasting =
        Transport::Create({}).value().release();
  }

  const TransportOptions& options() const override { return real_->options(); }
  int port() const override { return 0; }
  absl::Time certificate_expiry() const override { return real_->certificate_expiry(); }
  EventLoop& loop() override { return real_->loop(); }
  void Serve(std::string_view, OnAccept on_accept) override { accept_ = std::move(on_accept); }
  void Start() override {}
  void Dial(DialTarget, OnLink, OnFailure on_failure) override {
    loop().After(absl::ZeroDuration(), [=] { on_failure(absl::NotFoundError("nobody is there")); });
  }
  void CloseLinks(absl::Duration) override {
    for (const auto& stream : streams_) stream->Feed("", /*ok=*/false);
  }
  void Shutdown() override { real_->Shutdown(); }

  // To the method that was served last.
  FedStream& Connect(const Member& from, const Member& to) {
    const EventLoop::Guard guard(loop());
    const auto stream = streams_.emplace_back(std::make_shared<FedStream>(loop()));
    MOOSE_CHECK(
        accept_(std::make_shared<Link>(
                    loop(), stream, Remote{from.identity, "", false, from.endpoint, to.endpoint},
                    std::make_shared<size_t>(options().limits.unread_bytes), [](Link&) {}))
            .ok());
    return *stream;
  }

  void Feed(std::string_view record) {
    if (record.size() < 2) return;
    FedStream& stream = *streams_[record[0] & 1];
    if (record[1] == 'F') return stream.Feed(record.substr(2));
    const std::pair<std::string, std::string> parts =
        absl::StrSplit(std::string(record.substr(2)), absl::MaxSplits(kPayloadMark, 1));
    FrameWriter writer;
    writer.Add({static_cast<uint8_t>(record[1]), parts.first, Buffer::CopyOf(parts.second)});
    while (!writer.empty()) stream.Feed(writer.Next());
  }

 private:
  const std::unique_ptr<Transport> real_ = Transport::Create({.identity = "alice"}).value();
  OnAccept accept_;
  std::vector<std::shared_ptr<FedStream>> streams_;
};

std::vector<std::string> RecordsOf(std::string_view input) {
  return absl::StrSplit(std::string(input), kSeparator);
}

// The same parcels as records of both kinds.
struct Recording {
  void Add(int sender, const Parcel& parcel) {
    parcels += fmt::format("{}{}{}{}{}{}", sender, parcel.lane, parcel.header, kPayloadMark,
                           parcel.payload.view(), kSeparator);
    FrameWriter writer;
    writer.Add(parcel);
    frames += fmt::format("{}F", sender);
    for (const Buffer& slice : writer.Next()) frames += slice.view();
    frames += kSeparator;
  }

  std::string parcels, frames;
};

const std::vector<Member> kMembers = {{"alice", "alice", "localhost:1"},
                                      {"bob", "bob", "localhost:2"},
                                      {"carole", "carole", "localhost:3"}};

// Alice receives shapes, shares, bits and a Select's count. Random keys make a replay's shares
// meaningless, which would trip a guard.
std::vector<Job> PeerJobs() {
  test::ProgramText text;
  const auto x = text.Input(test::Reals({1, 2}), "alice", test::kWide);
  const auto y = text.Input(test::Reals({3, 0}), "bob", test::kWide);
  const auto mask = text.Add("Less", {x, y}, test::kBool);
  text.Output(text.Add("Select{axis = 0}", {mask, x}, "", test::Host("bob")), "y", "alice");
  text.Output(text.Add("Mul", {x, y}), "z", "alice");
  return SplitIntoJobs({text.Parse().value(), text.arguments(), {Guard::kOff}, "id"}, kMembers)
      .value();
}

}  // namespace

Status RunPeerStream(std::string_view input) {
  static const Job job = PeerJobs()[0];
  FedTransport transport;
  const auto network = GrpcNetwork::Create(transport);
  FedStream& bob = transport.Connect(kMembers[1], kMembers[0]);
  FedStream& carole = transport.Connect(kMembers[2], kMembers[0]);
  const std::vector<std::string> records = RecordsOf(input);
  transport.Feed(records[0]);  // Before the session is there.
  auto session = std::async(std::launch::async,
                            [&] { return Engine(*network).Run(job, *NoStorage()).status(); });
  carole.spoke.get_future().wait_for(kLongestSession / 10);
  for (const std::string& record : std::span(records).subspan(1)) transport.Feed(record);
  bob.Feed(FrameWriter::Last());
  carole.Feed(FrameWriter::Last());
  session.wait_for(kLongestSession);
  network->Leave();
  return session.get();
}

Seeds PeerStreamSeeds(const Seeds&) {
  Recording recording;
  for (const test::Sent& sent : test::Cluster().Run(PeerJobs()).sent) {
    if (sent.to != "alice") continue;
    wire::Letter letter;
    letter.set_run_id(sent.run);
    letter.set_from_role(sent.from);
    letter.set_to_role(sent.to);
    letter.set_key(sent.key);
    recording.Add(sent.from == "carole", {1, letter.SerializeAsString(), sent.payload});
  }
  return {recording.parcels, recording.frames};
}

Status RunClientStream(std::string_view input) {
  FedTransport transport;
  const auto gate = ConsentGate::Create(nullptr, "").value();
  const auto network = GrpcNetwork::Create(transport);
  SessionRunner runner(transport, *network, *gate);
  const auto service =
      Service::Create(transport, runner, {"analyst", /*max_sessions=*/4, absl::Hours(1)});
  for (int i = 0; i < 2; ++i) transport.Connect({.identity = "analyst"}, {});
  for (const std::string& record : RecordsOf(input)) transport.Feed(record);
  const auto drained = std::async(std::launch::async, [&] { service->Drain(); });
  drained.wait_for(kLongestSession);
  network->Leave();
  drained.wait();
  transport.CloseLinks({});
  transport.Shutdown();
  return OkStatus();
}

Seeds ClientStreamSeeds(const Seeds&) {
  test::ProgramText text;
  const auto x = text.Input(test::Reals({1, 2}), "alice", test::kReal);
  text.Output(text.Add("Add", {x, x}, "", test::Host("alice")), "y", "alice");
  const Job alone =
      SplitIntoJobs({text.Parse().value(), text.arguments(), {}, "id"}, kMembers)->at(0);
  Seeds seeds;
  for (const Job& job : {alone, PeerJobs()[0]}) {
    for (const auto start : {wire::Request::RUN, wire::Request::LAUNCH}) {
      Recording recording;
      for (const auto kind :
           {start, start == wire::Request::RUN ? wire::Request::ABORT : wire::Request::RESULTS}) {
        const Request request = ToRequest(kind, job, kind == start ? "" : "fingerprint");
        for (const Buffer& value : request.attachments) recording.Add(0, {1, "", value});
        recording.Add(0, {1, request.message.SerializeAsString()});
      }
      seeds.insert(seeds.end(), {recording.parcels, recording.frames});
    }
  }
  return seeds;
}

}  // namespace moose::fuzz
