#include <absl/strings/match.h>
#include <absl/time/clock.h>
#include <nlohmann/json.hpp>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <thread>

#include "tests/programs/consent_fixture.h"
#include "worker/consent/refusals.h"
#include "worker/files.h"

namespace moose {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;
using testing::AllOf;
using testing::HasSubstr;

class ConsentTest : public ConsentFixture {
 protected:
  ConsentTest() { Approve("carole"); }

  json Listing(const std::string& role = "alice") const {
    return json::parse(Succeed(fmt::format("approvals --state {}-state --json", role)));
  }

  // The job's program with some of its text replaced, approved by Carole.
  std::string Variant(const std::string& from, const std::string& to) const {
    folder_.Write("variant.moose", absl::StrReplaceAll(kFileProgram, {{from, to}}));
    Approve("carole", "", "variant.moose");
    return "variant.moose";
  }

  static Submission Job() { return SubmissionOf(kFileProgram, {{"y", Vector({2})}}); }
};

TEST_F(ConsentTest, ARefusalSaysWhoMustApproveWhatAndHow) {
  const Descriptor watch(inotify_init1(IN_NONBLOCK));
  ASSERT_GE(inotify_add_watch(watch.get(), (folder_ / "alice").c_str(), IN_OPEN), 0);
  const std::string error = Fail(RunLine());
  char events[4096];
  EXPECT_LT(read(watch.get(), events, sizeof events), 0) << "a file was opened";
  EXPECT_TRUE(fs::is_empty(folder_ / "carole"));

  const json review = json::parse(Succeed("review job.moose --session cluster.session --json"));
  const std::string digest = review["terms"]["digest"];
  EXPECT_THAT(error, AllOf(HasSubstr("alice must approve the program with digest " + digest),
                           HasSubstr("also needs the approval of carole")));
  const std::string kept = Listing()["refused"].at(0)["folder"];
  EXPECT_EQ(folder_.Read(kept + "/program.moose"), kFileProgram);

  std::string printed;
  for (const absl::string_view line : absl::StrSplit(error, '\n')) {
    if (absl::StartsWith(line, "  moose ")) printed += Succeed(std::string(line.substr(8)));
  }
  EXPECT_THAT(printed, AllOf(HasSubstr("Review of job.moose for alice"), HasSubstr(": valid")));
  EXPECT_TRUE(Listing()["refused"].empty());
  Succeed(RunLine());
  EXPECT_THAT(folder_.Read("carole/result.csv"), HasSubstr("153086"));
  EXPECT_GT(read(watch.get(), events, sizeof events), 0);
}

TEST_F(ConsentTest, WritingNeedsApprovalToo) {
  Approve("alice");
  Succeed("revoke --state carole-state " +
          Listing("carole")["approvals"][0]["approval"].get<std::string>());
  EXPECT_THAT(Fail(RunLine()), HasSubstr("carole must approve"));
  EXPECT_TRUE(fs::is_empty(folder_ / "carole"));
}

TEST_F(ConsentTest, ARefusalEndsTheSessionAtThePeersWithoutAChoreographer) {
  folder_.Write("sessions/job.session",
                fmt::format("[computation]\npath = '{}'\n{}",
                            (folder_ / Variant(R"(Input{arg_name = "y"})",
                                               "Constant{value = HostFloat64Tensor([2])}"))
                                .string(),
                            folder_.Read("cluster.session")));
  for (const Member& member : cluster_.members()) cluster_.worker(member.role).Signal(SIGKILL);
  for (const Member& member : cluster_.members()) {
    cluster_.Start(member.role, {"--sessions", folder_ / "sessions"});
  }
  for (const Member& member : cluster_.members()) {
    EXPECT_TRUE(AwaitLog(cluster_.worker(member.role), "alice must approve")) << member.role;
  }
}

TEST_F(ConsentTest, ALaunchIsRefusedAtOnce) {
  EXPECT_THAT(Message(cluster_.Connect()->Launch(Job()).status()), HasSubstr("alice must approve"));
}

TEST_F(ConsentTest, NeitherARunInOneProcessNorOneWithoutFilesNeedsApproval) {
  Succeed("run job.moose --input y=2 --storage alice=alice --storage carole=carole");
  EXPECT_NEAR(ProductIn(cluster_.Connect()->Run(Product(2, 3))), 6, 1e-9);
  EXPECT_TRUE(Listing()["refused"].empty());
}

TEST_F(ConsentTest, AWorkerWithoutStateRefusesAndNamesTheStep) {
  const std::string& endpoint = cluster_.members()[0].endpoint;
  cluster_.worker("alice").Signal(SIGKILL);
  cluster_.worker("alice").Wait();
  const Process alice({ProgramPath("moose-worker"), "--identity", "alice", "--listen", "127.0.0.1",
                       "--port", endpoint.substr(endpoint.rfind(':') + 1), "--certs",
                       folder_ / "certs", "--choreographer", "analyst", "--storage",
                       folder_ / "alice"});
  AwaitEndpoint(alice);
  EXPECT_THAT(Fail(RunLine()),
              AllOf(HasSubstr("alice has no --state"), HasSubstr("moose approve")));
  EXPECT_NEAR(ProductIn(cluster_.Connect()->Run(Product(2, 3))), 6, 1e-9);
}

TEST_F(ConsentTest, TheDigestCoversMeaningAndGuardButNotLayout) {
  Approve("alice");
  Succeed(RunLine("", Variant("\nb = Cast", "\n\n// A comment.\nb   =   Cast")));
  Succeed("compile job.moose -p typing --output-format msgpack -o job.bin");
  Succeed(RunLine("-i msgpack", "job.bin"));
  for (const auto& [from, to] :
       {std::pair{"Mul", "Add"}, {R"([\"x\"])", R"([\"salary\"])"}, {"table.csv", "other.csv"}}) {
    EXPECT_THAT(Fail(RunLine("", Variant(from, to))), HasSubstr("alice must approve")) << to;
  }
  Approve("carole", "--guard off");
  EXPECT_THAT(Fail(RunLine("--guard off")), HasSubstr("alice must approve"));
  Approve("alice", "--guard off");
  Succeed(RunLine("--guard off"));
}

TEST_F(ConsentTest, AnApprovalCoversWhoPlaysEachRole) {
  folder_.Write("other.session",
                absl::StrReplaceAll(folder_.Read("cluster.session"),
                                    {{"\"bob\"\n", "\"bob\"\nidentity = 'dave'\n"}}));
  Succeed("approve job.moose --session other.session --state alice-state");
  EXPECT_THAT(Fail(RunLine()), HasSubstr(R"(it does not let "bob" play bob)"));
  Approve("alice", "--as carole");
  EXPECT_THAT(Fail(RunLine()), HasSubstr("alice must approve"));
  Approve("alice", "--as alice");
  Succeed(RunLine());
}

TEST_F(ConsentTest, AnApprovalMayNameTheSubmitter) {
  Approve("alice", "--submitter dave");
  EXPECT_THAT(Fail(RunLine()), HasSubstr(R"(it does not let "analyst" submit)"));
  Approve("alice", "--submitter analyst");
  Succeed(RunLine());
}

TEST_F(ConsentTest, AnArgumentReachesOnlyListedFilesAndColumns) {
  const std::string program = "arguments.moose";
  const std::string text = kFileProgram;
  folder_.Write(program, R"(key = Input{arg_name = "file"}: () -> HostString () @Host(bob)
query = Input{arg_name = "columns"}: () -> HostString () @Host(alice)
)" + text.substr(text.find("x = Load")));
  folder_.Write("alice/secret.csv", "x\n1\n");
  const std::string x = R"({"select_columns":["x"]})", salary = R"({"select_columns":["salary"]})";
  const auto run = [&](const std::string& file, const std::string& columns) {
    return RunLine(fmt::format("--input file={} --input columns={}", file, columns), program);
  };
  Approve("carole", "", program);
  Approve("alice", "", program);
  EXPECT_THAT(Fail(run("table.csv", x)), HasSubstr("it does not list"));

  Approve("alice", "--allow file=table.csv --allow file=may.csv --allow columns=" + x, program);
  Succeed(run("table.csv", x));
  for (const std::string& line : {run("secret.csv", x), run("./secret.csv", x),
                                  run("table.csv", salary), run("table.csv", "")}) {
    EXPECT_THAT(Fail(line), HasSubstr("it does not list")) << line;
  }
  const std::string kept = Listing()["refused"].at(2)["folder"];
  EXPECT_THAT(Succeed("review " + kept), AllOf(HasSubstr("table.csv"), HasSubstr("salary")));

  const std::string approve =
      "approve " + program + " --session cluster.session --state alice-state ";
  EXPECT_THAT(Fail(approve + "--as alice"), HasSubstr("--allow columns=VALUE"));
  EXPECT_THAT(Fail(approve + "--allow y=1"), HasSubstr("no key or query"));
}

// The key is Bob's argument, which he sends to Carole. She is told another.
TEST(SaveKeyTest, AKeyFromAPeerCannotRedirectASave) {
  const Submission submission = SubmissionOf(R"(
key = Input{arg_name = "key"}: () -> HostString () @Host(bob)
x = Constant{value = HostFloat64Tensor([1])}: () -> Tensor<Float64> () @Host(carole)
saved = Save: (HostString, Tensor<Float64>) -> HostUnit (key, x) @Host(carole))",
                                             {{"key", Tensor::OfString("hers.csv")}});
  auto jobs = SplitIntoJobs(submission, {{"bob", "bob"}, {"carole", "carole"}}).value();
  jobs[0].arguments["key"] = Tensor::OfString("bobs.csv");
  const TempFolder folder;
  const auto network = NewLocalNetwork();
  Engine engine(*network);
  const std::jthread bob([&] { EXPECT_TRUE(engine.Run(jobs[0], *NoStorage()).ok()); });
  EXPECT_EQ(engine.Run(jobs[1], *OpenFolderStorage(folder.path()).value()).status(), OkStatus());
  EXPECT_TRUE(fs::exists(folder / "hers.csv"));
  EXPECT_FALSE(fs::exists(folder / "bobs.csv"));
}

TEST_F(ConsentTest, RootApprovesAsTheFoldersOwner) {
  if (geteuid() != 0) GTEST_SKIP() << "only root can act as another user";
  constexpr uid_t kOwner = 54321;
  fs::create_directory(folder_ / "dave-state");
  fs::permissions(folder_.path(), fs::perms::others_exec, fs::perm_options::add);
  ASSERT_EQ(chown(cluster_.StateOf("dave").c_str(), kOwner, kOwner), 0);
  Approve("dave");
  for (const auto& entry : fs::recursive_directory_iterator(cluster_.StateOf("dave"))) {
    struct stat info{};
    ASSERT_EQ(stat(entry.path().c_str(), &info), 0);
    EXPECT_EQ(info.st_uid, kOwner) << entry.path();
    EXPECT_EQ(info.st_mode & 077, 0) << entry.path();
  }
  EXPECT_THAT(Succeed("audit --state dave-state"), HasSubstr("by root"));
}

TEST_F(ConsentTest, AnApprovalExpires) {
  const absl::Time end = absl::Now() + absl::Seconds(2);
  Approve("alice", "--expires " + absl::FormatTime(end));
  const Finished early = Moose(RunLine());
  EXPECT_TRUE(early.status == 0 || absl::Now() > end) << early.err;
  absl::SleepFor(end - absl::Now());
  EXPECT_THAT(Fail(RunLine()), HasSubstr("it expired at"));
  EXPECT_EQ(Listing()["approvals"][0]["state"], "expired");
  for (const std::string when : {"90m", "30d", "2999-01-31"}) {
    Approve("alice", "--expires " + when);
    Succeed(RunLine());
  }
  for (const std::string when : {"soon", "2001-01-01", "0d", "5"}) {
    EXPECT_THAT(
        Fail("approve job.moose --session cluster.session --state alice-state --expires " + when),
        HasSubstr("--expires"));
  }
}

TEST_F(ConsentTest, ConcurrentSessionsGetExactlyTheApprovedRuns) {
  Approve("alice", "--runs 5");
  const auto client = cluster_.Connect();
  std::atomic<int> done = 0, refused = 0;
  std::vector<std::jthread> threads;
  for (int i = 0; i < 16; ++i) {
    threads.emplace_back([&] {
      const Status status = client->Run(Job()).status();
      done += status.ok();
      refused += Message(status).find("its limit of 5 runs is used up") != std::string::npos;
    });
  }
  threads.clear();
  EXPECT_EQ(done, 5);
  EXPECT_EQ(refused, 11);
  EXPECT_EQ(Listing()["approvals"][0]["state"], "used up");
  Succeed("audit --state alice-state");
}

TEST_F(ConsentTest, ARunIsCountedBeforeItStartsAndOutlastsAKill) {
  const std::string endless = LongJob().program->file.bytes + kSaveAtAlice;
  folder_.Write("job.moose", endless);
  Approve("alice", "--runs 1");
  const auto client = cluster_.Connect();
  std::jthread submitter([&] { EXPECT_FALSE(client->Run(SubmissionOf(endless)).ok()); });
  const absl::Time deadline = absl::Now() + absl::Seconds(20);
  while (folder_.Read("alice-state/audit/log.jsonl").find(R"("run":1)") == std::string::npos) {
    ASSERT_LT(absl::Now(), deadline);
    absl::SleepFor(absl::Milliseconds(2));
  }
  cluster_.worker("alice").Signal(SIGKILL);
  submitter.join();
  cluster_.Start("alice");
  EXPECT_THAT(Message(client->Run(SubmissionOf(endless)).status()), HasSubstr("used up"));
  EXPECT_THAT(Succeed("audit --state alice-state"), HasSubstr("intact"));
}

TEST_F(ConsentTest, ARunThatAnotherPartyRefusesIsNotCounted) {
  folder_.Write("job.moose", absl::StrReplaceAll(kFileProgram, {{"result.csv", "other.csv"}}));
  Approve("alice", "--runs 1");
  for (int i = 0; i < 3; ++i) EXPECT_THAT(Fail(RunLine()), HasSubstr("carole must approve"));
  Approve("carole", "--runs 1");
  Succeed(RunLine());
  EXPECT_THAT(Fail(RunLine()), HasSubstr("used up"));
}

TEST_F(ConsentTest, ACarefulRunIsTheSameRun) {
  folder_.Write("alice/table.csv", "x\n8000000\n");
  const std::string program = Variant(
      "d = Cast: (Tensor<Fixed128(24, 40)>) -> Tensor<Float64> (c)",
      R"(e = Mul: (Tensor<Fixed128(24, 40)>, Tensor<Fixed128(24, 40)>) -> Tensor<Fixed128(24, 40)> (c, b) @Replicated(alice, bob, carole)
d = Cast: (Tensor<Fixed128(24, 40)>) -> Tensor<Float64> (e))");
  Approve("alice", "--runs 1", program);
  const StatusOr<RunResult> result =
      cluster_.Connect()->Run(SubmissionOf(folder_.Read(program), {{"y", Vector({1})}}));
  ASSERT_EQ(result.status(), OkStatus());
  EXPECT_TRUE(result->stats.at("alice").reran_carefully);
  EXPECT_EQ(Listing()["approvals"][0]["runs"], 1);
}

TEST_F(ConsentTest, ApprovalsAreListedAndRevokedByIdOrDigest) {
  EXPECT_THAT(Succeed("approvals --state alice-state"), HasSubstr("no approvals"));
  Approve("alice", "--runs 3");
  Approve("alice", "--submitter dave");
  Succeed(RunLine());
  EXPECT_THAT(Succeed("approvals --state alice-state"),
              AllOf(HasSubstr("alice reads table.csv (column x)"), HasSubstr("1 of 3 used")));
  const json first = Listing()["approvals"].at(0);
  Succeed("revoke --state alice-state " + first["approval"].get<std::string>().substr(0, 8));
  EXPECT_THAT(Fail(RunLine()), HasSubstr("alice must approve"));
  Approve("alice");
  Succeed("revoke --state alice-state " + first["digest"].get<std::string>());
  EXPECT_TRUE(Listing()["approvals"].empty());
  EXPECT_THAT(Fail("revoke --state alice-state 000000"), HasSubstr("names no approval"));
  EXPECT_THAT(Fail("approvals --state nowhere"), HasSubstr("no such folder"));
}

TEST_F(ConsentTest, ADamagedOrNewerApprovalAllowsNothing) {
  Approve("alice");
  const json approval = Listing()["approvals"].at(0);
  const std::string id = approval["approval"], digest = approval["digest"];
  const std::string file = fmt::format("alice-state/approvals/{}/{}.json", digest, id);
  const std::string good = folder_.Read(file);
  for (const auto& [text, complaint] :
       {std::pair{good.substr(0, good.size() / 2), "is damaged"},
        {absl::StrReplaceAll(good, {{"\"version\": 1", "\"version\": 2"}}), "format version 2"},
        {absl::StrReplaceAll(good, {{"\"bob\"\n", "\"dave\"\n"}}), "do not match"}}) {
    folder_.Write(file, text);
    EXPECT_THAT(Fail(RunLine()), HasSubstr("it cannot be read"));
    EXPECT_THAT(Fail("approvals --state alice-state"), HasSubstr(complaint));
  }
  Succeed("revoke --state alice-state " + id);
}

TEST_F(ConsentTest, OnlyTheLatestRefusedProgramsAreKept) {
  const auto client = cluster_.Connect();
  std::string program;
  for (size_t i = 0; i < kMostKeptPrograms + 3; ++i) {
    program = absl::StrReplaceAll(R"(
k = Constant{value = HostString("N.csv")}: () -> HostString () @Host(alice)
x = Load: (HostString, HostString) -> Tensor<Float64> (k, k) @Host(alice)
o = Output{tag = "x"}: (Tensor<Float64>) -> Tensor<Float64> (x) @Host(alice))",
                                  {{"N.csv", fmt::format("{}.csv", i)}});
    ASSERT_TRUE(absl::IsPermissionDenied(client->Run(SubmissionOf(program)).status()));
  }
  const json refused = Listing()["refused"];
  EXPECT_EQ(refused.size(), kMostKeptPrograms);
  const std::string last = refused.back()["folder"];
  EXPECT_EQ(folder_.Read(last + "/program.moose"), program);
  folder_.Write(last + "/program.moose", kFileProgram);
  EXPECT_THAT(Fail("approve --state alice-state " + last), HasSubstr("its digest differs"));
}

TEST_F(ConsentTest, TheStateFolderOfFormatVersion1StillWorks) {
  cluster_.worker("alice").Signal(SIGKILL);
  cluster_.worker("alice").Wait();
  fs::remove_all(cluster_.StateOf("alice"));
  fs::copy("tests/programs/state-v1", cluster_.StateOf("alice"), fs::copy_options::recursive);
  cluster_.Start("alice");
  Succeed(RunLine());
  Succeed(RunLine());
  EXPECT_THAT(Fail(RunLine()), HasSubstr("its limit of 3 runs is used up"));
  const std::string kept = Listing()["refused"].at(0)["folder"];
  EXPECT_THAT(Succeed("review " + kept), HasSubstr("The guard is off"));
  EXPECT_THAT(Succeed("audit --state alice-state"), HasSubstr("session sample"));
}

}  // namespace
}  // namespace moose
