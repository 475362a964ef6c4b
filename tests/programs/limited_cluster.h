// Real workers, of which alice's has little memory.
#pragma once

#include <absl/base/config.h>
#include <gmock/gmock.h>

#include "tests/programs/cluster.h"

namespace moose {

#if defined(ABSL_HAVE_ADDRESS_SANITIZER) || defined(ABSL_HAVE_THREAD_SANITIZER)
inline constexpr bool kMemoryIsMeasurable = false;  // A sanitizer has memory of its own.
#else
inline constexpr bool kMemoryIsMeasurable = true;
#endif

inline constexpr int64_t kMiB = 1 << 20;
// For gRPC's windows and the allocator's slack, which no budget counts.
inline constexpr int64_t kUncountedBytes = 32 * kMiB;

class LimitedClusterTest : public testing::Test {
 protected:
  void Limit(const std::string& role, int64_t bytes, int sessions = 8) {
    cluster_.Start(role, {"--choreographer", "analyst", "--max-memory", std::to_string(bytes),
                          "--max-sessions", std::to_string(sessions)});
    client_ = cluster_.Connect();
    ExpectTheNextSessionWorks();
    idle_bytes_[role] = ResidentBytes(cluster_.worker(role).id());
  }

  // The most that the worker has had beyond what it had after Limit.
  int64_t Growth(const std::string& role) {
    return PeakResidentBytes(cluster_.worker(role).id()) - idle_bytes_.at(role);
  }

  void ExpectAliceStayedWithin(int64_t bytes) {
    if (kMemoryIsMeasurable) {
      EXPECT_LE(Growth("alice"), bytes + kUncountedBytes);
    }
    ExpectTheNextSessionWorks();
  }

  void ExpectTheNextSessionWorks() { EXPECT_NEAR(ProductIn(client_->Run(Product(2, 3))), 6, 1e-9); }

  std::string ErrorOf(const Submission& submission) {
    return Message(client_->Run(submission).status());
  }

  Cluster cluster_;
  std::unique_ptr<RemoteRuntime> client_ = cluster_.Connect();
  std::map<std::string, int64_t> idle_bytes_;
};

}  // namespace moose
