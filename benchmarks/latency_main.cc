// Warm sessions of one product, from the client library to three TLS workers and back.
#include <absl/time/clock.h>

#include <atomic>
#include <thread>

#include "tests/programs/cluster.h"

namespace moose {
namespace {

constexpr int kSessions = 4000;

int Main() {
  Cluster cluster;
  const std::unique_ptr<RemoteRuntime> workers = cluster.Connect();
  const Submission product = Product(6, 7);
  std::atomic<int> wrong = 0;
  const auto run = [&] {
    const absl::Time start = absl::Now();
    wrong += ProductIn(workers->Run(product)) != 42;
    return absl::ToDoubleMilliseconds(absl::Now() - start);
  };
  std::vector<double> times(kSessions);
  std::ranges::generate(times, run);
  std::ranges::sort(times);
  fmt::print("One at a time: {:.2f} ms at the median, and {:.2f} ms for 99 in 100\n",
             times[kSessions / 2], times[kSessions * 99 / 100]);

  for (const int at_a_time : {4, 16, 64}) {
    const absl::Time start = absl::Now();
    std::atomic<int> next = 0;
    std::vector<std::jthread> clients;
    while (std::ssize(clients) < at_a_time) {
      clients.emplace_back([&] {
        while (next++ < kSessions) run();
      });
    }
    clients.clear();
    fmt::print("{} at a time: {:.0f} sessions a second\n", at_a_time,
               kSessions / absl::ToDoubleSeconds(absl::Now() - start));
  }
  return wrong > 0;
}

}  // namespace
}  // namespace moose

int main() { return moose::Main(); }
