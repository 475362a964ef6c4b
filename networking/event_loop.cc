#include "networking/event_loop.h"

#include <absl/container/inlined_vector.h>
#include <absl/time/clock.h>
#include <grpcpp/alarm.h>
#include <grpcpp/completion_queue.h>
#include <sched.h>

#include <chrono>
#include <system_error>

#include "ir/status.h"

namespace moose {
namespace {

using Callback = std::function<void(bool)>;

constexpr auto kStandbyDelay = std::chrono::milliseconds(1);
constexpr absl::Duration kAwakeFor = absl::Microseconds(500);
// A busy client sends its next job only once the other workers have answered too.
constexpr absl::Duration kAwakeForNextTask = absl::Milliseconds(1);
constexpr int kCatchUpEvents = 4;
const std::thread::id kNobody;

gpr_timespec ToGrpc(absl::Time time) {
  if (time == absl::InfinitePast()) return gpr_inf_past(GPR_CLOCK_MONOTONIC);
  if (time == absl::InfiniteFuture()) return gpr_inf_future(GPR_CLOCK_MONOTONIC);
  return gpr_time_from_micros(absl::ToUnixMicros(time), GPR_CLOCK_REALTIME);
}

// Under this policy a thread has its usual share of the cores, but does not take one from whoever
// wakes it. A poller then delivers all that it has, and the answers can leave in one frame.
void LetWakersGoOn() {
  const sched_param none{};
  if (sched_getscheduler(0) == SCHED_OTHER) sched_setscheduler(0, SCHED_BATCH, &none);
}

}  // namespace

template <typename Poll>
void EventLoop::Lead(std::unique_lock<std::mutex>& lock, Poll poll) {
  leader_ = std::this_thread::get_id();
  lock.unlock();
  poll();
  lock.lock();
  leader_ = kNobody;
  leader_is_pooled_ = false;
  ++turns_;
  OfferLead(lock);
}

// Waking a core that sleeps takes as long as a round on a local network, so a poll begins awake.
template <typename Done>
void EventLoop::PollUntil(absl::Time deadline, absl::Duration awake_for, Done done) {
  const absl::Time sleep_from = std::min(deadline, absl::Now() + awake_for);
  while (!done() && absl::Now() < sleep_from) {
    if (!PollOnce(absl::InfinitePast())) std::this_thread::yield();
  }
  while (!done() && PollOnce(deadline) && absl::Now() < deadline) {
  }
}

class EventLoop::Waiter final : public Signal {
 public:
  explicit Waiter(EventLoop& loop) : loop_(loop) {}

  void Notify() override {
    const std::lock_guard lock(loop_.turn_mutex_);
    if (notified_.exchange(true)) return;
    if (waiting_) ++loop_.about_to_run_;
    if (!loop_.PutsOffWakes()) wakes->notify_one();
    if (leading_ && loop_.leader_ != std::this_thread::get_id()) loop_.Interrupt();
  }

  bool Wait(absl::Time deadline) override {
    std::unique_lock lock(loop_.turn_mutex_);
    if (notified_.exchange(false)) return true;
    waiting_ = true;
    LeadOrFollow(lock, deadline);
    waiting_ = false;
    if (notified_) --loop_.about_to_run_;
    return notified_.exchange(false);
  }

  bool is_notified() const { return notified_; }

  // Shared, so that it can be notified after the lock is released.
  const std::shared_ptr<std::condition_variable> wakes =
      std::make_shared<std::condition_variable>();

 private:
  void LeadOrFollow(std::unique_lock<std::mutex>& lock, absl::Time deadline) {
    while (!notified_ && absl::Now() < deadline) {
      if (loop_.leader_ == kNobody) {
        leading_ = true;
        loop_.Lead(lock, [&] {
          loop_.PollUntil(deadline, kAwakeFor, [this] { return notified_.load(); });
        });
        leading_ = false;
        return;
      }
      loop_.followers_.push_back(this);
      loop_.lead_wanted_ = true;
      wakes->wait_until(lock, absl::ToChronoTime(deadline));
      std::erase(loop_.followers_, this);
    }
    if (loop_.leader_ == kNobody) loop_.OfferLead(lock);  // In case it was offered to this thread.
  }

  EventLoop& loop_;
  std::atomic<bool> notified_ = false;
  bool waiting_ = false;
  bool leading_ = false;
};

EventLoop::Guard::Guard(EventLoop& loop) : loop_(loop) {
  loop_.guard_mutex_.lock();
  ++loop_.guard_depth_;
  loop_.guard_owner_ = std::this_thread::get_id();
}

EventLoop::Guard::~Guard() {
  if (--loop_.guard_depth_ > 0) {
    loop_.guard_mutex_.unlock();
    return;
  }
  const bool wakes_are_due = std::exchange(loop_.wakes_are_due_, false);
  loop_.guard_owner_ = kNobody;
  loop_.guard_mutex_.unlock();
  if (wakes_are_due) loop_.WakeDue();
  if (loop_.backlog_ > 0) loop_.CatchUp();
}

EventLoop::EventLoop(grpc::CompletionQueue& queue) : queue_(queue) {
  const std::lock_guard lock(turn_mutex_);
  Recruit();
}

EventLoop::~EventLoop() { Stop(); }

std::unique_ptr<Signal> EventLoop::NewSignal() { return std::make_unique<Waiter>(*this); }

void EventLoop::Spawn(std::function<void()> task) {
  const std::lock_guard lock(turn_mutex_);
  if (leader_is_pooled_ && leader_ == std::this_thread::get_id() && tasks_.empty()) {
    lead_wanted_ = true;
  } else {
    Recruit();
  }
  tasks_.push_back(std::move(task));
  ++unfinished_tasks_;
  ++about_to_run_;
}

void EventLoop::Stop() {
  {
    std::unique_lock lock(turn_mutex_);
    if (stopped_) return;
    tasks_finished_.wait(lock, [this] { return unfinished_tasks_ == 0; });
  }
  Waiter drained(*this);
  {
    const Guard guard(*this);
    stopping_ = true;
    drained_ = &drained;
    for (grpc::Alarm* timer : timers_) timer->Cancel();
    if (operations_ == 0) drained.Notify();
  }
  drained.Wait(absl::InfiniteFuture());
  {
    const Guard guard(*this);
    drained_ = nullptr;
    const std::lock_guard lock(turn_mutex_);
    stopped_ = true;
  }
  queue_.Shutdown();
  standby_wakes_.notify_all();
  idle_wakes_.notify_all();
  for (std::thread& thread : threads_) thread.join();
  while (PollOnce(absl::InfiniteFuture())) {
  }
}

void* EventLoop::Then(Callback callback) {
  auto* tag = new Callback(std::move(callback));
  ++operations_;
  return tag;
}

void EventLoop::After(absl::Duration delay, std::function<void()> callback) {
  if (stopping_) return;
  auto timer = std::make_shared<grpc::Alarm>();
  timers_.insert(timer.get());
  timer->Set(&queue_,
             gpr_time_add(gpr_now(GPR_CLOCK_MONOTONIC),
                          gpr_time_from_micros(absl::ToInt64Microseconds(delay), GPR_TIMESPAN)),
             Then([this, timer, callback = std::move(callback)](bool expired) {
               timers_.erase(timer.get());
               if (expired) callback();
             }));
}

void EventLoop::PutOff(std::function<bool()> wanted, std::function<void()> step) {
  if (sleeping_) return step();
  put_off_.push_back({std::move(wanted), std::move(step), absl::Now() + kAwakeFor});
  has_put_off_ = true;
}

void EventLoop::RunPutOff(bool all) {
  const Guard guard(*this);
  const absl::Time now = absl::Now();
  // A step may put off another.
  for (size_t i = 0; i < put_off_.size();) {
    if (all || now >= put_off_[i].due || put_off_[i].wanted()) {
      const std::function<void()> step = std::move(put_off_[i].run);
      put_off_.erase(put_off_.begin() + static_cast<ptrdiff_t>(i));
      step();
    } else {
      ++i;
    }
  }
  has_put_off_ = !put_off_.empty();
}

bool EventLoop::PollOnce(absl::Time deadline) {
  if (deadline != absl::InfinitePast()) {
    const Guard guard(*this);
    sleeping_ = put_off_.empty();
    if (!sleeping_) {  // A step may be what this thread waits for, so it counts as an event.
      RunPutOff(/*all=*/true);
      return true;
    }
  } else if (has_put_off_) {
    RunPutOff(/*all=*/false);
  }
  void* tag = nullptr;
  bool ok = false;
  const auto outcome = queue_.AsyncNext(&tag, &ok, ToGrpc(deadline));
  sleeping_ = false;
  if (outcome != grpc::CompletionQueue::GOT_EVENT) return false;
  // Reading the count also orders this after Then where TSan can see it, unlike gRPC's queue.
  MOOSE_CHECK(operations_ > 0);
  const Guard guard(*this);
  (*std::unique_ptr<Callback>(static_cast<Callback*>(tag)))(ok);
  if (--operations_ == 0 && drained_ != nullptr) drained_->Notify();
  return true;
}

// Most often the write in the way has finished, and only its completion is still in the queue.
void EventLoop::CatchUp() {
  std::unique_lock lock(turn_mutex_);
  if (leader_ != kNobody || stopped_) return;
  Lead(lock, [this] {
    for (int i = 0; i < kCatchUpEvents && backlog_ > 0 && PollOnce(absl::InfinitePast()); ++i) {
    }
  });
}

// A thread that wakes under the guard or a lock would take the core, only to wait for that.
bool EventLoop::PutsOffWakes() {
  if (guard_owner_ != std::this_thread::get_id()) return false;
  wakes_are_due_ = true;
  return true;
}

void EventLoop::WakeDue() {
  absl::InlinedVector<std::shared_ptr<std::condition_variable>, 8> due;
  std::unique_lock lock(turn_mutex_);
  for (Waiter* follower : followers_) {
    if (follower->is_notified()) due.push_back(follower->wakes);
  }
  const int recruits = std::exchange(unwoken_recruits_, 0);
  lock.unlock();
  for (const auto& wakes : due) wakes->notify_one();
  for (int i = 0; i < recruits; ++i) idle_wakes_.notify_one();
}

// Makes the leader's poll return.
void EventLoop::Interrupt() {
  auto alarm = std::make_shared<grpc::Alarm>();
  alarm->Set(&queue_, gpr_inf_past(GPR_CLOCK_MONOTONIC), Then([alarm](bool) {}));
}

void EventLoop::OfferLead(std::unique_lock<std::mutex>& lock) {
  if (standby_ == Standby::kParked || backlog_ > 0) standby_wakes_.notify_one();
  if (followers_.empty()) return;
  const std::shared_ptr<std::condition_variable> next = followers_.front()->wakes;
  lock.unlock();
  next->notify_one();
  lock.lock();
}

// The life of a pooled thread.
void EventLoop::Work() {
  LetWakersGoOn();
  std::unique_lock lock(turn_mutex_);
  bool should_lead = false;
  while (!stopped_) {
    if (!tasks_.empty()) {
      std::function<void()> task = std::move(tasks_.front());
      tasks_.pop_front();
      --about_to_run_;
      if (standby_ == Standby::kNone) Recruit();
      lock.unlock();
      std::exchange(task, nullptr)();
      lock.lock();
      if (--unfinished_tasks_ == 0) tasks_finished_.notify_all();
      should_lead = true;
    } else if (std::exchange(should_lead, false) && leader_ == kNobody && followers_.empty()) {
      leader_is_pooled_ = true;
      lead_wanted_ = false;
      Lead(lock, [this] {
        PollUntil(absl::InfiniteFuture(), kAwakeForNextTask,
                  [this] { return lead_wanted_.load(); });
      });
    } else if (standby_ == Standby::kNone) {
      should_lead = StandBy(lock);
    } else {
      ++idle_threads_;
      idle_wakes_.wait(lock, [this] { return recruits_ > 0 || stopped_; });
      --recruits_;
    }
  }
}

// Returns whether it is time to lead.
bool EventLoop::StandBy(std::unique_lock<std::mutex>& lock) {
  const uint64_t turns = turns_;
  const auto is_urgent = [this] {
    return leader_ == kNobody && followers_.empty() && backlog_ > 0;
  };
  standby_ = Standby::kWatching;
  standby_wakes_.wait_for(lock, kStandbyDelay, [&] { return is_urgent() || stopped_; });
  const bool quiet = turns == turns_;
  const bool should_lead = (quiet && leader_ == kNobody) || is_urgent();
  if (quiet && leader_ != kNobody) {  // One long poll: an idle process should not tick.
    standby_ = Standby::kParked;
    standby_wakes_.wait(lock, [&] { return turns != turns_ || stopped_; });
  }
  standby_ = Standby::kNone;
  return should_lead;
}

void EventLoop::Recruit() {
  if (idle_threads_ == 0) {
    try {
      threads_.emplace_back([this] { Work(); });
    } catch (const std::system_error&) {
      if (threads_.empty()) throw;  // Otherwise the work waits for a thread that comes free.
    }
    return;
  }
  --idle_threads_;
  ++recruits_;
  if (PutsOffWakes()) {
    ++unwoken_recruits_;
  } else {
    idle_wakes_.notify_one();
  }
}

}  // namespace moose
