// The most memory that one party needs to run its plan, however fast or slow its peers are.
#pragma once

#include <cstddef>

#include "compiler/plan.h"
#include "compiler/program.h"

namespace moose {

struct MemoryEstimate {
  size_t inputs = 0;    // Arguments and loaded files, which stay for a careful run.
  size_t plan = 0;      // Steps, kernels and constants.
  size_t running = 0;   // At the worst step: values, scratch, and messages in both directions.
  size_t received = 0;  // The most that peers can have sent before it is asked for.
};

MemoryEstimate EstimateMemory(const Schedule& schedule, const Plan& plan, RoleId role);

// What a session takes before it has inputs or a plan: its thread, its handshake and the program.
size_t SessionBytes(const Program& program);

inline size_t TotalBytes(const Program& program, const MemoryEstimate& estimate) {
  return SessionBytes(program) + estimate.inputs + estimate.plan + estimate.running;
}

}  // namespace moose
