// Status, health checks, metrics, logs, traces, the progress line and the configuration file.
#include <absl/strings/str_split.h>
#include <gmock/gmock.h>
#include <grpcpp/generic/generic_stub.h>
#include <nlohmann/json.hpp>
#include <sys/socket.h>
#include <unistd.h>

#include <csignal>
#include <future>

#include "networking/grpc_settings.h"
#include "networking/grpc_tls.h"
#include "tests/programs/cluster.h"
#include "tests/programs/relay.h"

namespace moose {
namespace {

using nlohmann::json;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

constexpr double kCanary = 7654321;
constexpr char kCanaryText[] = "7654321";

class ObservingTest : public testing::Test {
 protected:
  std::vector<std::string> Moose(std::vector<std::string> arguments,
                                 const std::string& identity = "analyst") const {
    arguments.insert(arguments.begin(), ProgramPath("moose"));
    arguments.insert(arguments.end(),
                     {"--certs", cluster_.folder() / "certs", "--identity", identity});
    return arguments;
  }
  std::string session() const { return cluster_.folder() / "cluster.session"; }

  Cluster cluster_;
};

std::string HttpGet(int port, std::string_view path) {
  const int connection = ConnectToLoopback(port);
  const std::string request = fmt::format("GET {} HTTP/1.0\r\n\r\n", path);
  send(connection, request.data(), request.size(), MSG_NOSIGNAL);
  std::string response(1 << 16, 0);
  response.resize(
      std::max<ssize_t>(recv(connection, response.data(), response.size(), MSG_WAITALL), 0));
  close(connection);
  return response;
}

TEST_F(ObservingTest, StatusShowsWorkersAndTheirSessions) {
  const auto client = cluster_.Connect();
  Submission job = LongJob();
  job.session_id = "long-job";
  ASSERT_EQ(client->Launch(job).status(), OkStatus());
  ASSERT_TRUE(AwaitLog(cluster_.worker("alice"), "long-job"));

  const Finished all = RunCommand(Moose({"status", session()}));
  EXPECT_EQ(all.status, 0) << all.err;
  EXPECT_THAT(all.out, AllOf(HasSubstr("identity \"bob\", version"),
                             HasSubstr("certificate valid until"), HasSubstr("long-job")));
  EXPECT_TRUE(client->Progress("long-job").has_value());

  // Another party learns that a session runs, but not which; a worker's own identity learns all.
  const json seen =
      json::parse(RunCommand(Moose({"status", session(), "--json"}, "bob")).out)["workers"];
  EXPECT_EQ(seen[0]["running"], 1);
  EXPECT_EQ(seen[0]["sessions"].size(), 0);
  EXPECT_EQ(seen[1]["sessions"][0]["id"], "long-job");

  cluster_.worker("carole").Signal(SIGKILL);
  cluster_.worker("carole").Wait();
  const Finished some = RunCommand(Moose({"status", session()}));
  EXPECT_EQ(some.status, 1);
  EXPECT_THAT(some.out, AllOf(HasSubstr(": ready"), HasSubstr("NOT READY: cannot reach")));
}

TEST_F(ObservingTest, AnswersGrpcsHealthCheck) {
  const GrpcTls tls(cluster_.CredentialsOf("dave"), nullptr);
  grpc::GenericStub stub(NewChannel(cluster_.members()[0].endpoint, tls.ForChannel(nullptr)));
  grpc::ClientContext context;
  grpc::Slice empty, answer;
  const grpc::ByteBuffer request(&empty, 1);
  grpc::ByteBuffer response;
  std::promise<grpc::Status> done;
  stub.UnaryCall(&context, "/grpc.health.v1.Health/Check", {}, &request, &response,
                 [&](const grpc::Status& status) { done.set_value(status); });
  ASSERT_TRUE(done.get_future().get().ok());
  ASSERT_TRUE(response.DumpToSingleSlice(&answer).ok());
  EXPECT_EQ(std::string(answer.begin(), answer.end()), "\x08\x01");
}

TEST_F(ObservingTest, MetricsAndJsonLogsCountSessionsAndHoldNoData) {
  cluster_.folder().Write("alice.toml",
                          "choreographer = 'analyst' # A comment.\nlog_format = \"json\"\n"
                          "metrics = '127.0.0.1:0'\nidentity = 'overridden'\n");
  cluster_.Start("alice", {"--config", cluster_.folder() / "alice.toml"});
  const auto client = cluster_.Connect();
  EXPECT_EQ(ProductIn(client->Run(Product(kCanary, 0.5, "a \"quoted\"\nid"))), kCanary / 2);
  EXPECT_FALSE(client->Run(Product(kCanary * 10, 1)).ok());
  ASSERT_TRUE(AwaitLog(cluster_.worker("alice"), "failed"));

  const std::string log = cluster_.worker("alice").err();
  std::vector<json> lines;
  for (const auto line : absl::StrSplit(log, '\n', absl::SkipEmpty()))
    lines.push_back(json::parse(std::string(line)));
  const auto line_with = [&](const std::string& start) {
    return *std::ranges::find_if(
        lines, [&](const json& line) { return line.value("message", "").starts_with(start); });
  };
  EXPECT_EQ(line_with("done")["session"], "a \"quoted\"\nid");
  EXPECT_EQ(lines.back()["level"], "error");
  EXPECT_THAT(log, Not(HasSubstr(kCanaryText)));

  const std::string serving = line_with("serving /metrics")["message"];
  EXPECT_THAT(
      HttpGet(std::stoi(serving.substr(serving.rfind(' '))), "/metrics"),
      AllOf(HasSubstr("moose_sessions_succeeded_total 1\n"),
            HasSubstr("moose_sessions_failed_total 1\n"),
            HasSubstr("moose_certificate_expiry_timestamp_seconds"), Not(HasSubstr(kCanaryText))));
}

TEST_F(ObservingTest, AFaultyConfigurationIsNamed) {
  const auto fault = [&](const std::string& toml) {
    cluster_.folder().Write("bad.toml", toml);
    const Finished worker =
        RunCommand({ProgramPath("moose-worker"), "--config", cluster_.folder() / "bad.toml"});
    EXPECT_NE(worker.status, 0);
    return worker.err;
  };
  EXPECT_THAT(fault("identity = 'a'\nprot = 1"), HasSubstr("no setting \"prot\""));
  EXPECT_THAT(fault("identity = 'a'\nport = "), HasSubstr("line 2"));
  EXPECT_THAT(fault("identity = 'a'\nport = 1.5"), HasSubstr("line 2"));
  EXPECT_THAT(fault("identity = 'a'\n[peers]\nbob = 'unix:/b'"), HasSubstr("--peer"));
}

TEST_F(ObservingTest, ATraceHasEachPartysOperationsAndWaits) {
  const TempFolder& folder = cluster_.folder();
  folder.Write("product.moose", kProductProgram);
  const Finished run = RunCommand(Moose({"run", folder / "product.moose", "--session", session(),
                                         "--trace", folder / "trace.json", "--input",
                                         std::string("x=") + kCanaryText, "--input", "y=0.5"}));
  ASSERT_EQ(run.status, 0) << run.err;
  std::set<std::string> names;
  const json trace = json::parse(folder.Read("trace.json"));
  for (const json& event : trace["traceEvents"])
    names.insert(event["ph"] == "M" ? event["args"]["name"] : event["name"]);
  EXPECT_THAT(names, testing::IsSupersetOf(
                         {"alice", "bob", "carole", "handshake", "c = Mul", "waiting for alice"}));
  EXPECT_THAT(fmt::to_string(fmt::join(names, " ")), Not(HasSubstr(kCanaryText)));
}

TEST_F(ObservingTest, ALongRunShowsItsProgressOnATerminal) {
  cluster_.folder().Write("long.moose", LongJob().program->file.bytes);
  const auto command =
      Moose({"run", cluster_.folder() / "long.moose", "--session", session(), "--timeout", "4"});
  const Finished run = RunCommand(
      {"/usr/bin/script", "-qc", fmt::format("'{}'", fmt::join(command, "' '")), "/dev/null"});
  EXPECT_THAT(run.out, HasSubstr("% after"));
}

}  // namespace
}  // namespace moose
