// What is too large is refused, in time and within the budget.
#include <absl/time/clock.h>

#include <csignal>
#include <random>
#include <regex>

#include "tests/programs/limited_cluster.h"
#include "tests/support/program_text.h"

namespace moose {
namespace {

using test::Host;
using test::kReal;
using test::kWide;
using test::ProgramText;
using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::StartsWith;

using LimitsTest = LimitedClusterTest;

Submission Submit(const ProgramText& text) { return SubmissionOf(text.text(), text.arguments()); }

Tensor Halves(const Dims& dims) {
  return test::Reals(std::vector<double>(ElementCount(dims), 0.5), dims);
}

// Small inputs, and `size` squared products of them, squared again and summed.
ProgramText OuterProduct(int64_t size) {
  ProgramText p;
  const auto products = p.Add("Mul", {p.Input(Halves({size, 1}), "alice", kWide),
                                      p.Input(Halves({1, size}), "bob", kWide)});
  p.Output(p.Add("Sum{axis = 0}", {p.Add("Mul", {products, products})}));
  return p;
}

// Each step lowers to thousands of host operations.
ProgramText ManySteps(int steps) {
  ProgramText p;
  auto x = p.Input(Halves({1}), "alice", kWide);
  // In no regular order, or the compiler would make a loop of them.
  std::mt19937 random(0);
  for (int i = 0; i < steps; ++i) x = p.Add(random() % 2 == 0 ? "Sigmoid" : "Tanh", {x});
  p.Output(x);
  return p;
}

Submission Loading(const Cluster& cluster, const std::string& key) {
  ProgramText p;
  const auto text = [&](const std::string& value) {
    return p.Add(fmt::format("Constant{{value = HostString(\"{}\")}}", value), {}, "HostString",
                 Host("alice"));
  };
  p.Output(p.Add("Load", {text(key), text("")}, kReal, Host("alice")), "y", "alice");
  cluster.Approve(cluster.folder().Write("load.moose", p.text()));
  return Submit(p);
}

TEST_F(LimitsTest, ASessionThatWouldNotFitIsRefusedWithAnEstimate) {
  Limit("alice", 64 * kMiB);
  EXPECT_THAT(ErrorOf(Submit(OuterProduct(3000))),
              AllOf(ContainsRegex("^alice: the session needs an estimated [0-9.]+ [MG]iB"),
                    HasSubstr("the limit is 64.0 MiB"), HasSubstr("--max-memory")));
  ExpectAliceStayedWithin(0);
}

TEST_F(LimitsTest, ARunInOneProcessIsRefusedToo) {
  const TempFolder& folder = cluster_.folder();
  ProgramText p;
  const auto shape =
      p.Add("Constant{value = HostShape([60000, 60000])}", {}, "HostShape", Host("a"));
  p.Output(p.Add("Ones", {shape}, "HostFloat64Tensor", Host("a")), "y", "a");
  const Finished run = RunCommand(
      {ProgramPath("moose"), "run", folder.Write("large.moose", p.text()), "--max-memory", "1GiB"});
  EXPECT_EQ(run.status, 1);
  EXPECT_THAT(run.err,
              ContainsRegex("an estimated 2[0-9.]+ GiB of memory, but the limit is 1.0 GiB"));
}

TEST_F(LimitsTest, TheEstimateThatExplainShowsHoldsAgainstMeasuredMemory) {
  constexpr int kSize = 1200;
  const ProgramText p = OuterProduct(kSize);
  const std::string shown =
      RunCommand({ProgramPath("moose"), "explain", cluster_.folder().Write("p.moose", p.text()),
                  "--shape", fmt::format("x0={},1", kSize), "--shape",
                  fmt::format("x1=1,{}", kSize)})
          .out;
  std::map<std::string, int64_t> estimates;
  for (const std::string role : {"alice", "bob", "carole"}) {
    std::smatch found;
    ASSERT_TRUE(std::regex_search(shown, found, std::regex(role + ": ([0-9.]+) MiB"))) << shown;
    estimates[role] = static_cast<int64_t>(std::stod(found[1]) * kMiB);
    Limit(role, std::max(estimates[role] + 2 * kMiB, 16 * kMiB));
  }
  ASSERT_EQ(ErrorOf(Submit(p)), "");
  for (const auto& [role, estimate] : estimates) {
    if (!kMemoryIsMeasurable) break;
    EXPECT_LE(Growth(role), estimate + kUncountedBytes) << role;
    EXPECT_GE(Growth(role), estimate / 3) << role;
  }
  Limit("alice", estimates["alice"] - 2 * kMiB);
  EXPECT_THAT(ErrorOf(Submit(p)), StartsWith("alice: the session needs an estimated"));
}

TEST_F(LimitsTest, CompilingIsMetered) {
  Limit("alice", 64 * kMiB);
  EXPECT_THAT(ErrorOf(Submit(ManySteps(3000))),
              StartsWith("alice: compiling the program needs more memory"));
  ExpectAliceStayedWithin(64 * kMiB);
  // The peers had the memory to go on, and stop all the same.
  EXPECT_TRUE(AwaitLog(cluster_.worker("bob"), "failed: alice: compiling"));
}

TEST_F(LimitsTest, FoldingConstantsIsMetered) {
  Limit("alice", 64 * kMiB);
  ProgramText p;
  const auto shape =
      p.Add("Constant{value = HostShape([4000000])}", {}, "HostShape", Host("alice"));
  auto x = p.Add("Ones", {shape}, kReal, Host("alice"));
  for (int i = 0; i < 100; ++i) x = p.Add("Add", {x, x}, "", Host("alice"));
  p.Output(p.Add("Sum{axis = 0}", {p.Add("Cast", {x}, kWide, Host("alice"))}));
  EXPECT_THAT(ErrorOf(Submit(p)), StartsWith("alice: compiling the program needs more memory"));
  ExpectAliceStayedWithin(64 * kMiB);
}

TEST_F(LimitsTest, ReadingAProgramIsMetered) {
  Limit("alice", 32 * kMiB);
  EXPECT_THAT(ErrorOf(Submit(ManySteps(40'000))),
              HasSubstr("reading the program needs more memory"));
  ExpectAliceStayedWithin(32 * kMiB);
}

TEST_F(LimitsTest, AHugeFileIsNotLoaded) {
  Limit("alice", 64 * kMiB);
  std::filesystem::resize_file(cluster_.folder().Write("alice/huge.npy", ""), 4096 * kMiB);
  EXPECT_THAT(ErrorOf(Loading(cluster_, "huge.npy")),
              HasSubstr("loading the file needs more memory"));
  ExpectAliceStayedWithin(0);
}

TEST_F(LimitsTest, NoKeyOrLinkLeavesTheStorageFolder) {
  const TempFolder& folder = cluster_.folder();
  const std::string outside = folder.Write("bob/secret.csv", "a\n1\n");
  std::filesystem::create_symlink(outside, folder / "alice/link.csv");
  std::filesystem::create_directory_symlink(folder / "bob", folder / "alice/door");
  for (const std::string& key :
       std::vector<std::string>{outside, "../bob/secret.csv", "link.csv", "door/secret.csv"}) {
    EXPECT_THAT(ErrorOf(Loading(cluster_, key)), HasSubstr("outside the storage folder")) << key;
    const std::string save = fmt::format(R"(
k = Constant{{value = "{}"}}: () -> HostString @Host(alice)
x = Constant{{value = HostFloat64Tensor([2.0])}}: () -> HostFloat64Tensor @Host(alice)
u = Save: (HostString, HostFloat64Tensor) -> HostUnit (k, x) @Host(alice))",
                                         key);
    cluster_.Approve(folder.Write("save.moose", save));
    client_->Run(SubmissionOf(save)).IgnoreError();  // It may replace the link itself.
    EXPECT_EQ(folder.Read("bob/secret.csv"), "a\n1\n") << key;
  }
}

TEST_F(LimitsTest, AnArgumentWithoutRoomFailsOnlyItsOwnSession) {
  Limit("alice", 16 * kMiB);
  EXPECT_THAT(
      ErrorOf(SubmissionOf(kProductProgram, {{"x", Halves({2 << 20})}, {"y", Halves({1})}})),
      HasSubstr("alice: there is no room to receive 16.0 MiB"));
  EXPECT_THAT(cluster_.worker("alice").err(), testing::Not(HasSubstr("dropped the client")));
  ExpectAliceStayedWithin(0);
}

// Minutes of work, in one kernel call after another.
ProgramText LongProducts(const std::string& type) {
  ProgramText p;
  const auto shape =
      p.Add("Constant{value = HostShape([4000, 4000])}", {}, "HostShape", Host("alice"));
  const auto one = p.Input(Halves({1}), "alice", kReal);
  auto x =
      p.Add("Cast", {p.Add("Broadcast", {shape, one}, kReal, Host("alice"))}, type, Host("alice"));
  for (int i = 0; i < 20; ++i) x = p.Add("Dot", {x, x}, "", Host("alice"));
  p.Output(x, "y", "alice");
  return p;
}

TEST_F(LimitsTest, ASessionPastTheMostIsRefusedAndAnAbortEndsLongWork) {
  Limit("alice", 4096 * kMiB, /*sessions=*/1);
  for (const ProgramText& p : {LongProducts(kReal), ManySteps(100'000)}) {
    const std::string id = client_->Launch(Submit(p)).value();
    EXPECT_THAT(ErrorOf(Product(1, 2)), HasSubstr("alice already runs 1 sessions"));
    absl::SleepFor(absl::Milliseconds(200));
    EXPECT_EQ(client_->Abort(id), OkStatus());
    EXPECT_TRUE(absl::IsCancelled(client_->Results(id, absl::Seconds(60)).status()));
    EXPECT_TRUE(AwaitLog(cluster_.worker("alice"), id + "': failed"));
    absl::SleepFor(absl::Milliseconds(50));  // The log line comes just before the slot is free.
    ExpectTheNextSessionWorks();
  }
}

TEST_F(LimitsTest, ADeadlineEndsLongWork) {
  ExpectTheNextSessionWorks();  // So that connecting takes none of the time.
  Submission submission = Submit(LongProducts(kReal));
  submission.timeout = absl::Milliseconds(300);
  const std::string id = client_->Launch(submission).value();
  EXPECT_TRUE(AwaitLog(cluster_.worker("alice"), "timed out while it was at work"));
  EXPECT_TRUE(absl::IsDeadlineExceeded(client_->Results(id, absl::Seconds(60)).status()));
  EXPECT_EQ(client_->AskWorkers(absl::Seconds(20))[0].value().running, 0);
  ExpectTheNextSessionWorks();
}

TEST_F(LimitsTest, AnAbortGivesTheSessionsMemoryBack) {
  Limit("alice", 768 * kMiB);
  const auto launch = [&] {
    const std::string id = client_->Launch(Submit(LongProducts(kReal))).value();
    absl::SleepFor(absl::Milliseconds(500));  // For it to reserve its memory.
    return id;
  };
  for (int i = 0; i < 2; ++i) {
    const std::string id = launch();
    EXPECT_TRUE(absl::IsResourceExhausted(client_->Results(launch()).status()));
    EXPECT_EQ(client_->Abort(id), OkStatus());
    EXPECT_TRUE(absl::IsCancelled(client_->Results(id, absl::Seconds(60)).status()));
  }
}

TEST_F(LimitsTest, AWorkerThatIsComputingExitsSoonAfterSigterm) {
  ASSERT_EQ(client_->Launch(Submit(LongProducts(kReal))).status(), OkStatus());
  absl::SleepFor(absl::Milliseconds(500));
  cluster_.worker("alice").Signal(SIGTERM);
  EXPECT_EQ(cluster_.worker("alice").Wait(absl::Seconds(5)).status, 0);
}

TEST_F(LimitsTest, CachesAndKeptResultsStayWithinTheBudget) {
  Limit("alice", 32 * kMiB);
  for (int i = 0; i < 60; ++i) {
    ProgramText p;
    const auto text =
        p.Add(fmt::format("Constant{{value = HostString(\"{}{}\")}}", i, std::string(700'000, 'x')),
              {}, "HostString", Host("alice"));
    p.Output(text, "y", "alice");
    const StatusOr<std::string> id = client_->Launch(Submit(p));
    if (id.ok()) {
      EXPECT_EQ(client_->Results(*id).status(), OkStatus());
    } else {
      EXPECT_THAT(Message(id.status()), HasSubstr("no room for the results"));
      EXPECT_EQ(ErrorOf(Submit(p)), "");
    }
    EXPECT_TRUE(i < 20 || !id.ok());
  }
  ExpectAliceStayedWithin(32 * kMiB);
}

TEST(StatedLimitsTest, SizeAndNestingGetAQuickRefusal) {
  const TempFolder folder;
  const auto refusal = [](const std::string& file) {
    const Finished run = RunCommand({ProgramPath("moose"), "run", file});
    EXPECT_EQ(run.status, 1);
    return run.err;
  };
  const auto constant = [&](const std::string& value) {
    return refusal(folder.Write(
        "p.moose",
        fmt::format("x = Constant{{value = {}}}: () -> HostFloat64Tensor () @Host(a)", value)));
  };
  EXPECT_THAT(constant("HostFloat64Tensor(" + std::string(1'000'000, '[')),
              HasSubstr("past the limit of 32 axes"));
  EXPECT_THAT(constant("HostFloat64Tensor([], shape = [65536, 65537])"),
              HasSubstr("past the limit of 4294967296 elements"));
  std::string crowded;
  for (int i = 0; i <= kMaxRoles; ++i) {
    crowded += fmt::format("x{0} = Constant{{value = \"\"}}: () -> HostString @Host(r{0})\n", i);
  }
  EXPECT_THAT(refusal(folder.Write("p.moose", crowded)), HasSubstr("more than 256 roles"));
  const std::string nested = folder.Write("p.msgpack", std::string(1'000'000, '\x91'));
  EXPECT_THAT(RunCommand({ProgramPath("moose"), "run", "-i", "msgpack", nested}).err,
              HasSubstr("past the limit of 32 levels"));
  std::filesystem::resize_file(folder / "p.moose", 4096 * kMiB);
  EXPECT_THAT(refusal(folder / "p.moose"), HasSubstr("past the limit of"));
}

}  // namespace
}  // namespace moose
