#pragma once

#include <absl/functional/function_ref.h>

#include <cstdint>

namespace moose {

// The CPUs that this process may really use: its affinity mask, capped by its cgroup's quota.
int AvailableCpus();

// Runs task(0) to task(count - 1) on the calling thread and on idle threads of a shared pool, and
// returns when all are done. May be called from several threads at once, and from within a task.
// An exception from a task (std::bad_alloc) is thrown again here.
void ParallelFor(int64_t count, absl::FunctionRef<void(int64_t)> task);

}  // namespace moose
