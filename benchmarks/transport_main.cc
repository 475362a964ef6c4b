// Times the transport alone: three processes on loopback with mutual TLS, each sending to the next.
#include <CLI/CLI.hpp>
#include <absl/time/clock.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <filesystem>

#include "certs/issue.h"
#include "ir/crypto.h"
#include "networking/grpc_network.h"

namespace moose {
namespace {

constexpr int kParties = 3;
const std::array<std::string, kParties> kNames = {"alice", "bob", "carole"};

using Ports = std::array<std::atomic<int>, kParties>;

struct Settings {
  std::vector<size_t> sizes = {16, 16 << 10, 256 << 10, 1 << 20, 16 << 20};
  int repeats = 5;
};

// Seconds per round, at best.
StatusOr<double> TimeRounds(Rendezvous& run, int self, size_t size, int repeats, uint64_t& key) {
  const Buffer payload = Buffer::Allocate(size);
  std::memset(payload.data(), 1, size);
  const size_t rounds = std::clamp<size_t>((size_t{32} << 20) / std::max<size_t>(size, 1), 4, 2000);
  absl::Duration best = absl::InfiniteDuration();
  for (int repeat = 0; repeat <= repeats; ++repeat) {
    const absl::Time start = absl::Now();
    for (size_t round = 0; round < rounds; ++round, ++key) {
      run.Send((self + 1) % kParties, key, payload);
      RETURN_IF_ERROR(run.Receive((self + 2) % kParties, key).status());
    }
    if (repeat > 0) best = std::min(best, absl::Now() - start);  // The first warms up.
  }
  return absl::ToDoubleSeconds(best) / static_cast<double>(rounds);
}

Status Play(int self, const std::filesystem::path& certs, Ports& ports, const Settings& settings) {
  ASSIGN_OR_RETURN(Credentials credentials, LoadCredentials(certs, kNames[self]));
  ASSIGN_OR_RETURN(const auto transport,
                   Transport::Create({kNames[self], std::move(credentials), "127.0.0.1"}));
  const auto network = GrpcNetwork::Create(*transport);
  transport->Start();
  ports[self] = transport->port();
  std::vector<Member> members;
  const absl::Time deadline = absl::Now() + absl::Minutes(10);
  for (int i = 0; i < kParties; ++i) {
    while (ports[i] == 0 && absl::Now() < deadline) absl::SleepFor(absl::Milliseconds(1));
    members.push_back({kNames[i], kNames[i], fmt::format("127.0.0.1:{}", ports[i].load())});
  }
  ASSIGN_OR_RETURN(const auto run, network->Join("benchmark", members, self, deadline));
  if (self == 0) fmt::print("{:>10} {:>14} {:>18}\n", "bytes", "µs per round", "GB/s, all parties");
  uint64_t key = 0;
  for (const size_t size : settings.sizes) {
    ASSIGN_OR_RETURN(const double seconds, TimeRounds(*run, self, size, settings.repeats, key));
    if (self != 0) continue;
    fmt::print("{:>10} {:>14.1f} {:>18.3f}\n", size, seconds * 1e6,
               static_cast<double>(size) * kParties / seconds / 1e9);
  }
  return OkStatus();
}

int Report(const Status& status) {
  if (!status.ok()) fmt::print(stderr, "{}\n", Message(status));
  return status.ok() ? 0 : 1;
}

int Main(int argc, char** argv) {
  Settings settings;
  CLI::App app("Times rounds between three processes over mutual TLS on loopback.");
  app.add_option("--bytes", settings.sizes, "What each party sends in a round")->delimiter(',');
  app.add_option("--repeats", settings.repeats, "The best one counts")->check(CLI::PositiveNumber);
  CLI11_PARSE(app, argc, argv);

  const auto certs = std::filesystem::temp_directory_path() / ("moose-" + ToHex(RandomBytes(8)));
  if (Report(InitCertificates(certs, kNames)) != 0) return 1;
  void* shared =
      mmap(nullptr, sizeof(Ports), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  MOOSE_CHECK(shared != MAP_FAILED);
  Ports& ports = *new (shared) Ports{};
  for (int self = 0; self < kParties; ++self) {
    const pid_t child = fork();
    MOOSE_CHECK(child >= 0);
    if (child == 0) return Report(Play(self, certs, ports, settings));
  }
  bool failed = false;
  for (int status = 0; wait(&status) > 0;) failed |= status != 0;
  std::filesystem::remove_all(certs);
  return failed ? 1 : 0;
}

}  // namespace
}  // namespace moose

int main(int argc, char** argv) { return moose::Main(argc, argv); }
