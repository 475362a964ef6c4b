// A process's one completion queue, and who polls it.
//
// Handing a message from one thread to another costs about as much as the round itself. So a thread
// that waits for a Signal polls the queue itself, and the thread that finds a request runs it. Only
// one thread, the leader, polls at a time; the others follow. A standby thread leads when nobody
// has for a millisecond, which keeps bytes moving during long kernels.
#pragma once

#include <absl/container/flat_hash_set.h>
#include <absl/time/time.h>

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "networking/signal.h"

namespace grpc {
class Alarm;
class CompletionQueue;
}  // namespace grpc

namespace moose {

class EventLoop {
 public:
  // Protects all that callbacks touch, and they run under it. May be nested. Nobody waits for a
  // Signal while holding it.
  class Guard {
   public:
    explicit Guard(EventLoop& loop);
    Guard(const Guard&) = delete;
    ~Guard();

   private:
    EventLoop& loop_;
  };

  explicit EventLoop(grpc::CompletionQueue& queue);
  ~EventLoop();

  std::unique_ptr<Signal> NewSignal();

  // Runs a long task outside the guard, at once, on a reused thread.
  void Spawn(std::function<void()> task);

  // Cancels the timers, and waits for all other operations and tasks.
  void Stop();

  // These need the guard.

  grpc::CompletionQueue* queue() const { return &queue_; }
  // The tag for one gRPC operation.
  void* Then(std::function<void(bool ok)> callback);
  void After(absl::Duration delay, std::function<void()> callback);
  // Puts off a step until a poll finds it `wanted`. In any case it runs at the first poll after
  // half a millisecond, and no poller sleeps while it is left.
  void PutOff(std::function<bool()> wanted, std::function<void()> step);
  // Whether tasks, or threads whose Signal has come, have yet to go on.
  bool others_are_about_to_run() const { return about_to_run_ > 0; }
  // Counts the streams that have bytes waiting behind a write. They cannot wait for the standby.
  void AddBacklog(int streams) { backlog_ += streams; }

 private:
  class Waiter;
  struct PutOffStep {
    std::function<bool()> wanted;
    std::function<void()> run;
    absl::Time due;
  };

  void RunPutOff(bool all);
  bool PollOnce(absl::Time deadline);
  template <typename Done>
  void PollUntil(absl::Time deadline, absl::Duration awake_for, Done done);
  void CatchUp();
  // Returns whether this thread holds the guard, and so leaves its wake-ups to the guard's end.
  bool PutsOffWakes();
  void WakeDue();
  void Interrupt();

  // These need `turn_mutex_`, and some release it for a while.
  template <typename Poll>
  void Lead(std::unique_lock<std::mutex>& lock, Poll poll);
  void OfferLead(std::unique_lock<std::mutex>& lock);
  void Work();
  bool StandBy(std::unique_lock<std::mutex>& lock);
  void Recruit();

  grpc::CompletionQueue& queue_;
  std::atomic<int> backlog_ = 0;
  std::atomic<int> operations_ = 0;
  std::atomic<int> about_to_run_ = 0;
  std::atomic<bool> has_put_off_ = false;
  std::atomic<bool> sleeping_ = false;  // Set under the guard.

  std::recursive_mutex guard_mutex_;
  int guard_depth_ = 0;
  std::atomic<std::thread::id> guard_owner_;
  bool wakes_are_due_ = false;
  bool stopping_ = false;
  std::vector<PutOffStep> put_off_;
  absl::flat_hash_set<grpc::Alarm*> timers_;
  Signal* drained_ = nullptr;

  std::mutex turn_mutex_;
  std::thread::id leader_;  // Of no thread while nobody polls.
  bool leader_is_pooled_ = false;
  std::atomic<bool> lead_wanted_ = false;  // A pooled leader has a follower or a task to go to.
  uint64_t turns_ = 0;
  std::vector<Waiter*> followers_;
  std::deque<std::function<void()>> tasks_;
  int unfinished_tasks_ = 0;
  enum class Standby : uint8_t { kNone, kWatching, kParked } standby_ = Standby::kNone;
  int idle_threads_ = 0;
  int recruits_ = 0;
  int unwoken_recruits_ = 0;
  bool stopped_ = false;
  std::condition_variable standby_wakes_, idle_wakes_, tasks_finished_;
  std::vector<std::thread> threads_;
};

}  // namespace moose
