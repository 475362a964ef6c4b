// The file in which one party keeps its part of a secret. docs/secret-state.md has the format.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "ir/tensor.h"

namespace moose {

struct StoredPart {
  std::string sharing;  // The same at all three parties, and different for each run.
  std::string value;    // Tells apart the Saves of one run.
  // Whether all three parts were known to be on disk. Until then the file keeps the earlier save.
  bool settled = false;
  std::string type;
  int signed_bits = 0;
  std::string holder;
  std::array<std::string, 2> others;  // With whom it has each of its two parts in common.
  Tensor parts;                       // Along axis 0.
};

// A file is a vector of Uint8, and its saves are oldest first.
Tensor EncodeShareFile(const std::vector<StoredPart>& saves);
// A file of a later release gives kUnimplemented.
StatusOr<std::vector<StoredPart>> DecodeShareFile(const Tensor& file);

}  // namespace moose
