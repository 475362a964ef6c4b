// Lets long work notice that it is no longer wanted, without a token in every signature.
#pragma once

#include <functional>

#include "ir/status.h"

namespace moose {

// Thrown by Checkpoint, for the owner of the Interruptible to catch.
struct Interrupted {
  Status status;
};

// While it lives, checkpoints on this thread ask `check` whether to go on.
class Interruptible {
 public:
  using Check = std::function<Status()>;

  // `check` may be null. It is borrowed, and may be called from several threads at once.
  explicit Interruptible(const Check* check);
  Interruptible(const Interruptible&) = delete;
  ~Interruptible();

  // For a thread that helps this one with its work.
  static const Check* Current();

 private:
  const Check* outer_;
};

// Costs tens of nanoseconds.
void Checkpoint();

}  // namespace moose
