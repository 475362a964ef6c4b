// Many mixed sessions at once on three real workers, while sessions are aborted and two of the
// workers are killed at random. Fails on a wrong result, a hang, a failure without a cause, or
// growing memory in the worker that lives throughout or in this client.
//   moose-soak-benchmark [SESSIONS [AT_A_TIME [SEED]]]
#include <absl/strings/numbers.h>
#include <absl/time/clock.h>
#include <unistd.h>

#include <atomic>
#include <cmath>
#include <csignal>
#include <mutex>
#include <numeric>
#include <random>
#include <thread>

#include "tests/programs/cluster.h"
#include "tests/support/program_text.h"

namespace moose {
namespace {

using Random = std::mt19937_64;
using Values = std::vector<double>;

constexpr absl::Duration kHang = absl::Seconds(120);
constexpr int kSessionsPerKill = 250;

struct Case {
  Submission submission;
  Values expected;
  bool overflows = false;  // So that the careful run must refuse it.
};

// Mostly small, and in more shapes than the plan cache holds.
Case RandomCase(Random& random) {
  const size_t size = random() % 100 == 0 ? 100'000 : 1 + random() % 60;
  Values x(size), y(size);
  for (double& value : x) value = static_cast<double>(random() % 2001) / 8 - 125;
  for (double& value : y) value = static_cast<double>(random() % 65) / 16 - 2;

  Case made;
  const int kind = static_cast<int>(random() % 41);
  made.overflows = kind == 40;
  if (made.overflows) x[0] = y[0] = 8e6;
  std::array<std::string, 3> roles = {"alice", "bob", "carole"};
  std::ranges::rotate(roles, roles.begin() + static_cast<int>(random() % 3));
  test::ProgramText text;
  const auto a = text.Input(test::Reals(x), roles[0], test::kWide);
  const auto b = text.Input(test::Reals(y), roles[1], test::kWide);
  const auto each = [&](const test::ProgramText::Value& result, auto function) {
    text.Output(result, "y", roles[2]);
    std::ranges::transform(x, y, std::back_inserter(made.expected), function);
  };
  if (made.overflows) {
    const auto product = text.Add("Mul", {a, b});
    text.Output(text.Add("Mul", {product, product}), "y", roles[2]);
  } else if (kind % 5 == 0) {
    each(text.Add("Mul", {a, b}), std::multiplies());
  } else if (kind % 5 == 1) {
    each(text.Add("Less", {a, b}, test::kBool), std::less());
  } else if (kind % 5 == 2 && size < 100) {
    each(text.Add("Add", {a, text.Add("Sigmoid", {b})}),
         [](double p, double q) { return p + 1 / (1 + std::exp(-q)); });
  } else if (kind % 5 == 3) {
    const auto mask = text.Add("Less", {a, b}, test::kBool);
    text.Output(text.Add("Select{axis = 0}", {mask, a}, "", test::Host(roles[0])), "y", roles[2]);
    for (size_t i = 0; i < size; ++i) {
      if (x[i] < y[i]) made.expected.push_back(x[i]);
    }
  } else {
    text.Output(text.Add("Dot", {a, b}), "y", roles[2]);
    made.expected = {std::inner_product(x.begin(), x.end(), y.begin(), 0.0)};
  }
  made.submission = {text.Parse().value(), text.arguments(), {}, "", kHang};
  return made;
}

class Soak {
 public:
  Soak(int sessions, uint64_t seed) : sessions_(sessions), seed_(seed) {}

  bool Run(int at_a_time) {
    const absl::Time start = absl::Now();
    std::vector<std::jthread> clients(at_a_time);
    for (std::jthread& client : clients) {
      client = std::jthread([this] {
        for (int id = next_++; id < sessions_; id = next_++) Count(RunSession(id));
      });
    }
    Random random(seed_);
    std::vector<double> worker_bytes, client_bytes;
    int kills = 0;
    for (int next_kill = kSessionsPerKill; next_ < sessions_;
         absl::SleepFor(absl::Milliseconds(20))) {
      while (std::ssize(worker_bytes) < std::min<int>(next_, sessions_)) {
        worker_bytes.push_back(static_cast<double>(ResidentBytes(cluster_.worker("alice").id())));
        client_bytes.push_back(static_cast<double>(ResidentBytes(getpid())));
      }
      if (next_ < next_kill) continue;
      KillAndRestart(random() % 2 == 0 ? "bob" : "carole");
      ++kills;
      next_kill = next_ + 1 + static_cast<int>(random() % (2 * size_t{kSessionsPerKill}));
    }
    clients.clear();

    fmt::print("{} sessions, {} at a time, with {} kills, in {:.1f} s\n", sessions_, at_a_time,
               kills, absl::ToDoubleSeconds(absl::Now() - start));
    bool passed = true;
    for (const auto& [outcome, count] : counts_) {
      fmt::print("{:>8} {}\n", count, outcome);
      passed &= !outcome.starts_with("FAULT");
    }
    passed &= IsFlat("alice", worker_bytes);
    passed &= IsFlat("the client", client_bytes);
    fmt::print("{}\n", passed ? "Passed." : "FAILED.");
    return passed;
  }

 private:
  void KillAndRestart(const std::string& role) {
    ++upsets_;
    cluster_.worker(role).Signal(SIGKILL);
    if (cluster_.worker(role).Wait().status != 128 + SIGKILL) Count("FAULT: a worker had crashed");
    cluster_.Start(role);
    ++upsets_;
  }

  StatusOr<RunResult> Submit(const Submission& submission, Random& random, bool abort) {
    const absl::Duration delay = absl::Microseconds(random() % 50'000);
    if (random() % 10 == 0) {
      ASSIGN_OR_RETURN(const std::string id, client_->Launch(submission));
      if (abort) RETURN_IF_ERROR(client_->Abort(id));
      return client_->Results(id, kHang);
    }
    if (!abort) return client_->Run(submission);
    std::stop_source stop;
    const std::jthread aborter([&] {
      absl::SleepFor(delay);
      stop.request_stop();
    });
    return client_->Run(submission, stop.get_token());
  }

  std::string RunSession(int id) {
    Random random(seed_ * sessions_ + id);
    const Case made = RandomCase(random);
    const bool abort = random() % 20 == 0;
    const int upsets = upsets_;
    const StatusOr<RunResult> result = Submit(made.submission, random, abort);
    if (result.ok()) {
      const auto close = [](double p, double q) { return std::abs(p - q) < 1e-6; };
      const bool right =
          !made.overflows &&
          std::ranges::equal(test::AsDoubles(result->outputs.at("y")), made.expected, close);
      return right ? "right" : "FAULT: a wrong result";
    }
    const std::string message = Message(result.status());
    if (absl::IsDeadlineExceeded(result.status())) return "FAULT: a hang: " + message;
    if (abort && absl::IsCancelled(result.status())) return "aborted";
    if (made.overflows && absl::IsInvalidArgument(result.status())) return "refused an overflow";
    if (upsets % 2 == 1 || upsets != upsets_) return "ended by a kill";
    return "FAULT: a failure without a cause: " + message;
  }

  void Count(const std::string& outcome) {
    const std::lock_guard lock(mutex_);
    ++counts_[outcome];
  }

  // The first fifths fill the caches and the pool.
  static bool IsFlat(std::string_view who, const std::vector<double>& bytes) {
    const auto fifth = std::ssize(bytes) / 5;
    std::vector<double> mebibytes;
    for (auto part = bytes.begin(); mebibytes.size() < 5; part += fifth) {
      mebibytes.push_back(std::accumulate(part, part + fifth, 0.0) /
                          static_cast<double>(fifth << 20));
    }
    fmt::print("Mean resident MiB of {}, by fifths: {:.0f}\n", who, fmt::join(mebibytes, ", "));
    return mebibytes[4] <= 1.1 * mebibytes[2] + 8;
  }

  const int sessions_;
  const uint64_t seed_;
  Cluster cluster_;
  const std::unique_ptr<RemoteRuntime> client_ = cluster_.Connect();
  std::atomic<int> next_ = 0;
  std::atomic<int> upsets_ = 0;  // Odd while a worker is down.
  std::mutex mutex_;
  std::map<std::string, int> counts_;
};

}  // namespace
}  // namespace moose

int main(int argc, char** argv) {
  int numbers[] = {10'000, 32, 1};
  for (int i = 1; i < argc; ++i) {
    if (i <= 3 && absl::SimpleAtoi(argv[i], &numbers[i - 1]) && numbers[i - 1] > 0) continue;
    fmt::print(stderr, "usage: moose-soak-benchmark [SESSIONS [AT_A_TIME [SEED]]]\n");
    return 2;
  }
  return moose::Soak(numbers[0], numbers[2]).Run(numbers[1]) ? 0 : 1;
}
