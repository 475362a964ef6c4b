// What both networks promise.
#include <algorithm>
#include <numeric>
#include <random>
#include <thread>

#include "tests/networking/parties.h"

namespace moose {
namespace {

using testing::HasSubstr;

class RendezvousTest : public PartiesTest, public testing::WithParamInterface<std::string> {
  void SetUp() override {
    if (GetParam() == "Tls") return StartNodes();
    local_ = NewLocalNetwork();
  }
};

INSTANTIATE_TEST_SUITE_P(Each, RendezvousTest, testing::Values("Memory", "Tls"),
                         [](const auto& info) { return info.param; });

TEST_P(RendezvousTest, MatchesBySenderAndKeyAndKeepsEarlyMessages) {
  {
    const auto alice = Join("run", kAlice), carole = Join("run", kCarole);
    Say(*alice, kBob, 1, "first");
    Say(*alice, kBob, 2, "");
    Say(*carole, kBob, 1, "from carole");
  }
  const auto bob = Join("run", kBob);
  EXPECT_EQ(Hear(*bob, kCarole, 1), "from carole");
  EXPECT_EQ(Hear(*bob, kAlice, 2), "");
  EXPECT_EQ(Hear(*bob, kAlice, 1), "first");
}

TEST_P(RendezvousTest, CarriesAHundredMegabytes) {
  const Buffer value = Buffer::Allocate(100'000'008);
  auto* words = reinterpret_cast<uint64_t*>(value.data());
  std::iota(words, words + value.size() / 8, 0);
  const auto alice = Join("run", kAlice), bob = Join("run", kBob);
  alice->Send(kBob, 0, value);
  alice->Flush();
  EXPECT_TRUE(bob->Receive(kAlice, 0).value().view() == value.view());
}

TEST_P(RendezvousTest, KeepsConcurrentRunsApart) {
  const auto text = [](int run, int from, uint64_t key) {
    const size_t size = std::minstd_rand(run * 1000 + key + 1)() % (key % 10 == 0 ? 600'000 : 100);
    return fmt::format("{} {} {}", run, from, key) + std::string(size, static_cast<char>(key));
  };
  std::vector<std::jthread> threads;
  for (int i = 0; i < 8 * 3; ++i) {
    threads.emplace_back([&, run = i / 3, self = i % 3] {
      const auto own = Join(std::to_string(run), self);
      for (uint64_t key = 0; key < 50; ++key) {
        for (const int step : {1, 2}) {
          own->Send((self + step) % 3, key, Buffer::CopyOf(text(run, self, key)));
        }
        for (const int step : {1, 2}) {
          const StatusOr<Buffer> got = own->Receive((self + step) % 3, key);
          ASSERT_EQ(got.status(), OkStatus());
          EXPECT_TRUE(got->view() == text(run, (self + step) % 3, key));
          EXPECT_EQ(reinterpret_cast<uintptr_t>(got->data()) % 16, 0);
        }
      }
    });
  }
}

TEST_P(RendezvousTest, AnAbortArrivesUnchangedButForItsPrivateDetail) {
  const Status reason(StatusCode::kOutOfRange, "line one\n\xff" + std::string(20'000, 'x'));
  const auto alice = Join("run", kAlice), bob = Join("run", kBob);
  const auto bystander = Join("other", kBob);
  std::jthread waiting([&] { EXPECT_EQ(bob->Receive(kCarole, 0).status(), reason); });
  alice->Abort(WithPrivateDetail(reason, "secret"));
  alice->Abort(InvalidArgument("too late"));
  waiting.join();
  EXPECT_EQ(PrivateDetail(alice->status()), "secret");
  EXPECT_EQ(Join("run", kCarole)->Receive(kBob, 0).status(), reason);
  EXPECT_EQ(bystander->status(), OkStatus());
}

TEST_P(RendezvousTest, AnotherThreadCanAbortAWait) {
  const auto alice = Join("run", kAlice);
  const std::jthread other([&] {
    absl::SleepFor(absl::Milliseconds(50));
    alice->Abort(absl::CancelledError("enough"));
  });
  EXPECT_EQ(Hear(*alice, kBob, 0), "enough");
}

TEST_P(RendezvousTest, ARepeatedKeyAbortsEvenAfterItWasReceived) {
  const auto alice = Join("run", kAlice), bob = Join("run", kBob);
  Say(*alice, kBob, 7, "once");
  EXPECT_EQ(Hear(*bob, kAlice, 7), "once");
  Say(*alice, kBob, 7, "twice");
  EXPECT_EQ(Hear(*bob, kAlice, 8), "alice sent bob the same message twice");
  EXPECT_EQ(Hear(*alice, kBob, 0), "alice sent bob the same message twice");
}

TEST_P(RendezvousTest, RefusesARunThatWasJoinedBefore) {
  Join("run", kAlice);
  EXPECT_TRUE(absl::IsAlreadyExists(
      NetworkOf(kAlice).Join("run", members_, kAlice, absl::InfiniteFuture()).status()));
  EXPECT_EQ(Join("run/careful", kAlice)->status(), OkStatus());
}

TEST_P(RendezvousTest, ADeadlineEndsTheRunEverywhere) {
  const auto alice =
      NetworkOf(kAlice).Join("run", members_, kAlice, absl::Now() + absl::Milliseconds(20)).value();
  EXPECT_TRUE(absl::IsDeadlineExceeded(alice->Receive(kCarole, 0).status()));
  EXPECT_THAT(Hear(*Join("run", kBob), kCarole, 0), HasSubstr("alice waited for carole"));
}

TEST_P(RendezvousTest, OneIdentityPlaysSeveralRoles) {
  members_[kCarole] = {"carole", "alice", members_[kAlice].endpoint};
  const auto alice = Join("run", kAlice), bob = Join("run", kBob);
  Say(*alice, kCarole, 0, "in memory");
  Say(*bob, kCarole, 0, "to carole");
  Say(*bob, kAlice, 0, "to alice");
  EXPECT_EQ(Hear(*alice, kBob, 0), "to alice");
  const auto carole = Join(NetworkOf(kAlice), "run", members_, kCarole);
  EXPECT_EQ(Hear(*carole, kAlice, 0), "in memory");
  EXPECT_EQ(Hear(*carole, kBob, 0), "to carole");
}

}  // namespace
}  // namespace moose
