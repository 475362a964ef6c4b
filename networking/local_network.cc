#include <absl/time/clock.h>

#include <condition_variable>
#include <limits>
#include <mutex>

#include "networking/mailroom.h"
#include "networking/rendezvous.h"

namespace moose {
namespace {

class BlockingSignal final : public Signal {
 public:
  void Notify() override {
    const std::lock_guard lock(mutex_);
    notified_ = true;
    changed_.notify_one();
  }

  bool Wait(absl::Time deadline) override {
    std::unique_lock lock(mutex_);
    changed_.wait_until(lock, absl::ToChronoTime(deadline), [this] { return notified_; });
    return std::exchange(notified_, false);
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  bool notified_ = false;
};

class LocalNetwork final : public Network, Courier {
 public:
  StatusOr<std::unique_ptr<Rendezvous>> Join(std::string_view run_id,
                                             std::span<const Member> members, int self,
                                             absl::Time deadline) override {
    mailroom_.Expire(absl::Now());
    return mailroom_.Join(run_id, members, self, deadline);
  }

 private:
  bool IsLocal(const Member&) const override { return true; }
  std::unique_ptr<Signal> NewSignal() override { return std::make_unique<BlockingSignal>(); }

  // Parties in one process share their buffers, and need no protection from each other.
  Mailroom mailroom_{
      *this,
      {.early_lifetime = absl::Hours(24), .early_bytes = std::numeric_limits<size_t>::max()}};
};

}  // namespace

std::unique_ptr<Network> NewLocalNetwork() { return std::make_unique<LocalNetwork>(); }

}  // namespace moose
