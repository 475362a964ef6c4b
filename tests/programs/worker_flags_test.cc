// How `moose-worker` starts, and refuses to.
#include <absl/strings/str_replace.h>
#include <gmock/gmock.h>

#include <csignal>
#include <list>

#include "certs/issue.h"
#include "tests/programs/cluster.h"

namespace moose {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::HasSubstr;
using testing::StartsWith;

std::vector<std::string> Worker(const std::string& identity, std::vector<std::string> flags) {
  flags.insert(flags.begin(), {ProgramPath("moose-worker"), "--identity", identity, "--port", "0"});
  return flags;
}

void ExpectRefusal(std::vector<std::string> flags, int status, std::string_view advice) {
  const Finished finished = RunCommand(Worker("alice", std::move(flags)));
  EXPECT_EQ(finished.status, status);
  EXPECT_THAT(finished.err, HasSubstr(advice));
}

TEST(WorkerFlagsTest, HasHelpAndAVersion) {
  const Finished help = RunCommand({ProgramPath("moose-worker"), "--help"});
  EXPECT_EQ(help.status, 0);
  EXPECT_THAT(help.out, HasSubstr("Example"));
  EXPECT_THAT(RunCommand({ProgramPath("moose-worker"), "--version"}).out,
              StartsWith("moose-worker "));
}

TEST(WorkerFlagsTest, EachRefusalNamesTheStepToTake) {
  const TempFolder folder;
  const std::string dir = folder.path();
  ExpectRefusal({}, 1, "moose certs init");
  ExpectRefusal({"--certs", dir}, 1, "--choreographer");
  ExpectRefusal({"--certs", dir, "--choreographer", "analyst"}, 1, "alice.crt");
  ExpectRefusal({"--insecure", "--listen", "0.0.0.0"}, 1, "loopback only");
  ExpectRefusal({"--insecure", "--certs", dir}, 2, "excludes");
  ExpectRefusal({"--insecure", "--no-listen"}, 2, "--sessions");
  ExpectRefusal({"--insecure", "--storage", dir + "/missing"}, 1, "missing");
  ExpectRefusal({"--unknown"}, 2, "--unknown");
}

TEST(WorkerFlagsTest, StateIsPrivateAndApartFromStorage) {
  const TempFolder folder;
  fs::create_directories(folder / "data/inner");
  fs::create_directory_symlink(folder / "data", folder / "link");
  for (const char* state : {"data", "data/", "data/new", "link/new", "."}) {
    ExpectRefusal({"--insecure", "--storage", folder / "data", "--state", folder / state}, 1,
                  "overlap");
  }
  EXPECT_FALSE(fs::exists(folder / "data/new"));
  const Process worker(
      Worker("alice", {"--insecure", "--storage", folder / "data", "--state", folder / "data2"}));
  AwaitEndpoint(worker);
  EXPECT_EQ(fs::status(folder / "data2").permissions(), fs::perms::owner_all);
}

TEST(WorkerFlagsTest, TakesCometsVariables) {
  const TempFolder certs;
  ASSERT_EQ(InitCertificates(certs.path(), std::vector<std::string>{"node1:50000"}), OkStatus());
  Process worker({ProgramPath("moose-worker"), "--listen", "127.0.0.1", "--telemetry"},
                 {.environment = {"IDENTITY=node1:50000", "PORT=0",
                                  "CERTS=" + certs.path().string(), "CHOREOGRAPHER=analyst"}});
  AwaitEndpoint(worker);
  worker.Signal(SIGTERM);
  const Finished finished = worker.Wait();
  EXPECT_EQ(finished.status, 0);
  EXPECT_THAT(finished.err,
              AllOf(HasSubstr("--telemetry"), HasSubstr("'node1:50000'"), HasSubstr("mutual TLS")));
}

TEST(WorkerFlagsTest, InsecureWorkersComputeOnLoopbackOnly) {
  std::list<Process> workers;
  std::vector<Member> members;
  for (const char* role : {"alice", "bob", "carole"}) {
    const std::string endpoint = AwaitEndpoint(workers.emplace_back(Worker(role, {"--insecure"})));
    EXPECT_THAT(endpoint, StartsWith("127.0.0.1:"));
    members.push_back({.role = role, .endpoint = endpoint});
  }
  EXPECT_NEAR(ProductIn(RemoteRuntime::Create(members, {}).value()->Run(Product(2, 3))), 6, 1e-9);
  members[0].endpoint = "192.0.2.1:50000";  // Refused before anything is dialled.
  EXPECT_THAT(Message(RemoteRuntime::Create(members, {}).status()), HasSubstr("not on loopback"));
}

class SessionFolderTest : public testing::Test {
 protected:
  // A session that copies alice's `in.csv` to bob.
  void WriteSession(const std::string& file, const std::string& target) {
    const std::string program =
        folder_.Write(target + ".moose", absl::StrReplaceAll(R"(
from = Constant{value = HostString("in.csv")}: () -> HostString () @Host(alice)
query = Constant{value = HostString("")}: () -> HostString () @Host(alice)
x = Load: (HostString, HostString) -> Tensor<Float64> (from, query) @Host(alice)
to = Constant{value = HostString("TARGET")}: () -> HostString () @Host(bob)
saved = Save: (HostString, Tensor<Float64>) -> HostUnit (to, x) @Host(bob))",
                                                             {{"TARGET", target}}));
    cluster_.Approve(program);
    folder_.Write("sessions/" + file,
                  fmt::format("[computation]\npath = \"{}\"\nformat = \"textual\"\n{}", program,
                              folder_.Read("cluster.session")));
  }

  void Start(const std::vector<std::string>& flags) {
    for (const char* role : {"alice", "bob"}) cluster_.worker(role).Signal(SIGTERM);
    for (const char* role : {"alice", "bob"}) cluster_.worker(role).Wait();
    folder_.Write("alice/in.csv", "x\n2.5\n");
    for (const char* role : {"alice", "bob"}) cluster_.Start(role, flags);
  }

  Cluster cluster_;
  const TempFolder& folder_ = cluster_.folder();
};

TEST_F(SessionFolderTest, RunsTheFilesAndExits) {
  WriteSession("a.session", "a.csv");
  WriteSession("b.session", "b.csv");
  Start({"--sessions", folder_ / "sessions", "--no-listen"});
  for (const char* role : {"alice", "bob"}) {
    const Finished finished = cluster_.worker(role).Wait();
    EXPECT_EQ(finished.status, 0) << finished.err;
  }
  EXPECT_EQ(folder_.Read("bob/a.csv"), "col_0\n2.5\n");
  EXPECT_EQ(folder_.Read("bob/b.csv"), "col_0\n2.5\n");
}

TEST_F(SessionFolderTest, WatchesForNewFilesAndOutlivesBadOnes) {
  WriteSession("old.session", "old.csv");
  Start({"--sessions", folder_ / "sessions", "--ignore-existing"});
  folder_.Write("sessions/bad.session", "not TOML");
  WriteSession("deep/new.session", "new.csv");
  ASSERT_TRUE(AwaitLog(cluster_.worker("bob"), "'new': done"));
  WriteSession("deep/new.session", "rewritten.csv");
  ASSERT_TRUE(AwaitLog(cluster_.worker("bob"), "'new#2': done"));
  EXPECT_THAT(cluster_.worker("bob").err(), HasSubstr("bad.session was not run"));
  EXPECT_EQ(folder_.Read("bob/rewritten.csv"), "col_0\n2.5\n");
  EXPECT_FALSE(fs::exists(folder_ / "bob/old.csv"));
}

}  // namespace
}  // namespace moose
