#pragma once

#include <cstdint>

namespace moose {

// How overflow and domain errors are caught. See docs/precision.md.
enum class Guard : uint8_t {
  kFast,     // Cheap checks, and a careful run if one of them trips.
  kCareful,  // Exact checks that accept the type's whole range and name the operation.
  kOff,      // No checks on secret values: an overflow gives a wrong number.
};

}  // namespace moose
