// A program rewritten for a rehearsal: all of it on one host, and beside each operation that
// depends on fixed point a twin in Float64.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "ir/graph.h"

namespace moose {

// Where a result of numbers can be seen, as Float64.
struct Probe {
  std::string tag;
  std::string exact_tag;  // The twin's; `tag` if there is none.
  // Of fixed point: magnitudes below 2^this are in the type's range, and as products fit the ring.
  std::optional<int> integral_bits;
};

struct ClearTwins {
  Graph graph;                     // A Load is an Input named by ShapeKey, and nothing is saved.
  std::map<NodeId, Probe> probes;  // By source operation.
};

// The Input that stands for one member's parts of a Load on shares.
inline std::string PartsKey(const Node& load, RoleId holder) {
  return fmt::format("@part {} of {}", holder, load.name);
}

// Of the first `count` operations of `source`, which is typed, ordered and well-formed.
StatusOr<ClearTwins> MakeClearTwins(const Graph& source, NodeId count);

}  // namespace moose
