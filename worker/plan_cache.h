#pragma once

#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "compiler/memory_estimate.h"
#include "compiler/plan.h"
#include "compiler/program.h"
#include "ir/memory.h"

namespace moose {

// A digest of shapes, under which their plan is kept.
std::string Digest(const Shapes& shapes);

struct SizedPlan : Plan {
  MemoryEstimate memory;
};

// The most recently used plans. Thread-safe; runs that need the same plan wait for one compilation.
class PlanCache {
 public:
  struct Digests {
    std::string shapes, plan;
  };
  struct Guess {
    Digests digests;
    MemoryEstimate memory;
  };

  StatusOr<std::shared_ptr<const SizedPlan>> Get(const Program& program, const Shapes& shapes,
                                                 const CompileOptions& options, RoleId role);

  // What the program was last compiled for, which a repeated job is likely to need. May be empty.
  Guess Latest(const Program& program, const CompileOptions& options, RoleId role);

 private:
  struct Entry {
    std::string program;  // Its digest, and the options.
    std::string shapes;
    std::map<RoleId, std::shared_ptr<const SizedPlan>> plans;
    Reservation memory;
    std::timed_mutex compiling;              // Guards the schedule.
    std::weak_ptr<const Schedule> schedule;  // Shared by roles that compile at the same time.
  };

  std::shared_ptr<Entry> Touch(const std::string& program, const std::string& shapes);
  std::shared_ptr<const SizedPlan> Find(const Entry& entry, RoleId role);
  void Keep(Entry& entry, RoleId role, std::shared_ptr<const SizedPlan> plan);

  std::mutex mutex_;  // Guards the list, and each entry's `plans` and `memory`.
  std::list<std::shared_ptr<Entry>> entries_;
};

}  // namespace moose
