// Sessions on three real workers, and what can go wrong with them.
#include <absl/strings/str_replace.h>
#include <gmock/gmock.h>

#include <csignal>
#include <future>
#include <numeric>
#include <thread>

#include "tests/programs/cluster.h"

namespace moose {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

constexpr double kTolerance = 1e-9;

class SessionsTest : public testing::Test {
 protected:
  // A session that all have begun, and that waits for a frozen bob.
  std::future<StatusOr<RunResult>> Stall(std::stop_token stop = {}) {
    Submission endless = LongJob();
    endless.session_id = "stalled";
    auto result = std::async(std::launch::async, [=, this] { return client_->Run(endless, stop); });
    EXPECT_TRUE(AwaitLog(cluster_.worker("bob"), "'stalled': running"));
    cluster_.Freeze("bob");
    ExpectBothLog("'stalled': running");
    return result;
  }

  void ExpectBothLog(std::string_view text) {
    for (const char* role : {"alice", "carole"}) {
      EXPECT_TRUE(AwaitLog(cluster_.worker(role), text)) << cluster_.worker(role).err();
    }
  }

  void ExpectTheNextSessionWorks() {
    EXPECT_NEAR(ProductIn(client_->Run(Product(-3, 0.5))), -1.5, kTolerance);
  }

  Cluster cluster_;
  std::unique_ptr<RemoteRuntime> client_ = cluster_.Connect();
};

TEST_F(SessionsTest, ThreeWorkersCompute) {
  for (int i = 0; i < 3; ++i) {
    const StatusOr<RunResult> result = client_->Run(Product(1.5, i));
    ASSERT_NEAR(ProductIn(result), 1.5 * i, kTolerance);
    ASSERT_EQ(result->stats.size(), 3);
    for (const auto& [role, stats] : result->stats) EXPECT_GT(stats.bytes_sent, 0) << role;
  }
}

TEST_F(SessionsTest, TheCommandRunsOnThem) {
  const TempFolder& folder = cluster_.folder();
  const Finished run =
      RunCommand({ProgramPath("moose"), "run", folder.Write("product.moose", kProductProgram),
                  "--session", folder / "cluster.session", "--certs", folder / "certs",
                  "--identity", "analyst", "--input", "x=" + folder.Write("x.csv", "x\n1.5\n"),
                  "--input", "y=" + folder.Write("y.csv", "y\n85\n")});
  EXPECT_EQ(run.status, 0);
  EXPECT_EQ(run.err, "");
  EXPECT_THAT(run.out, testing::ContainsRegex("127\\.(5|4999)"));
}

TEST_F(SessionsTest, AHundredMegabytesGoInThroughAndOut) {
  std::vector<double> values(12'500'000);
  std::iota(values.begin(), values.end(), 0.0);
  const Submission submission = SubmissionOf(R"(
x = Input{arg_name = "x"}: () -> Tensor<Float64> () @Host(alice)
y = Output{tag = "y"}: (Tensor<Float64>) -> Tensor<Float64> (x) @Host(bob))",
                                             {{"x", Vector(values)}});
  const StatusOr<RunResult> result = client_->Run(submission);
  ASSERT_EQ(result.status(), OkStatus());
  EXPECT_TRUE(result->outputs.at("y") == submission.arguments.at("x"));
  EXPECT_GE(result->stats.at("alice").bytes_sent, 100'000'000);
}

TEST_F(SessionsTest, SessionsRunConcurrently) {
  const std::unique_ptr<RemoteRuntime> second = cluster_.Connect();
  std::vector<std::jthread> threads;
  for (int thread = 0; thread < 16; ++thread) {
    threads.emplace_back([&, thread] {
      RemoteRuntime& client = thread % 2 == 0 ? *client_ : *second;
      for (int i = 0; i < 20; ++i) {
        EXPECT_NEAR(ProductIn(client.Run(Product(thread, i))), thread * i, kTolerance);
      }
    });
  }
}

TEST_F(SessionsTest, AProgramThatTheWorkersLackIsSentAgain) {
  // So large that the client first tries its fingerprint alone.
  const std::string padded = kProductProgram + std::string(100'000, '\n');
  const Submission submission = SubmissionOf(padded, Product(2, 4).arguments);
  EXPECT_NEAR(ProductIn(client_->Run(submission)), 8, kTolerance);
  EXPECT_NEAR(ProductIn(cluster_.Connect()->Run(submission)), 8, kTolerance);
}

TEST_F(SessionsTest, ARepeatedSessionIdIsRefused) {
  EXPECT_NEAR(ProductIn(client_->Run(Product(2, 3, "once"))), 6, kTolerance);
  EXPECT_THAT(Message(client_->Run(Product(2, 3, "once")).status()),
              HasSubstr("choose a new session id"));
  EXPECT_TRUE(absl::IsAlreadyExists(client_->Launch(Product(2, 3, "once")).status()));
  ExpectTheNextSessionWorks();
}

TEST_F(SessionsTest, AnIdThatRestartedWorkersHaveForgottenGivesNewMasks) {
  Submission submission = SubmissionOf(R"(
a = Draw{with = "bob", stream = 0, shape = [4], width = 64}: () -> HostRing64Tensor () @Host(alice)
b = Draw{with = "alice", stream = 0, shape = [4], width = 64}: () -> HostRing64Tensor () @Host(bob)
x = Output{tag = "a"}: (HostRing64Tensor) -> HostRing64Tensor (a) @Host(alice)
y = Output{tag = "b"}: (HostRing64Tensor) -> HostRing64Tensor (b) @Host(bob))");
  submission.session_id = "same";
  const NamedTensors first = client_->Run(submission).value().outputs;
  for (const char* role : {"alice", "bob"}) cluster_.Start(role);
  const NamedTensors second = cluster_.Connect()->Run(submission).value().outputs;
  EXPECT_TRUE(first.at("a") == first.at("b") && second.at("a") == second.at("b"));
  EXPECT_FALSE(first.at("a") == second.at("a"));
}

TEST_F(SessionsTest, AKilledWorkerIsNamedEverywhereAndCanComeBack) {
  auto stalled = Stall();
  cluster_.worker("bob").Signal(SIGKILL);
  EXPECT_THAT(Message(stalled.get().status()), AllOf(StartsWith("bob: "), HasSubstr("was lost")));
  ExpectBothLog("'stalled': failed");
  cluster_.Start("bob");
  ExpectTheNextSessionWorks();
}

TEST_F(SessionsTest, ATerminatedWorkerSaysSoAndExitsWithZero) {
  auto stalled = Stall();
  cluster_.worker("alice").Signal(SIGTERM);
  EXPECT_EQ(Message(stalled.get().status()), "alice: its worker has shut down");
  EXPECT_EQ(cluster_.worker("alice").Wait(absl::Seconds(5)).status, 0);
  cluster_.worker("bob").Signal(SIGCONT);
  cluster_.Start("alice");
  ExpectTheNextSessionWorks();
}

TEST_F(SessionsTest, AClientThatStopsEndsItsSession) {
  std::stop_source stop;
  auto stalled = Stall(stop.get_token());
  stop.request_stop();
  EXPECT_TRUE(absl::IsCancelled(stalled.get().status()));
  ExpectBothLog("the session was cancelled");
  cluster_.worker("bob").Signal(SIGCONT);
  ExpectTheNextSessionWorks();
}

TEST_F(SessionsTest, ATimeoutNamesWhoWasAwaited) {
  ExpectTheNextSessionWorks();
  cluster_.Freeze("bob");
  Submission submission = Product(1, 1);
  submission.timeout = absl::Milliseconds(100);
  const Status status = client_->Run(submission).status();
  EXPECT_TRUE(absl::IsDeadlineExceeded(status)) << status;
  EXPECT_THAT(Message(status), HasSubstr("bob"));
}

TEST_F(SessionsTest, AWorkerThatIsNotThereIsAwaitedAndThenNamed) {
  cluster_.worker("bob").Signal(SIGINT);
  EXPECT_EQ(cluster_.worker("bob").Wait().status, 0);
  const auto hasty = cluster_.Connect("analyst", {.patience = absl::Milliseconds(500)});
  EXPECT_THAT(Message(hasty->Run(Product(1, 1)).status()),
              StartsWith("bob: cannot reach a worker at " + cluster_.members()[1].endpoint));
  auto patient = std::async(std::launch::async, [&] { return client_->Run(Product(2, 2)); });
  cluster_.Start("bob");
  EXPECT_NEAR(ProductIn(patient.get()), 4, kTolerance);
}

TEST_F(SessionsTest, ResultsWaitForTheStatedTimeAndNoLonger) {
  cluster_.Start("carole", {"--choreographer", "analyst", "--keep-results", "3"});
  client_ = cluster_.Connect();
  for (const double x : {6, 7}) {  // The second is kept after the worker has had none left.
    const absl::Time launched = absl::Now();
    const std::string id = client_->Launch(Product(x, 2)).value();
    StatusOr<RunResult> result = client_->Results(id);
    EXPECT_NEAR(ProductIn(result), 2 * x, kTolerance);
    const absl::Time ended = absl::Now();
    while (result.ok() && absl::Now() < ended + absl::Seconds(20)) {
      absl::SleepFor(absl::Milliseconds(50));
      result = client_->Results(id);
    }
    EXPECT_THAT(Message(result.status()),
                AllOf(StartsWith("carole has no session"), HasSubstr("ended over 3s ago")));
    EXPECT_GE(absl::Now() - launched, absl::Seconds(3));
  }
}

TEST_F(SessionsTest, LaunchedSessionsOutliveTheirClient) {
  const std::string id = cluster_.Connect()->Launch(Product(6, 7)).value();
  EXPECT_NEAR(ProductIn(client_->Results(id)), 42, kTolerance);
  EXPECT_EQ(client_->Abort(id), OkStatus());
  EXPECT_NEAR(ProductIn(client_->Results(id)), 42, kTolerance);
  EXPECT_TRUE(absl::IsPermissionDenied(cluster_.Connect("dave")->Results(id).status()));
  EXPECT_THAT(Message(client_->Results("unknown").status()), HasSubstr("has no session 'unknown'"));
  EXPECT_TRUE(absl::IsNotFound(client_->Abort("unknown")));

  std::vector<Member> with_spare = cluster_.members();
  with_spare.insert(with_spare.begin(), {"spare", "alice", with_spare[0].endpoint});
  const auto other = RemoteRuntime::Create(with_spare, cluster_.CredentialsOf("analyst")).value();
  EXPECT_NEAR(ProductIn(other->Results(id)), 42, kTolerance);

  cluster_.Start("carole");
  EXPECT_THAT(Message(client_->Results(id).status()), StartsWith("carole has no session"));
}

TEST_F(SessionsTest, DataAppearsInNoLogAndNoError) {
  const std::string program = absl::StrReplaceAll(
      kProductProgram,
      {{R"(x = Input{arg_name = "x"}: () -> Tensor<Float64> () @Host(alice))",
        R"(key = Constant{value = HostString("x.csv")}: () -> HostString () @Host(alice)
query = Constant{value = HostString("")}: () -> HostString () @Host(alice)
x = Load: (HostString, HostString) -> Tensor<Float64> (key, query) @Host(alice))"}});
  cluster_.Approve(cluster_.folder().Write("load.moose", program));
  Submission submission = SubmissionOf(program, {{"y", Vector({1})}});
  std::string errors;
  for (const char* cell : {"7654321", "7654321e30", "7654321 is no number"}) {
    cluster_.folder().Write("alice/x.csv", fmt::format("x\n1\n{}\n", cell));
    submission.session_id = fmt::format("line\nbreak {}", errors.size() + std::strlen(cell));
    const Status status = client_->Run(submission).status();
    EXPECT_EQ(status.ok(), std::string_view(cell) == "7654321") << status;
    EXPECT_EQ(PrivateDetail(status), "");
    errors += status.ToString();
  }
  EXPECT_THAT(errors, AllOf(HasSubstr("alice"), Not(HasSubstr("654321"))));
  ExpectTheNextSessionWorks();
  for (const Member& member : cluster_.members()) {
    EXPECT_THAT(cluster_.worker(member.role).err(),
                AllOf(HasSubstr("line\\nbreak"), Not(HasSubstr("654321"))));
  }
}

}  // namespace
}  // namespace moose
