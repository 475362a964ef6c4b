#include "kernels/parallel.h"

#include <gtest/gtest.h>

#include <atomic>
#include <latch>
#include <new>
#include <thread>
#include <vector>

namespace moose {
namespace {

TEST(ParallelForTest, RunsEachTaskOnce) {
  for (const int count : {0, 1, 2, 63, 1024}) {
    std::vector<int> runs(count);
    ParallelFor(count, [&](int64_t i) { ++runs[i]; });
    EXPECT_EQ(runs, std::vector<int>(count, 1));
  }
}

TEST(ParallelForTest, UsesEveryAvailableCpu) {
  ASSERT_GE(AvailableCpus(), 1);
  ASSERT_LE(AvailableCpus(), std::thread::hardware_concurrency());
  std::latch all_started(AvailableCpus());
  ParallelFor(AvailableCpus(), [&](int64_t) { all_started.arrive_and_wait(); });
  EXPECT_TRUE(all_started.try_wait());
}

TEST(ParallelForTest, NestsAndServesSeveralCallers) {
  std::atomic<int64_t> total = 0;
  std::vector<std::thread> callers(4);
  for (std::thread& caller : callers) {
    caller = std::thread([&] {
      ParallelFor(100, [&](int64_t) { ParallelFor(10, [&](int64_t i) { total += i; }); });
    });
  }
  for (std::thread& caller : callers) caller.join();
  EXPECT_EQ(total, 4 * 100 * 45);
}

TEST(ParallelForTest, ThrowsAgainOnceNoTaskIsRunning) {
  for (int failing = 0; failing < 50; ++failing) {
    std::atomic<int> running = 0;
    const auto task = [&](int64_t i) {
      if (i == failing) throw std::bad_alloc();
      ++running;
      std::this_thread::yield();
      --running;
    };
    EXPECT_THROW(ParallelFor(50, task), std::bad_alloc);
    EXPECT_EQ(running, 0);
  }
}

}  // namespace
}  // namespace moose
