#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "ir/tensor.h"

namespace moose {

// How overflow and domain errors are caught. See docs/precision.md.
enum class Guard : uint8_t {
  kFast,     // Cheap checks, and a careful run if one of them trips.
  kCareful,  // Exact checks that accept the type's whole range and name the operation.
  kOff,      // No checks on secret values: an overflow gives a wrong number.
};

struct CompileOptions {
  Guard guard = Guard::kFast;
  bool operator==(const CompileOptions&) const = default;
};

// The shapes that a program does not state: an Input's under its argument name, a Load's and a
// Select's under the operation's name. For a HostShape argument it is the value.
using Shapes = std::map<std::string, Dims>;

}  // namespace moose
