// Late, slow and silent workers, and Saves that cannot finish. The times are those that
// docs/workers.md promises.
#include <absl/time/clock.h>
#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/resource.h>

#include <csignal>
#include <future>

#include "tests/programs/cluster.h"
#include "tests/programs/relay.h"
#include "worker/consent/records.h"

namespace moose {
namespace {

using testing::HasSubstr;

// The cluster's members, each reached through a relay.
struct Relayed {
  Relayed(const Cluster& cluster, Relay::Link link) : members(cluster.members()) {
    for (Member& member : members) {
      member.endpoint =
          relays.emplace_back(std::make_unique<Relay>(member.endpoint, link))->endpoint();
    }
    client = RemoteRuntime::Create(members, cluster.CredentialsOf("analyst")).value();
  }
  std::vector<Member> members;
  std::vector<std::unique_ptr<Relay>> relays;
  std::unique_ptr<RemoteRuntime> client;
};

void ALateWorkerIsWaitedFor(int seconds) {
  Cluster cluster;
  cluster.worker("bob").Signal(SIGKILL);
  cluster.worker("bob").Wait();
  const auto client = cluster.Connect();
  auto run = std::async([&] { return client->Run(Product(2, 3)); });
  ASSERT_EQ(run.wait_for(std::chrono::seconds(seconds)), std::future_status::timeout);
  cluster.Start("bob");
  ASSERT_EQ(run.wait_for(std::chrono::seconds(2)), std::future_status::ready);
  EXPECT_EQ(ProductIn(run.get()), 6);
}

TEST(FaultsTest, ARunWaitsForAWorkerAndGoesOnSoonAfterItsStart) { ALateWorkerIsWaitedFor(3); }

void ASilentWorkerIsNamed() {
  Cluster cluster;
  const Relayed link(cluster, {});
  auto run = std::async([&] { return link.client->Run(LongJob()); });
  ASSERT_TRUE(AwaitLog(cluster.worker("bob"), "running"));
  link.relays[1]->set_silent(true);
  ASSERT_EQ(run.wait_for(std::chrono::seconds(30)), std::future_status::ready);
  EXPECT_THAT(Message(run.get().status()), HasSubstr("bob"));
  for (const char* role : {"alice", "carole"})
    EXPECT_TRUE(AwaitLog(cluster.worker(role), "failed"));
  link.relays[1]->set_silent(false);
  EXPECT_EQ(ProductIn(link.client->Run(Product(2, 3))), 6);
}

// One value takes longer to cross than a silent link takes to be given up.
void ASlowLinkIsWaitedFor() {
  const Cluster cluster;
  const Relayed link(cluster, {.delay = absl::Milliseconds(20), .bytes_per_second = 100'000});
  const StatusOr<RunResult> result = link.client->Run(SubmissionOf(R"(
    s = Constant{value = HostShape([350000])}: () -> HostShape @Host(alice)
    x = Ones: (HostShape) -> HostFloat64Tensor (s) @Host(alice)
    y = Sum{}: (HostFloat64Tensor) -> HostFloat64Tensor (x) @Host(bob)
    z = Output{tag = "z"}: (HostFloat64Tensor) -> HostFloat64Tensor (y) @Host(bob))"));
  EXPECT_EQ(ProductIn(result), 350000);
}

// Alice's session is held up, as by a slow disk, for longer than any wait for a worker.
void SlowWorkIsWaitedFor() {
  const Cluster cluster;
  const std::string program = std::string(kProductProgram) + kSaveAtAlice;
  cluster.Approve(cluster.folder().Write("save.moose", program));
  const auto client = cluster.Connect();
  StatusOr<Descriptor> lock = OpenLocked(cluster.StateOf("alice") + "/audit/log.jsonl", O_RDONLY);
  auto run =
      std::async([&] { return client->Run(SubmissionOf(program, Product(2, 3).arguments)); });
  EXPECT_EQ(run.wait_for(std::chrono::seconds(32)), std::future_status::timeout);
  lock = Descriptor(-1);
  EXPECT_EQ(ProductIn(run.get()), 6);
}

void ALinkThatWasSilentBeforehandIsNamed() {
  const Cluster cluster;
  const Relayed link(cluster, {});
  ASSERT_EQ(ProductIn(link.client->Run(Product(2, 3))), 6);
  link.relays[1]->set_silent(true);
  auto run = std::async([&] { return link.client->Run(Product(2, 3)); });
  ASSERT_EQ(run.wait_for(std::chrono::seconds(31)), std::future_status::ready);
  EXPECT_THAT(Message(run.get().status()), HasSubstr("bob"));
  link.relays[1]->set_silent(false);
  EXPECT_EQ(ProductIn(link.client->Run(Product(2, 3))), 6);
}

constexpr char kManyRounds[] = R"(
i = Loop{count = 16000000}: () -> Tensor<Uint64> () @Mirrored3(alice, bob, carole)
x = Constant{value = HostUint64Tensor([3])}: () -> Tensor<Uint64> () @Host(alice)
c = Carry: (Tensor<Uint64>, Tensor<Uint64>) -> Tensor<Uint64> (i, x) @Replicated(alice, bob, carole)
m = Mul: (Tensor<Uint64>, Tensor<Uint64>) -> Tensor<Uint64> (c, c) @Replicated(alice, bob, carole)
n = Next: (Tensor<Uint64>, Tensor<Uint64>) -> HostUnit (c, m) @Replicated(alice, bob, carole)
r = Repeat: [HostUnit] -> HostUnit (n) @Replicated(alice, bob, carole)
f = Final: (HostUnit, Tensor<Uint64>) -> Tensor<Uint64> (r, c) @Replicated(alice, bob, carole)
z = Output{tag = "z"}: (Tensor<Uint64>) -> Tensor<Uint64> (f) @Host(carole))";

// No client is there to tell the others.
void AFrozenWorkerIsNamedEverywhere() {
  Cluster cluster;
  const auto client = cluster.Connect();
  ASSERT_EQ(ProductIn(client->Run(Product(2, 3))), 6);  // So that the links are there.
  ASSERT_EQ(client->Launch(SubmissionOf(kManyRounds)).status(), OkStatus());
  absl::SleepFor(absl::Milliseconds(500));
  cluster.Freeze("bob");
  absl::SleepFor(absl::Seconds(30));
  for (const char* role : {"alice", "carole"}) {
    EXPECT_THAT(cluster.worker(role).err(), HasSubstr("failed: bob: "));
  }
}

// Together, since each waits half a minute. tests/programs/run runs this beside all other tests.
TEST(WaitingTest, SilenceEndsASessionButSlownessDoesNot) {
  setenv("GRPC_VERBOSITY", "NONE", /*overwrite=*/0);  // Or a client would, while others read.
  const std::jthread slow_link(ASlowLinkIsWaitedFor), slow_work(SlowWorkIsWaitedFor),
      beforehand(ALinkThatWasSilentBeforehandIsNamed), frozen(AFrozenWorkerIsNamedEverywhere),
      late(ALateWorkerIsWaitedFor, 25);
  ASilentWorkerIsNamed();
}

TEST(FaultsTest, TheNextSessionWorksThoughNobodyHasNoticedThatItsLinksAreDead) {
  Cluster cluster;
  const Relayed link(cluster, {});
  for (const std::string restarted : {"", "", "alice", "bob", "carole", ""}) {
    ASSERT_EQ(ProductIn(link.client->Run(Product(2, 3))), 6);
    absl::SleepFor(absl::Milliseconds(100));  // Until nothing more is sent that would tell.
    for (const auto& relay : link.relays) relay->ForgetConnections();
    if (!restarted.empty()) cluster.Start(restarted);
  }
  EXPECT_EQ(ProductIn(link.client->Run(Product(2, 3))), 6);
}

// No client is there to tell the others.
TEST(FaultsTest, ACrashEndsALaunchedSessionEverywhereWithinFiveSeconds) {
  Cluster cluster;
  ASSERT_EQ(cluster.Connect()->Launch(LongJob()).status(), OkStatus());
  absl::SleepFor(absl::Milliseconds(500));
  cluster.worker("bob").Signal(SIGKILL);
  const absl::Time killed = absl::Now();
  for (const char* role : {"alice", "carole"}) {
    EXPECT_TRUE(AwaitLog(cluster.worker(role), "failed: bob: ")) << cluster.worker(role).err();
  }
  EXPECT_LT(absl::Now() - killed, absl::Seconds(5));
}

TEST(FaultsTest, CtrlCAtTheChoreographerEndsTheSessionEverywhere) {
  Cluster cluster;
  cluster.folder().Write("long.moose", LongJob().program->file.bytes);
  Process run({ProgramPath("moose"), "run", "long.moose", "--session", "cluster.session", "--certs",
               "certs", "--identity", "analyst"},
              {.folder = cluster.folder().path()});
  for (const Member& member : cluster.members()) {
    ASSERT_TRUE(AwaitLog(cluster.worker(member.role), "running"));
  }
  run.Signal(SIGINT);
  EXPECT_THAT(run.Wait().err, HasSubstr("interrupted"));
  for (const Member& member : cluster.members()) {
    EXPECT_TRUE(AwaitLog(cluster.worker(member.role), "the session was cancelled"));
  }
  const auto client = cluster.Connect();
  for (const auto& worker : client->AskWorkers(absl::Seconds(20))) {
    EXPECT_EQ(worker.value().running, 0);
  }
  EXPECT_EQ(ProductIn(client->Run(Product(2, 3))), 6);
}

TEST(FaultsTest, EveryPartyLogsTheCauseOfAFailure) {
  Cluster cluster;
  EXPECT_FALSE(cluster.Connect()->Run(Product(2, std::nan(""))).ok());
  for (const char* role : {"alice", "bob", "carole"}) {
    EXPECT_TRUE(AwaitLog(cluster.worker(role), "failed: bob: test.moose:5:1: b = Cast(y)")) << role;
  }
}

constexpr char kLargeSave[] = R"(
    k = Constant{value = "kept.csv"}: () -> HostString @Host(alice)
    s = Constant{value = HostShape([100000])}: () -> HostShape @Host(alice)
    x = Ones: (HostShape) -> HostFloat64Tensor (s) @Host(alice)
    u = Save: (HostString, HostFloat64Tensor) -> HostUnit (k, x) @Host(alice))";

TEST(FaultsTest, AWorkerWhoseDiskIsFullKeepsTheOldFileAndGoesOn) {
  Cluster cluster;
  cluster.Approve(cluster.folder().Write("save.moose", kLargeSave));
  cluster.folder().Write("alice/kept.csv", "a\n7\n");
  constexpr rlimit kRoom{100'000, 100'000};
  ASSERT_EQ(prlimit(cluster.worker("alice").id(), RLIMIT_FSIZE, &kRoom, nullptr), 0);
  const auto client = cluster.Connect();
  EXPECT_THAT(Message(client->Run(SubmissionOf(kLargeSave)).status()), HasSubstr("u = Save"));
  EXPECT_EQ(cluster.folder().Read("alice/kept.csv"), "a\n7\n");
  EXPECT_EQ(ProductIn(client->Run(Product(2, 3))), 6);
}

// Alice has written her draft, and cannot put it in place before bob has finished.
TEST(FaultsTest, AWorkerThatIsKilledWhileSavingKeepsTheOldFile) {
  Cluster cluster;
  const std::string program = std::string(kLargeSave) + R"(
    t = Constant{value = HostShape([3000, 3000])}: () -> HostShape @Host(bob)
    r = Sample{}: (HostShape) -> HostRing128Tensor (t) @Host(bob)
    y = Dot: (HostRing128Tensor, HostRing128Tensor) -> HostRing128Tensor (r, r) @Host(bob)
    z = Output{tag = "z"}: (HostRing128Tensor) -> HostRing128Tensor (y) @Host(bob))";
  cluster.Approve(cluster.folder().Write("save.moose", program));
  cluster.folder().Write("alice/kept.csv", "a\n7\n");
  ASSERT_EQ(cluster.Connect()->Launch(SubmissionOf(program)).status(), OkStatus());
  const auto has_draft = [&] {
    std::error_code gone;
    for (const auto& fd : std::filesystem::directory_iterator(
             fmt::format("/proc/{}/fd", cluster.worker("alice").id()))) {
      const std::string target = std::filesystem::read_symlink(fd, gone);
      if (target.find("/alice/") != std::string::npos) return true;
    }
    return false;
  };
  for (const absl::Time end = absl::Now() + absl::Seconds(20); !has_draft();) {
    ASSERT_LT(absl::Now(), end);
    absl::SleepFor(absl::Milliseconds(1));
  }
  cluster.worker("alice").Signal(SIGKILL);
  cluster.worker("alice").Wait();
  EXPECT_EQ(cluster.folder().Read("alice/kept.csv"), "a\n7\n");
}

// A limit on file sizes stands for a full disk where its signal is ignored, and otherwise kills
// the process in the middle of the write.
TEST(FaultsTest, ASaveThatCannotFinishLeavesTheOldFile) {
  const TempFolder folder;
  folder.Write("save.moose", kLargeSave);
  folder.Write("kept.csv", "a\n7\n");
  const auto save = [&](const std::string& trap) {
    return RunCommand(
        {"/bin/sh", "-c",
         trap + "ulimit -c 0; ulimit -f 16; exec \"$0\" run save.moose --storage alice=.",
         ProgramPath("moose")},
        {.folder = folder.path()});
  };
  const Finished full = save("trap '' XFSZ; ");
  EXPECT_EQ(full.status, 1);
  EXPECT_THAT(full.err, HasSubstr("u = Save"));
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path()), {}), 2);
  EXPECT_EQ(save("").status, 128 + SIGXFSZ);
  EXPECT_EQ(folder.Read("kept.csv"), "a\n7\n");
  const bool has_nameless_files =
      Descriptor(open(folder.path().c_str(), O_WRONLY | O_TMPFILE | O_CLOEXEC, 0600)).valid();
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path()), {}),
            has_nameless_files ? 2 : 3);
}

TEST(FaultsTest, OnePartysFullDiskEndsTheSessionWithNothingSavedAnywhere) {
  const TempFolder folder;
  folder.Write("save.moose", R"(
    k1 = Constant{value = "small.csv"}: () -> HostString @Host(alice)
    k2 = Constant{value = "large.csv"}: () -> HostString @Host(alice)
    k3 = Constant{value = "other.csv"}: () -> HostString @Host(bob)
    one = Constant{value = HostFloat64Tensor([1.0])}: () -> HostFloat64Tensor @Host(alice)
    s = Constant{value = HostShape([100000])}: () -> HostShape @Host(alice)
    many = Ones: (HostShape) -> HostFloat64Tensor (s) @Host(alice)
    u1 = Save: (HostString, HostFloat64Tensor) -> HostUnit (k1, one) @Host(alice)
    u2 = Save: (HostString, HostFloat64Tensor) -> HostUnit (k2, many) @Host(alice)
    u3 = Save: (HostString, HostFloat64Tensor) -> HostUnit (k3, one) @Host(bob))");
  const Finished run = RunCommand(
      {"/bin/sh", "-c",
       "trap '' XFSZ; ulimit -f 16; exec \"$0\" run save.moose --storage alice=. --storage bob=.",
       ProgramPath("moose")},
      {.folder = folder.path()});
  EXPECT_EQ(run.status, 1);
  EXPECT_THAT(run.err, HasSubstr("File too large"));
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path()), {}), 1);
}

TEST(FaultsTest, AWorkerOutlivesAHangUp) {
  Cluster cluster;
  cluster.worker("bob").Signal(SIGHUP);
  EXPECT_EQ(ProductIn(cluster.Connect()->Run(Product(2, 3))), 6);
}

}  // namespace
}  // namespace moose
