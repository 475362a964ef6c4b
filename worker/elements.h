// Single elements on their way between tensors and files.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <string>

#include "ir/tensor.h"

namespace moose {

// Holds every 64-bit integer and every double exactly.
using Exact = long double;
static_assert(std::numeric_limits<Exact>::digits >= 64);

// What numbers from a file can become. Fixed point is missing because files state no precision.
inline constexpr DTypeSet kFileNumbers = kBits | kRings | kFloats | kInts;

// Writes one element of `dtype`, or returns false if that would change the value. Floats round to
// the nearest when `may_round`, but never to infinity. In a ring, -x is the inverse of x.
bool StoreElement(Exact value, DType dtype, bool may_round, std::byte* element);

// The real number that a float or a fixed-point element stands for.
double RealAt(const Tensor& tensor, int64_t index);

// Appends the shortest decimal that reads back as the element; fixed point as its real number.
void AppendElement(const Tensor& tensor, int64_t index, std::string& text);

}  // namespace moose
