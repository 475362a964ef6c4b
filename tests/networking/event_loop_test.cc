#include "networking/event_loop.h"

#include <absl/time/clock.h>
#include <gmock/gmock.h>
#include <grpcpp/completion_queue.h>
#include <gtest/gtest.h>

#include <random>

#include "networking/grpc_settings.h"
#include "networking/link.h"

namespace moose {
namespace {

// Takes every frame at once, and never brings one.
class CountingStream final : public Stream {
 public:
  CountingStream(EventLoop& loop, Signal& written) : loop_(loop), written_(written) {}

  void Read(std::function<void(bool, Slices)>) override {}
  void Write(std::vector<Buffer> frame, std::function<void(bool)> then) override {
    payloads_by_frame.push_back(frame.size() - 1);
    loop_.After(absl::ZeroDuration(), [then = std::move(then)] { then(true); });
    written_.Notify();
  }
  void Finish() override {}
  void Cancel() override {}

  std::vector<size_t> payloads_by_frame;

 private:
  EventLoop& loop_;
  Signal& written_;
};

class EventLoopTest : public testing::Test {
 protected:
  static void SetUpTestSuite() { PrepareProcessForGrpc(); }

  static absl::Time Patience() { return absl::Now() + absl::Seconds(20); }

  // A poller that sleeps through its Signal finds it only at the deadline.
  static bool ComesInTime(Signal& signal) {
    const absl::Time deadline = Patience();
    return signal.Wait(deadline) && absl::Now() < deadline;
  }

  // Runs `callback` as the poller does.
  void InCallback(std::function<void()> callback) {
    const EventLoop::Guard guard(loop_);
    loop_.After(absl::ZeroDuration(), std::move(callback));
  }

  grpc::CompletionQueue queue_;
  EventLoop loop_{queue_};
};

TEST_F(EventLoopTest, AStepThatNobodyWantsStillRuns) {
  const std::unique_ptr<Signal> ran = loop_.NewSignal();
  const auto never = [] { return false; };
  InCallback([&] { loop_.PutOff(never, [&] { loop_.PutOff(never, [&] { ran->Notify(); }); }); });
  EXPECT_TRUE(ComesInTime(*ran));

  absl::SleepFor(absl::Milliseconds(20));  // Until the poller sleeps.
  {
    const EventLoop::Guard guard(loop_);
    loop_.PutOff(never, [&] { ran->Notify(); });
  }
  EXPECT_TRUE(ComesInTime(*ran));
  loop_.Stop();
}

TEST_F(EventLoopTest, ParcelsShareAFrameWhileOthersAreAboutToRun) {
  const std::unique_ptr<Signal> written = loop_.NewSignal(), woken = loop_.NewSignal();
  const auto stream = std::make_shared<CountingStream>(loop_, *written);
  const auto link = std::make_shared<Link>(loop_, stream, Remote{.dialled = true},
                                           std::make_shared<size_t>(), [](Link&) {});
  // This thread waits, so in a callback of its own it is about to run, and cannot before the end.
  bool sent = false;
  for (const absl::Time end = Patience(); !sent && absl::Now() < end;) {
    InCallback([&, waiting = std::this_thread::get_id()] {
      woken->Notify();
      if (std::this_thread::get_id() != waiting) return;
      for (uint64_t lane = 0; lane < 5; ++lane) {
        link->Send({lane, "header", Buffer::CopyOf("payload")});
        link->Flush();
      }
      sent = true;
    });
    woken->Wait(end);
  }
  EXPECT_TRUE(ComesInTime(*written));
  loop_.Stop();
  EXPECT_THAT(stream->payloads_by_frame, testing::ElementsAre(5));
}

// A count that stayed up would delay every later frame.
TEST_F(EventLoopTest, NobodyIsAboutToRunOnceAllWaitsAreOver) {
  std::vector<std::unique_ptr<Signal>> signals(4);
  std::ranges::generate(signals, [&] { return loop_.NewSignal(); });
  std::vector<std::jthread> threads;
  for (size_t own = 0; own < signals.size(); ++own) {
    threads.emplace_back([&, own] {
      std::mt19937 random(own);
      for (int i = 0; i < 300; ++i) {
        signals[random() % signals.size()]->Notify();
        if (i % 10 == 0) loop_.Spawn([] {});
        signals[own]->Wait(absl::Now() + absl::Microseconds(random() % 200));
      }
    });
  }
  threads.clear();
  loop_.Stop();
  EXPECT_FALSE(loop_.others_are_about_to_run());
}

}  // namespace
}  // namespace moose
