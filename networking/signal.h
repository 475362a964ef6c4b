#pragma once

#include <absl/time/time.h>

namespace moose {

// Wakes the one thread that waits on it. A notification that comes first is kept for the next Wait.
class Signal {
 public:
  virtual ~Signal() = default;

  virtual void Notify() = 0;

  // False if the deadline passed first.
  virtual bool Wait(absl::Time deadline) = 0;
};

}  // namespace moose
