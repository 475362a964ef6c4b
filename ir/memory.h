// The process's one memory budget. Work whose size is known reserves it before it starts, and
// other work is metered as it goes. See docs/limits.md. All of it is thread-safe.
#pragma once

#include <cstddef>
#include <new>
#include <string>
#include <string_view>
#include <utility>

#include "ir/status.h"

namespace moose {

// Unless it is set, three quarters of the machine's memory, or of the cgroup's if that is less.
size_t MemoryLimit();
void SetMemoryLimit(size_t bytes);

// What is neither reserved nor in large buffers.
size_t FreeMemory();

// Whether the large buffers in use could grow by so much, whoever has reserved the memory.
bool BuffersHaveRoomFor(size_t bytes);

std::string FormatBytes(size_t bytes);  // "1.5 GiB"

// A share of the budget, until it is destroyed. One thread uses it at a time.
class Reservation {
 public:
  Reservation() = default;
  Reservation(Reservation&& other) noexcept : bytes_(std::exchange(other.bytes_, 0)) {}
  Reservation& operator=(Reservation&& other) noexcept {
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~Reservation() { Force(0); }

  size_t bytes() const { return bytes_; }

  // Changes nothing if the growth is more than is free.
  [[nodiscard]] bool Resize(size_t bytes);
  // For what is in memory already.
  void Force(size_t bytes);

 private:
  size_t bytes_ = 0;
};

// The refusal of `what`, which needs an estimated `bytes` in all and has `held` of them.
Status DoesNotFit(std::string_view what, size_t bytes, size_t held = 0);

// While it lives, Charge on this thread draws on the budget.
class Meter {
 public:
  Meter();
  Meter(const Meter&) = delete;
  ~Meter();

  Status Refusal(std::string_view what) const;

 private:
  friend void Charge(size_t bytes);

  Meter* outer_;
  size_t charged_ = 0;
  Reservation reserved_;
};

// Announces memory that is about to be taken. Under a Meter it is a Checkpoint now and then, and
// throws std::bad_alloc if the budget is spent. Buffer::Allocate calls it.
void Charge(size_t bytes);

// Runs `work`, which returns a Status or StatusOr, under a Meter. `what` is as "compiling".
template <typename Work>
auto Metered(std::string_view what, Work work) -> decltype(work()) {
  Meter meter;
  try {
    return work();
  } catch (const std::bad_alloc&) {
    return meter.Refusal(what);
  }
}

}  // namespace moose
