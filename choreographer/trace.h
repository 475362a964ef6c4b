#pragma once

#include <string>

#include "choreographer/runtime.h"

namespace moose {

// A timeline of all parties in the Trace Event format, which Perfetto opens. Each party's times
// are by its own clock.
std::string TraceJson(const RunResult& result);

}  // namespace moose
