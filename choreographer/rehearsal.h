// `moose run --clear`: runs a program at one host, without cryptography, in fixed point and in
// Float64 side by side, so that its author can choose a precision.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "choreographer/runtime.h"
#include "worker/storage.h"

namespace moose {

// What became of one operation whose result is numbers.
struct Rehearsed {
  NodeId id;           // In the program's graph.
  double largest = 0;  // Magnitude.
  // Of fixed point: the bits by which `largest` could grow before it leaves the type's range, or a
  // product outgrows the ring. Infinite if all elements are 0.
  std::optional<double> headroom;
  // Of what depends on fixed point: the largest distance from the run in Float64.
  std::optional<double> error;
  // Elements that are NaN or infinite in Float64. They count for none of the above.
  int64_t undefined = 0;
};

struct Rehearsal {
  std::vector<Rehearsed> operations;  // In the program's order, up to the one that failed.
  Status failure;                     // Names that operation.
};

// Loads from `storage`, by role, and saves nothing.
StatusOr<Rehearsal> Rehearse(const Submission& submission,
                             const std::map<std::string, std::shared_ptr<Storage>>& storage,
                             std::stop_token stop = {});

// One line for each operation of the program's graph.
std::string ToTable(const Graph& graph, const Rehearsal& rehearsal);

}  // namespace moose
