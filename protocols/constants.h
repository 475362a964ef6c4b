#pragma once

#include <absl/container/flat_hash_map.h>

#include <optional>
#include <vector>

#include "ir/builder.h"
#include "protocols/bound.h"

namespace moose {

// Works out, while compiling, the values that follow from the program's constants alone.
class ConstantFolder {
 public:
  explicit ConstantFolder(const Graph& graph) : graph_(graph) {}

  // Nothing if the value depends on an input or a draw, or is too large to be worth computing.
  std::optional<Tensor> ValueOf(Wire x);

 private:
  const Graph& graph_;
  std::vector<bool> is_constant_;
  absl::flat_hash_map<NodeId, Tensor> values_;
  size_t folded_bytes_ = 0;
};

// Of the elements of a ring tensor, read as signed.
Bound BoundOf(const Tensor& ring_tensor);

}  // namespace moose
