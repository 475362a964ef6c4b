#pragma once

#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "compiler/plan.h"
#include "compiler/program.h"

namespace moose {

// A digest of shapes, under which their plan is kept.
std::string Digest(const Shapes& shapes);

// The most recently used plans. Thread-safe; runs that need the same plan wait for one compilation.
class PlanCache {
 public:
  struct Digests {
    std::string shapes, plan;
  };

  StatusOr<std::shared_ptr<const Plan>> Get(const Program& program, const Shapes& shapes,
                                            const CompileOptions& options, RoleId role);

  // What the program was last compiled for, which a repeated job is likely to need. May be empty.
  Digests Latest(const Program& program, const CompileOptions& options);

 private:
  struct Entry {
    std::string program;  // Its digest, and the options.
    Digests digests;
    size_t size = 0;
    std::mutex compiling;
    std::weak_ptr<const Schedule> schedule;  // Shared by roles that compile at the same time.
    std::map<RoleId, std::shared_ptr<const Plan>> plans;
  };

  std::shared_ptr<Entry> Touch(const std::string& program, const std::string& shapes);

  std::mutex mutex_;  // Guards the list, and each entry's `digests` and `size`.
  std::list<std::shared_ptr<Entry>> entries_;
};

}  // namespace moose
