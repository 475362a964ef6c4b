#pragma once

#include <map>
#include <string>

#include "ir/tensor.h"
#include "protocols/guard_mode.h"

namespace moose {

struct CompileOptions {
  Guard guard = Guard::kFast;
  bool operator==(const CompileOptions&) const = default;
};

// The shapes that a program does not state: an Input's under its argument name, a Load's and a
// Select's under the operation's name. For a
// HostShape it is the value, and for a Select the number of positions that it keeps.
using Shapes = std::map<std::string, Dims>;

}  // namespace moose
