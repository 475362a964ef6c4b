#pragma once

#include <list>
#include <memory>
#include <mutex>
#include <string>

#include "compiler/program.h"
#include "ir/memory.h"

namespace moose {

// The programs that were last used, by the fingerprint of their file. Thread-safe.
class ProgramCache {
 public:
  // Null if it is not there.
  std::shared_ptr<const Program> Find(const std::string& fingerprint);

  // Parses the file unless it is there.
  StatusOr<std::shared_ptr<const Program>> Add(ProgramFile file);

 private:
  struct Entry {
    std::string fingerprint;
    std::shared_ptr<const Program> program;
    Reservation memory;
  };

  std::mutex mutex_;
  std::list<Entry> entries_;  // The most recent first.
  size_t bytes_ = 0;
};

}  // namespace moose
