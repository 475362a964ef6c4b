#pragma once

#include <string>
#include <thread>

#include "choreographer/runtime.h"

namespace moose {

// While it exists, and once a run has taken two seconds, keeps one line on standard error up to
// date, if that is a terminal.
class ProgressLine {
 public:
  ProgressLine(Runtime& runtime, std::string session_id);

 private:
  std::jthread updates_;
};

}  // namespace moose
