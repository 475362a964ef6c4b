// Secret ring elements and bits, and the arithmetic on them that needs no round.
#pragma once

#include <absl/container/inlined_vector.h>
#include <absl/functional/function_ref.h>

#include <optional>
#include <span>
#include <vector>

#include "protocols/trio.h"

namespace moose {

// factor · scale · value · 2^shift, where the evaluators know the factor and the dealer the value.
// It becomes an additive sharing with one Deal of the value, and no round.
struct Term {
  std::optional<Pair> factor;  // Absent for 1.
  Wire value;
  int shift = 0;
  uint128 scale = 1;
};

// known + mask + Σ terms + own[0] + own[1]. A part may have fewer elements, and then broadcasts.
//
// The terms and each of `own` are multiples of 2^width, so the value is masked modulo 2^width.
// That gives three forms, converted only on demand: masked (width = modulus), additive (width = 0)
// and, between the two, pending.
struct Shared {
  Trio* trio = nullptr;
  DType ring = DType::kUnknown;  // A ring or kBit; kPlanes for what a bit circuit returns.
  Dims dims;
  int modulus = 0;  // Only this many low bits mean anything. All of them, unless narrowed.
  int width = 0;

  Pair known;
  Mask mask;
  absl::InlinedVector<Term, 2> terms;
  Pair own;

  Wire dealers_copy;  // Of a public value, which has no part but `known`.
  Pair unopened;      // Additive shares modulo 2^width from a round earlier, for a direct reveal.

  static Shared Zero(Trio& trio, DType ring, Dims dims);
  static Shared Constant(Trio& trio, DType ring, uint128 value);
  static Shared Public(Trio& trio, const Pair& copies, Wire dealers_copy);
  static Shared Additive(Trio& trio, const Pair& shares, Dims dims);
  // A value of the dealer's, dealt only when it is needed.
  static Shared OfDealer(Trio& trio, Wire value);

  bool is_masked() const { return width >= modulus; }
  bool is_public() const { return dealers_copy || !(known || mask.sum || own || !terms.empty()); }
  int64_t count() const { return ElementCount(dims); }
  // A member's copy of a public value.
  Wire CopyAt(RoleId member) const;
  // The innermost loop in which a part changes.
  LoopId loop() const;
};

// Equal for two values that are made of the same parts.
using Identity = std::vector<int64_t>;
Identity IdentityOf(const Shared& x);

// These broadcast. On bits they are XOR and AND.
Shared operator+(const Shared& x, const Shared& y);
Shared operator-(const Shared& x, const Shared& y);
Shared operator-(const Shared& x);
Shared operator+(const Shared& x, uint128 constant);
Shared operator*(const Shared& x, uint128 constant);
Shared operator<<(const Shared& x, int amount);
inline Shared Not(const Shared& bit) { return bit + 1; }

// Multiplies out, giving a term for each pair of terms. Costs no round unless a factor has `own`.
// Prefer Product, which keeps the number of Deals small.
Shared operator*(const Shared& x, const Shared& y);

// Elementwise. Cost, once opened: one round, 3k bits; 2f more for two pending factors.
Shared Product(const Shared& x, const Shared& y);

// Opens what is not masked yet, if the value is not already masked modulo 2^width.
// Cost: one round, and 2 bits for each bit of the modulus above x.width.
Shared Masked(const Shared& x, int width = 128);

// A value without `own` as a masked one, which takes in the terms that have no factor, and the
// other terms. Their shares add up without a round.
std::pair<Shared, Shared> MaskedAndRest(const Shared& x);

// The evaluators' additive shares, of the full shape.
Pair Shares(const Shared& x);

// What the evaluators know and what the dealer knows, which add up to x modulo 2^width.
// Both have the full shape, and their higher bits are arbitrary.
struct Split {
  Pair known;
  Wire mask;
};
Split SplitMasked(const Shared& x, int width);

// A bit as an element of a ring: u + (1 - 2u)·v, where the evaluators know u and the dealer v.
// Cost, once opened: one round, 3k bits.
Shared ToInteger(const Shared& bit, DType ring);

// x where the bit is 1, otherwise y. Cost, once opened: one round, 4k bits.
Shared Mux(const Shared& bit, const Shared& x, const Shared& y);

// Applies a linear map, such as a sum or a rearrangement, to each part. It gets the full shape.
Shared MapLinear(const Shared& x, Dims result_dims, absl::FunctionRef<Wire(Wire)> map);
Shared View(const Shared& x, const Layout& layout);
// One value from the elements of several. `place` gets the same part of each, in its full shape.
Shared Assemble(std::span<const Shared> parts,
                absl::FunctionRef<Wire(std::span<const Wire>)> place);
Shared Concat(std::span<const Shared> parts, int axis);

// The positions [start, start + length) of the last axis.
Shared Along(const Shared& x, int64_t start, int64_t length);
// With that many zeros before and after the last axis.
Shared Padded(const Shared& x, int64_t before, int64_t after);
// The running sum along the last axis.
Shared CumSum(const Shared& x);

// The same value modulo 2^64.
Shared ToRing64(const Shared& x);

}  // namespace moose
