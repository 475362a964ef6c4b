#include "kernels/parallel.h"

#include <sched.h>

#include <algorithm>
#include <condition_variable>
#include <exception>
#include <filesystem>
#include <fstream>
#include <mutex>
#include <string>
#include <system_error>
#include <thread>
#include <vector>

#include "ir/interruption.h"

namespace moose {
namespace {

// A quota is a time and its period. Where there is none, the time is "max", -1 or missing.
int CapByQuota(int cpus, std::istream& time_file, std::istream& period_file) {
  int64_t time = 0, period = 0;
  time_file >> time;
  period_file >> period;
  if (time <= 0 || period <= 0) return cpus;
  return static_cast<int>(std::min<int64_t>(cpus, (time + period - 1) / period));
}

int CapByCgroups(int cpus) {
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    if (!line.starts_with("0::/")) continue;
    for (std::filesystem::path group = line.substr(4);; group = group.parent_path()) {
      std::ifstream limit("/sys/fs/cgroup" / group / "cpu.max");
      cpus = CapByQuota(cpus, limit, limit);
      if (!group.has_relative_path()) break;
    }
  }
  // Version 1 of cgroups, as a container sees it.
  std::ifstream time("/sys/fs/cgroup/cpu/cpu.cfs_quota_us");
  std::ifstream period("/sys/fs/cgroup/cpu/cpu.cfs_period_us");
  return CapByQuota(cpus, time, period);
}

// Idle threads sleep and never spin, because the parties may share their cores.
class ThreadPool {
 public:
  explicit ThreadPool(int threads) {
    try {
      for (int i = 0; i < threads; ++i) std::thread([this] { Serve(); }).detach();
    } catch (const std::system_error&) {
      // At a limit on threads, callers do more of their own tasks.
    }
  }

  void Run(int64_t count, absl::FunctionRef<void(int64_t)> task) {
    Job job{task, count};
    std::unique_lock lock(mutex_);
    open_jobs_.push_back(&job);
    job_opened_.notify_all();
    Work(job, lock);
    job.idle.wait(lock, [&] { return job.running == 0; });
    if (job.error) std::rethrow_exception(job.error);
  }

 private:
  struct Job {
    absl::FunctionRef<void(int64_t)> task;
    int64_t count;
    int64_t next = 0;
    int running = 0;
    std::exception_ptr error;
    std::condition_variable idle;
  };

  [[noreturn]] void Serve() {
    std::unique_lock lock(mutex_);
    while (true) {
      job_opened_.wait(lock, [&] { return !open_jobs_.empty(); });
      Work(*open_jobs_.front(), lock);
    }
  }

  // Runs tasks until the job has none left to start.
  void Work(Job& job, std::unique_lock<std::mutex>& lock) {
    ++job.running;
    while (job.next < job.count) {
      const int64_t index = job.next++;
      if (job.next == job.count) std::erase(open_jobs_, &job);
      lock.unlock();
      try {
        job.task(index);
        lock.lock();
      } catch (...) {
        lock.lock();
        job.error = std::current_exception();
        job.next = job.count;
        std::erase(open_jobs_, &job);
      }
    }
    if (--job.running == 0) job.idle.notify_one();
  }

  std::mutex mutex_;  // Guards the list and the jobs.
  std::condition_variable job_opened_;
  std::vector<Job*> open_jobs_;
};

}  // namespace

int AvailableCpus() {
  static const int cpus = [] {
    cpu_set_t mask;
    const int allowed = sched_getaffinity(0, sizeof(mask), &mask) == 0
                            ? CPU_COUNT(&mask)
                            : static_cast<int>(std::thread::hardware_concurrency());
    return CapByCgroups(std::max(allowed, 1));
  }();
  return cpus;
}

void ParallelFor(int64_t count, absl::FunctionRef<void(int64_t)> task) {
  const auto checked = [task, check = Interruptible::Current()](int64_t index) {
    const Interruptible interruptible(check);
    Checkpoint();
    task(index);
  };
  if (count <= 1 || AvailableCpus() == 1) {
    for (int64_t index = 0; index < count; ++index) checked(index);
    return;
  }
  static ThreadPool& pool = *new ThreadPool(AvailableCpus() - 1);  // Its threads outlive main.
  pool.Run(count, checked);
}

}  // namespace moose
