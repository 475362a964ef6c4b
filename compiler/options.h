#pragma once

#include <map>
#include <string>

#include "ir/tensor.h"
#include "protocols/guard_mode.h"
#include "protocols/links.h"

namespace moose {

struct CompileOptions {
  Guard guard = Guard::kFast;
  Links links;
  bool operator==(const CompileOptions&) const = default;
};

// Refuses what no network has. All 0 stands for links that are not stated.
StatusOr<Links> LinksOf(double latency_ms, double megabits_per_second);

// The shapes that a program does not state: an Input's under its argument name, a Load's and a
// Select's under the operation's name. For a
// HostShape it is the value, and for a Select the number of positions that it keeps.
using Shapes = std::map<std::string, Dims>;

}  // namespace moose
