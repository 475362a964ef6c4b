#include <absl/strings/str_join.h>
#include <nlohmann/json.hpp>

#include <csignal>
#include <thread>

#include "ir/crypto.h"
#include "tests/programs/consent_fixture.h"

namespace moose {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using Lines = std::vector<std::string>;

constexpr char kLog[] = "alice-state/audit/log.jsonl", kHead[] = "alice-state/audit/head.json";
constexpr char kAudit[] = "audit --state alice-state ";

class AuditTest : public ConsentFixture {
 protected:
  // Leaves Alice stopped, after a refusal, an approval and a run.
  void MakeHistory() {
    Approve("carole");
    Fail(RunLine("--session-id early"));
    Approve("alice");
    Succeed(RunLine("--session-id may"));
    StopAlice();
  }

  void StopAlice() {
    cluster_.worker("alice").Signal(SIGTERM);
    cluster_.worker("alice").Wait();
  }

  std::vector<json> Records(const std::string& role = "alice") const {
    std::vector<json> records;
    const std::string out = Succeed(fmt::format("audit --json --state {}-state", role));
    for (const auto line : absl::StrSplit(out, '\n', absl::SkipEmpty())) {
      records.push_back(json::parse(line));
    }
    return records;
  }

  Lines ReadLines() const { return absl::StrSplit(folder_.Read(kLog), '\n', absl::SkipEmpty()); }
  void WriteLines(const Lines& lines) const {
    folder_.Write(kLog, absl::StrJoin(lines, "\n") + "\n");
  }
};

TEST_F(AuditTest, RecordsWhatRanForWhomAndWhatLeft) {
  MakeHistory();
  const std::vector<json> records = Records();
  Lines events;
  for (const json& record : records) events.push_back(record["event"]);
  ASSERT_THAT(events, ElementsAre("worker_started", "refused", "approved", "started", "finished",
                                  "worker_stopped"));
  EXPECT_EQ(records[1]["session"], "early");
  const json& started = records[3];
  EXPECT_EQ(started["session"], "may");
  EXPECT_EQ(started["submitter"], "analyst");
  EXPECT_EQ(started["approval"], records[2]["approval"]);
  EXPECT_EQ(started["players"]["bob"], "bob");
  EXPECT_EQ(started["reads"].dump(),
            R"([{"key":"table.csv","query":"{\"select_columns\": [\"x\"]}"}])");
  EXPECT_EQ(started["leaves"][0].dump(),
            R"({"kind":"revealed","to":["carole"],"to_submitter":false,"value":"c"})");
  EXPECT_GT(records[4]["bytes_sent"], 0);
  EXPECT_EQ(Records("carole").back()["saved"], json::array({"result.csv"}));
  EXPECT_EQ(folder_.Read(
                fmt::format("alice-state/programs/{}.moose", started["digest"].get<std::string>())),
            kFileProgram);
  EXPECT_THAT(Succeed(kAudit),
              AllOf(HasSubstr("as alice for analyst"), HasSubstr("c (revealed) to carole"),
                    HasSubstr("a (as shares) to bob, carole"), HasSubstr("intact")));
}

TEST_F(AuditTest, RecordsSessionsWithoutFilesAndFailuresButNeverData) {
  cluster_.Approve(folder_ / "job.moose");
  ProductIn(cluster_.Connect()->Run(Product(7654321, 1, "line\nbreak\x1b[2J")));
  EXPECT_EQ(Records("carole").back()["outputs"][0]["tag"], "z");
  folder_.Write("alice/table.csv", "x\n7654321 is no number\n");
  Fail(RunLine());
  StopAlice();
  EXPECT_THAT(Succeed(kAudit),
              AllOf(HasSubstr("failed"), HasSubstr("line\\nbreak"), Not(HasSubstr("\x1b"))));
  for (const std::string role : {"alice", "bob", "carole"}) {
    EXPECT_THAT(folder_.Read(role + "-state/audit/log.jsonl"), Not(HasSubstr("7654321")));
  }
}

TEST_F(AuditTest, TheHashesAreThoseThatTheManualStates) {
  MakeHistory();
  std::string hash(64, '0');
  for (const std::string& line : ReadLines()) {
    hash = ToHex(Sha256().Add(hash + line.substr(84, line.size() - 85)).Finish());
    EXPECT_EQ(line.substr(9, 64), hash);
  }
  EXPECT_THAT(Succeed(kAudit + std::string("--verify")), HasSubstr(hash));
}

TEST_F(AuditTest, FindsTampering) {
  MakeHistory();
  const Lines good = ReadLines();
  const std::pair<std::function<void(Lines&)>, const char*> cases[] = {
      {[](Lines& l) { l[3] = absl::StrReplaceAll(l[3], {{"analyst", "someone"}}); },
       "record 4 does not match"},
      {[](Lines& l) { l[5] = absl::StrReplaceAll(l[5], {{"stopped", "started"}}); },
       "record 6 does not match"},
      {[](Lines& l) { l.erase(l.begin() + 3); }, "records 4 to 4 are missing"},
      {[](Lines& l) { l.erase(l.begin()); }, "records 1 to 1 are missing"},
      {[](Lines& l) { std::swap(l[2], l[3]); }, "record 3 comes after record 4"},
      {[](Lines& l) { l.insert(l.begin() + 2, "a remark"); }, "line 3: this is not a record"},
      {[](Lines& l) { l.resize(3); }, "cut short: it ends with record 3, but had 6"},
      {[](Lines& l) { l[5].resize(100); }, "cut short"},
  };
  for (const auto& [tamper, complaint] : cases) {
    Lines lines = good;
    tamper(lines);
    WriteLines(lines);
    EXPECT_THAT(Fail(kAudit), HasSubstr(complaint));
  }
  fs::remove(folder_ / kLog);
  EXPECT_THAT(Fail(kAudit), HasSubstr("cut short"));
}

TEST_F(AuditTest, ARestartDoesNotCoverUpACutOrALostHead) {
  MakeHistory();
  const Lines good = ReadLines();
  WriteLines({good.begin(), good.begin() + 3});
  cluster_.Start("alice");
  Succeed(RunLine());
  StopAlice();
  EXPECT_THAT(Fail(kAudit), HasSubstr("records 4 to 6 are missing"));

  WriteLines({good.begin(), good.begin() + 3});
  fs::remove(folder_ / kHead);
  EXPECT_THAT(Fail(kAudit), HasSubstr("without a head"));
  cluster_.Start("alice");
  EXPECT_THAT(Fail(kAudit), HasSubstr("the head was missing"));
}

TEST_F(AuditTest, AnArchivedLogIsContinued) {
  MakeHistory();
  const std::vector<json> archived = Records();
  const auto after = [&](size_t back) {
    return kAudit + ("--after " + archived[archived.size() - back]["hash"].get<std::string>());
  };
  fs::create_directory(folder_ / "archive");
  fs::copy(folder_ / "alice-state/audit", folder_ / "archive/audit");
  fs::remove(folder_ / kLog);
  Succeed("audit --state archive");
  Succeed(after(1));

  cluster_.Start("alice");
  Succeed(RunLine("--session-id june"));
  StopAlice();
  EXPECT_THAT(Succeed(after(1)), AllOf(HasSubstr("june"), Not(HasSubstr("session may"))));
  EXPECT_THAT(Fail(kAudit), HasSubstr("records 1 to 6 are missing"));
  EXPECT_THAT(Fail(after(2)), HasSubstr("record 7 does not follow the archived record"));
  const Lines lines = ReadLines();
  WriteLines({lines.begin() + 1, lines.end()});
  EXPECT_THAT(Fail(after(1)), HasSubstr("record 8 does not follow the archived record"));
}

TEST_F(AuditTest, AHashKeptElsewhereShowsAReplacedLog) {
  MakeHistory();
  const std::string expect = "--expect " + Records()[3]["hash"].get<std::string>();
  Succeed(kAudit + expect);
  fs::remove_all(folder_ / "alice-state/audit");
  cluster_.Start("alice");
  Succeed(kAudit);
  EXPECT_THAT(Fail(kAudit + expect), HasSubstr("cut or replaced"));
}

TEST_F(AuditTest, ATornLastRecordIsReportedAndTheLogGoesOn) {
  MakeHistory();
  const std::string head = folder_.Read(kHead), log = folder_.Read(kLog);
  Approve("alice");
  const std::string next = folder_.Read(kLog).substr(log.size());
  for (const size_t size : {size_t{1}, next.size() / 2, next.size() - 1}) {
    folder_.Write(kHead, head);
    const std::string torn = log + next.substr(0, size);
    folder_.Write(kLog, torn);
    for (const bool restarted : {false, true}) {
      const Finished done = Moose(kAudit);
      EXPECT_EQ(done.status, 0) << done.err;
      EXPECT_THAT(done.err, HasSubstr("line 7: a record is torn"));
      restarted ? StopAlice() : cluster_.Start("alice");
    }
    EXPECT_TRUE(folder_.Read(kLog).starts_with(torn));
  }
}

TEST_F(AuditTest, TheWorkerAndItsOwnerAppendAtOnce) {
  const auto client = cluster_.Connect();
  int sessions = 0;
  {
    const std::jthread submitter([&](const std::stop_token& stop) {
      for (; !stop.stop_requested(); ++sessions) ProductIn(client->Run(Product(2, 3)));
    });
    for (int i = 0; i < 8; ++i) Approve("alice");
    Succeed(kAudit + std::string("--verify"));
  }
  EXPECT_EQ(Records().size(), 1 + 8 + sessions);
}

TEST_F(AuditTest, NoFileIsUsedIfTheRunCannotBeRecorded) {
  cluster_.Approve(folder_ / "job.moose");
  fs::remove(folder_ / kLog);
  fs::create_directory(folder_ / kLog);
  EXPECT_THAT(Fail(RunLine()), HasSubstr("alice cannot record the run"));
  EXPECT_TRUE(fs::is_empty(folder_ / "carole"));
  EXPECT_NEAR(ProductIn(cluster_.Connect()->Run(Product(2, 3))), 6, 1e-9);
  EXPECT_TRUE(AwaitLog(cluster_.worker("alice"), "the audit log is losing records"));
}

}  // namespace
}  // namespace moose
