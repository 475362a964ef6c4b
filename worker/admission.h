#pragma once

#include "compiler/memory_estimate.h"
#include "ir/memory.h"
#include "networking/rendezvous.h"

namespace moose {

// One party's memory for one session. Its peers send no share before it has confirmed a plan, and
// it confirms none that it has not admitted here.
class Admission {
 public:
  explicit Admission(const Program& program) : session_bytes_(SessionBytes(program)) {}

  // For the session without a plan, or with this one in place of the last. The inputs have a
  // reservation of their own. From now on, peers may send ahead only what the plan allows for.
  Status Admit(Rendezvous& rendezvous, const MemoryEstimate& estimate = {});

 private:
  const size_t session_bytes_;
  Reservation reserved_;
};

}  // namespace moose
