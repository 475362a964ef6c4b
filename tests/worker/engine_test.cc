#include "worker/engine.h"

#include <absl/synchronization/notification.h>
#include <gmock/gmock.h>

#include <set>

#include "compiler/schedule.h"
#include "ir/version.h"
#include "proto/handshake.pb.h"
#include "tests/support/in_memory_cluster.h"
#include "tests/support/simulator.h"
#include "worker/plan_cache.h"

namespace moose::test {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

// 64 times relu(x op 3).
ProgramText Sample(double x = 2, const std::string& op = "Mul", size_t count = 64) {
  ProgramText p;
  const auto first = p.Input(Reals(std::vector(count, x)), "alice", kWide);
  const auto second = p.Input(Reals(std::vector(count, 3.0)), "bob", kWide);
  p.Output(p.Add("Relu", {p.Add(op, {first, second})}));
  return p;
}

using Link = std::pair<std::string, std::string>;

std::map<Link, std::vector<Sent>> ByLink(const std::vector<Sent>& messages) {
  std::map<Link, std::vector<Sent>> links;
  for (const Sent& sent : messages) links[{sent.from, sent.to}].push_back(sent);
  return links;
}

TEST(Keys, OneSessionIdTwiceGivesOtherPayloads) {
  const std::vector<Job> jobs = Cluster::Jobs(Sample());
  Cluster cluster;
  const Outcome first = cluster.Run(jobs), second = Cluster().Run(jobs);
  EXPECT_EQ(first.output(), second.output());
  std::set<std::string_view> payloads;
  for (const Outcome* run : {&first, &second}) {
    for (const Sent& sent : run->sent) {
      if (!sent.is_of_plan() || sent.size == 0 || sent.to == "carole") continue;
      EXPECT_TRUE(payloads.insert(sent.payload.view()).second) << sent.from << " to " << sent.to;
    }
  }
  EXPECT_GT(payloads.size(), 30);
  // The dealer's two tags are equal to each other, so its messages are compared by position.
  for (const auto& [link, messages] : ByLink(first.OfPlans())) {
    const std::vector<Sent> again = ByLink(second.OfPlans()).at(link);
    for (size_t i = 0; i < messages.size(); ++i) {
      EXPECT_TRUE(messages[i].size == 0 || messages[i].payload.view() != again[i].payload.view());
    }
  }

  const Outcome repeated = cluster.Run(jobs);
  EXPECT_FALSE(repeated.status().ok()) << "workers that remember the id refuse it";
  EXPECT_THAT(repeated.sent, IsEmpty());
}

TEST(Keys, APairsMaterialTravelsOnItsOwnLinkOnly) {
  const Outcome run = Cluster().Run(Cluster::Jobs(Sample()));
  const auto links = ByLink(run.sent);
  ASSERT_EQ(links.size(), 6);
  for (const auto& [link, messages] : links) {
    wire::Hello hello;
    ASSERT_TRUE(hello.ParseFromString(std::string(messages[0].payload.view())));
    ASSERT_EQ(hello.key_material().size(), 32);
    const auto holds_it = [&](const Sent& sent) {
      return sent.payload.view().find(hello.key_material().substr(0, 16)) != std::string::npos;
    };
    EXPECT_EQ(std::ranges::count_if(run.sent, holds_it), 1);
  }
}

TEST(Traffic, HasTheSameSizesAndOrderWhateverTheInputs) {
  const auto traffic = [](double x) {
    std::vector<std::tuple<Link, uint64_t, size_t, int>> pattern;
    for (const auto& [link, messages] : ByLink(Cluster().Run(Cluster::Jobs(Sample(x))).sent)) {
      for (const Sent& sent : messages) pattern.emplace_back(link, sent.key, sent.size, sent.frame);
    }
    return pattern;
  };
  const auto usual = traffic(2);
  EXPECT_GT(usual.size(), 30);
  for (const double x : {0.0, -2.0, 0x1p-40, -100000.0}) EXPECT_EQ(traffic(x), usual) << x;
}

TEST(Traffic, IsWhatTheCountersSay) {
  const Outcome run = Cluster().Run(Cluster::Jobs(Sample()));
  std::map<std::string, int64_t> bytes;
  for (const Sent& sent : run.sent) bytes[sent.from] += static_cast<int64_t>(sent.size);
  for (const auto& [role, result] : run.parties) EXPECT_EQ(result->stats.bytes_sent, bytes[role]);
}

// Bob is told another story.
void ExpectRefused(const std::function<void(Job&)>& change, const std::string& message,
                   bool names_versions = true) {
  std::vector<Job> jobs = Cluster::Jobs(Sample());
  change(jobs[1]);
  const Outcome run = Cluster().Run(jobs);
  EXPECT_THAT(run.OfPlans(), IsEmpty());
  for (const auto& [role, result] : run.parties) {
    const std::string error = Message(result.status());
    EXPECT_THAT(error, HasSubstr(message)) << role;
    EXPECT_TRUE(!names_versions || error.find(Version()) < error.rfind(Version())) << error;
  }
}

// Stands for a compiler that lowers the same program differently.
std::shared_ptr<const Program> WithDigestOf(const Program& original, const ProgramText& other) {
  auto program = std::make_shared<Program>(*other.Parse().value());
  program->digest = original.digest;
  return program;
}

TEST(Handshake, RefusesAnotherStoryBeforeAShareMoves) {
  ExpectRefused([](Job& job) { job.program = Sample(2, "Add").Parse().value(); },
                "another program");
  ExpectRefused([](Job& job) { job.submitter = "mallory"; }, "another submitter");
  ExpectRefused([](Job& job) { job.options.guard = Guard::kOff; }, "another guard setting");
  ExpectRefused([](Job& job) { job.members[2].identity = "mallory"; }, "roles", false);
  ExpectRefused([](Job& job) { job.program = WithDigestOf(*job.program, Sample(2, "Add")); },
                "lowered the program to another graph");
}

TEST(Handshake, RefusesOneIdentityInTwoRolesOfATrio) {
  for (int role = 0; role < 3; ++role) {
    std::vector<Job> jobs = Cluster::Jobs(Sample());
    for (Job& job : jobs) job.members[role].identity = job.members[(role + 1) % 3].identity;
    const Outcome run = Cluster().Run(jobs);
    EXPECT_THAT(run.sent, IsEmpty());
    for (const auto& [name, result] : run.parties) {
      EXPECT_THAT(Message(result.status()), HasSubstr("would learn every secret")) << name;
    }
  }
}

TEST(Plans, ASecondRunCompilesNothingAndNeedsOneHandshakeRound) {
  Cluster cluster;
  const auto hellos_on_each_link = [](const Outcome& run) {
    return (run.sent.size() - run.OfPlans().size()) / 6.0;
  };
  EXPECT_EQ(hellos_on_each_link(cluster.Run(Cluster::Jobs(Sample()))), 2);

  // Were this graph compiled, it would add.
  std::vector<Job> jobs = Cluster::Jobs(Sample(5));
  for (Job& job : jobs) job.program = WithDigestOf(*job.program, Sample(5, "Add"));
  const Outcome second = cluster.Run(jobs);
  EXPECT_THAT(AsDoubles(second.output()), Each(15));
  EXPECT_EQ(hellos_on_each_link(second), 1);

  const Outcome other_shape = cluster.Run(Cluster::Jobs(Sample(4, "Mul", 2)));
  EXPECT_THAT(AsDoubles(other_shape.output()), ElementsAre(12, 12));
  EXPECT_EQ(hellos_on_each_link(other_shape), 2);
}

TEST(Plans, AreKeptByProgramShapesGuardAndRole) {
  PlanCache cache;
  const auto get = [&](const ProgramText& p, Guard guard = Guard::kFast, RoleId role = 0) {
    return cache.Get(*p.Parse().value(), p.shapes(), {guard}, role).value();
  };
  const std::set plans = {get(Sample()), get(Sample(2, "Add")), get(Sample(2, "Mul", 3)),
                          get(Sample(), Guard::kCareful), get(Sample(), Guard::kFast, 1)};
  EXPECT_EQ(plans.size(), 5);
  EXPECT_TRUE(plans.contains(get(Sample(7))));
}

TEST(Messages, ARepeatedOneEndsTheRunEverywhereAndTheNextRunWorks) {
  Cluster cluster;
  const auto repeat = [](const Sent& sent, Rendezvous& rendezvous, int peer) {
    if (sent.from == "alice" && sent.is_of_plan()) rendezvous.Send(peer, sent.key, sent.payload);
  };
  for (const auto& [role, result] : cluster.Run(Cluster::Jobs(Sample()), {repeat}).parties) {
    EXPECT_THAT(Message(result.status()), HasSubstr("the same message twice")) << role;
  }
  EXPECT_THAT(AsDoubles(cluster.Run(Cluster::Jobs(Sample())).output()), Each(6));
}

TEST(RunAhead, OfTheDealerIsBoundedWhileAnEvaluatorStalls) {
  constexpr int64_t kCount = 1 << 18;
  constexpr size_t kDeal = 8 * kCount;
  constexpr int kProducts = 80;
  ProgramText p;
  const std::string type = "Tensor<Uint64>";
  auto x = p.Input(TensorOf({DType::kUint64, {kCount}}, Words(kCount, 7)), "alice", type);
  const auto eight = p.Input(TensorOf({DType::kUint64, {kCount}}, Words(kCount, 8)), "bob", type);
  const auto y = p.Add("Sub", {x, eight});
  for (int i = 0; i < kProducts; ++i) x = p.Add("Mul", {x, y});
  p.Output(x, "y", "alice");

  // The dealer has nothing to receive but credits, and none can come while Bob stands still.
  absl::Notification dealer_waits;
  bool stalled = false;
  std::map<std::string, size_t> ahead, in_all;
  const auto count = [&](const Sent& sent, Rendezvous&, int) {
    if (sent.from != "carole") return;
    in_all[sent.to] += sent.size;
    if (!dealer_waits.HasBeenNotified()) ahead = in_all;
  };
  const auto stall = [&](const std::string& role, uint64_t key) {
    if (!Sent{.key = key}.is_of_plan() || dealer_waits.HasBeenNotified()) return;
    if (role == "carole") dealer_waits.Notify();
    if (role != "bob" || std::exchange(stalled, true)) return;
    EXPECT_TRUE(dealer_waits.WaitForNotificationWithTimeout(absl::Seconds(20)));
  };
  const Outcome run = Cluster().Run(Cluster::Jobs(p), {count, stall});
  EXPECT_TRUE(WordsOf(run.output()) == Words(kCount, 7));
  for (const std::string evaluator : {"alice", "bob"}) {
    EXPECT_LE(ahead[evaluator], 2 * kCreditBytes + 2 * kDeal) << evaluator;
  }
  EXPECT_GE(in_all["alice"] + in_all["bob"], 8 * kCreditBytes);
}

}  // namespace
}  // namespace moose::test
