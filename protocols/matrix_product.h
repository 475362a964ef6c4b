#pragma once

#include "ir/tensor_maps.h"
#include "protocols/shared.h"

namespace moose {

struct MatrixProduct {
  Shared value;  // Additive.
  bool doubled;  // Whether it is twice the product.
};

// x·y for vectors and matrices. With `may_double`, each party computes one local product whatever
// the operands; a truncation that follows takes the factor 2 away.
// Cost: no round, and k bits dealt for each output. A pending operand is settled first, unless
// the product is so small that dealing f bits for each multiplication is cheaper than that round.
// Privacy: Deals and Opens are the only messages.
MatrixProduct Dot(const Shared& x, const Shared& y, bool may_double);

// The same for any bilinear map. A pending operand is always settled first.
MatrixProduct Apply(const Bilinear& map, const Shared& x, const Shared& y, bool may_double);

}  // namespace moose
