#include "tests/programs/cluster.h"

#include <absl/time/clock.h>
#include <sys/wait.h>

#include <algorithm>
#include <cmath>
#include <csignal>

#include "certs/issue.h"

namespace moose {

const char kProductProgram[] = R"(
x = Input{arg_name = "x"}: () -> Tensor<Float64> () @Host(alice)
y = Input{arg_name = "y"}: () -> Tensor<Float64> () @Host(bob)
a = Cast: (Tensor<Float64>) -> Tensor<Fixed128(24, 40)> (x) @Host(alice)
b = Cast: (Tensor<Float64>) -> Tensor<Fixed128(24, 40)> (y) @Host(bob)
c = Mul: (Tensor<Fixed128(24, 40)>, Tensor<Fixed128(24, 40)>) -> Tensor<Fixed128(24, 40)> (a, b) @Replicated(alice, bob, carole)
d = Cast: (Tensor<Fixed128(24, 40)>) -> Tensor<Float64> (c) @Host(carole)
z = Output{tag = "z"}: (Tensor<Float64>) -> Tensor<Float64> (d) @Host(carole)
)";

const char kSaveAtAlice[] = R"(
file = Constant{value = "one.csv"}: () -> HostString @Host(alice)
one = Constant{value = HostFloat64Tensor([1.0])}: () -> HostFloat64Tensor @Host(alice)
saved = Save: (HostString, HostFloat64Tensor) -> HostUnit (file, one) @Host(alice)
)";

bool AwaitLog(const Process& process, std::string_view text) {
  const absl::Time deadline = absl::Now() + absl::Seconds(20);
  while (process.err().find(text) == std::string::npos) {
    if (absl::Now() > deadline) return false;
    absl::SleepFor(absl::Milliseconds(5));
  }
  return true;
}

std::string AwaitEndpoint(const Process& worker) {
  constexpr std::string_view kBefore = "listening on ";
  if (!AwaitLog(worker, kBefore)) {
    ADD_FAILURE() << "the worker did not start: " << worker.err();
    return "";
  }
  const std::string log = worker.err();
  const size_t start = log.find(kBefore) + kBefore.size();
  return log.substr(start, log.find(' ', start) - start);
}

Cluster::Cluster() {
  const std::vector<std::string> names = {"alice", "bob", "carole", "dave", "analyst"};
  MOOSE_CHECK(InitCertificates(folder_ / "certs", names).ok());
  for (int i = 0; i < 3; ++i) {
    std::filesystem::create_directory(folder_ / names[i]);
    Spawn({.role = names[i], .endpoint = ":0"}, {"--choreographer", "analyst"});
  }
  std::string session;
  for (const auto& [role, worker] : workers_) {
    members_.push_back({.role = role, .endpoint = AwaitEndpoint(*worker)});
    session += fmt::format("[[roles]]\nname = \"{}\"\nendpoint = \"{}\"\n", role,
                           members_.back().endpoint);
  }
  folder_.Write("cluster.session", session);
}

void Cluster::Start(const std::string& role, std::vector<std::string> flags) {
  workers_.erase(role);
  Spawn(*std::ranges::find(members_, role, &Member::role), std::move(flags));
  AwaitEndpoint(worker(role));
}

void Cluster::Freeze(const std::string& role) {
  worker(role).Signal(SIGSTOP);
  siginfo_t stopped{};
  waitid(P_PID, worker(role).id(), &stopped, WSTOPPED | WEXITED | WNOWAIT);
}

void Cluster::Spawn(const Member& member, std::vector<std::string> flags) {
  flags.insert(
      flags.begin(),
      {ProgramPath("moose-worker"), "--identity", member.role, "--listen", "127.0.0.1", "--port",
       member.endpoint.substr(member.endpoint.rfind(':') + 1), "--certs", folder_ / "certs",
       "--storage", folder_ / member.role, "--state", StateOf(member.role)});
  workers_[member.role] = std::make_unique<Process>(std::move(flags));
}

void Cluster::Approve(const std::string& program, const std::vector<std::string>& flags) const {
  for (const Member& member : members_) {
    std::vector<std::string> command = {ProgramPath("moose"),
                                        "approve",
                                        program,
                                        "--session",
                                        folder_ / "cluster.session",
                                        "--state",
                                        StateOf(member.role)};
    command.insert(command.end(), flags.begin(), flags.end());
    const Finished finished = RunCommand(std::move(command));
    EXPECT_EQ(finished.status, 0) << finished.err;
  }
}

Credentials Cluster::CredentialsOf(const std::string& name) const {
  return LoadCredentials(folder_ / "certs", name).value();
}

std::unique_ptr<RemoteRuntime> Cluster::Connect(const std::string& name,
                                                const NetworkLimits& limits) const {
  return RemoteRuntime::Create(members_, CredentialsOf(name), limits).value();
}

Submission SubmissionOf(std::string_view program, NamedTensors arguments) {
  return {.program = Program::Create({"test.moose", std::string(program)}).value(),
          .arguments = std::move(arguments),
          .timeout = absl::Seconds(60)};
}

Submission Product(double x, double y, std::string session_id) {
  Submission submission = SubmissionOf(kProductProgram, {{"x", Vector({x})}, {"y", Vector({y})}});
  submission.session_id = std::move(session_id);
  return submission;
}

Submission LongJob() {
  constexpr int kProducts = 2000;
  const auto secret = [](const std::string& name, std::string_view op,
                         const std::string& operands) {
    return fmt::format("{} = {} -> ReplicatedRing128Tensor ({}) @Replicated(alice, bob, carole)\n",
                       name, op, operands);
  };
  std::string text =
      "s = Constant{value = HostShape([700, 700])}: () -> HostShape @Host(alice)\n"
      "r = Sample{}: (HostShape) -> HostRing128Tensor (s) @Host(alice)\n" +
      secret("x0", "Share: (Unknown)", "r");
  for (int i = 1; i <= kProducts; ++i) {
    text += secret(fmt::format("x{}", i), "Dot: (Unknown, Unknown)", fmt::format("x{}, x0", i - 1));
  }
  return SubmissionOf(text +
                      fmt::format("y = Reveal: (Unknown) -> HostRing128Tensor (x{}) @Host(carole)\n"
                                  "z = Output: (Unknown) -> HostRing128Tensor (y) @Host(carole)",
                                  kProducts));
}

Tensor Vector(const std::vector<double>& values) {
  return Tensor::Of({DType::kFloat64, {std::ssize(values)}}, values);
}

double ProductIn(const StatusOr<RunResult>& result) {
  EXPECT_EQ(result.status(), OkStatus());
  return result.ok() ? result->outputs.at("z").elements<double>()[0] : std::nan("");
}

}  // namespace moose
