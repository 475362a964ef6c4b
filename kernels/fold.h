#pragma once

#include <cstddef>

#include "ir/dtype.h"
#include "kernels/cpu.h"

namespace moose {

// The guard's linear hash: h = (h XOR block) · point in GF(2^128), from h = 0, over the 16-byte
// blocks of `data`, the last one padded with zeros. Every CPU gives the same result. This is
// GHASH, with the point and the result read as their 16 bytes in memory.
using Fold = uint128(uint128 point, const std::byte* data, size_t size);

Variant<Fold> ChooseFold(Cpu cpu);

}  // namespace moose
