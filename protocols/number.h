// Secret numbers with their bounds. Fixed-point operations prove that they cannot overflow, or
// have the guard check their operands first. Ring operations wrap, by definition.
#pragma once

#include <optional>
#include <span>

#include "ir/tensor_maps.h"
#include "protocols/bound.h"
#include "protocols/shared.h"

namespace moose {

class OverflowGuard;

struct Precision {
  int integral = 0;
  int fractional = 0;

  Precision Covering(Precision other) const {
    return {std::max(integral, other.integral), std::max(fractional, other.fractional)};
  }

  // The signed bits that inputs may have, and that every function accepts.
  int Range(DType ring) const {
    return std::clamp(integral + fractional, WordBits(ring) / 2, WordBits(ring));
  }
};

struct Number {
  OverflowGuard* guard = nullptr;
  Shared shares;
  Bound bound;                     // Always fits the ring.
  std::optional<Precision> fixed;  // Absent for rings and bits.
  Wire owners_copy;                // If a member of the trio knows it, and so can check it alone.

  DType ring() const { return shares.ring; }
  int bits() const { return WordBits(shares.ring); }
  int fractional() const { return fixed ? fixed->fractional : 0; }
  int range() const { return fixed ? fixed->Range(ring()) : bits(); }

  // Another number of this type. A bound that does not fit the ring stands for a wrapped value.
  Number With(Shared other, Bound other_bound) const;
};

// Fixed-point operands must have one ring and, except to multiply, equal fractional bits.
Number Add(Number x, Number y);
Number Subtract(Number x, Number y);
Number Negate(Number x);
Number Sum(Number x, const int64_t* axis);
// Applies a linear map to each part, in whose result an element is the sum of `terms` at most.
Number SumBy(Number x, int64_t terms, Dims dims, absl::FunctionRef<Wire(Wire)> map);

// The product / 2^drop, rounded either way. Its fractional bits are the operands' less `drop`.
Number Multiply(Number x, Number y, int drop);
Number Dot(Number x, Number y, int drop);
Number Apply(const Bilinear& map, Number x, Number y, int drop);

// x·2^amount; a negative amount rounds either way. The fractional bits change with it.
Number Shift(Number x, int amount);
Number ToRing(Number x, DType ring);

Number View(const Number& x, const Layout& layout);
Number Concat(std::span<const Number> parts, int axis);

}  // namespace moose
