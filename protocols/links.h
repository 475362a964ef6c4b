#pragma once

#include <cstdint>

namespace moose {

// What the links between the parties are like, in each direction. Unless it is stated, the
// protocols are chosen for a local network.
struct Links {
  int64_t microseconds = 0;  // One way.
  int64_t bits_per_second = 0;

  bool is_stated() const { return bits_per_second > 0; }
  bool operator==(const Links&) const = default;
};

}  // namespace moose
