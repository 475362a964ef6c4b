// What a source operation's result is while it is lowered.
#pragma once

#include <span>
#include <vector>

#include "ir/builder.h"
#include "protocols/constants.h"
#include "protocols/number.h"

namespace moose {

// A value in the clear at one host. Fixed point lies in a ring.
struct Clear {
  Wire wire;
  DType dtype = DType::kUnknown;  // As the program sees it, but kBit for bit arrays.
  Precision precision;            // These two only for fixed point.
  Bound bound;

  static Clear Plain(Wire wire) { return {wire, wire.dtype()}; }
  bool is_fixed() const { return kFixed.Has(dtype); }
};

// The ring on which a fixed-point type is multiplied: one that holds a product of its values.
DType WorkingRing(DType dtype, Precision precision);

// The declared precision, if the type states one. Refuses one that no ring can hold.
std::optional<Precision> PrecisionOf(const Type& type);
void CheckPrecision(DType dtype, Precision precision);

// The precisions that a type need not state.
Precision SharedInputPrecision(const Type& type);
Precision EncodedPrecision(const Node& fixedpoint_encode);
inline constexpr Precision kDecryptedPrecision{24, 40};

// Each refuses values that differ in type or precision.
void CheckSameType(const Clear& x, const Clear& y);
void CheckSameType(const Number& x, const Number& y);

// Whether a product or mean keeps its operands' fractional bits. On any type but Tensor<...> it
// doubles them, and the program truncates.
bool KeepsPrecision(const Node& node);

// The operand of a Reshape, Broadcast, Fill and so on that is a shape.
Dims ShapeValue(const Clear& shape);

// RingFixedpointMean's trunc(base^exp / count).
uint128 MeanFactor(const Node& node, int64_t count);

// The number of elements that a Sum or Mean adds up for each result.
int64_t TermCount(const Node& node, const Dims& dims);

// The amount of a shift, or a bit's position, which must lie within the ring.
int BitPosition(const Node& node, std::string_view attribute, DType ring);

// Where ShlDim's zeros end along axis 0.
int64_t ShiftedRows(const Node& node, const Dims& dims);

// Each lowers one source operation, whose operands are already where it needs them.
Clear LowerOnHost(Builder& builder, const Node& node, RoleId host, std::span<const Clear> operands);
Clear LowerFixedOnHost(const Node& node, std::span<const Clear> operands);
// `shape` is the operand that is a shape, if any, and `operands` are the others.
Number LowerOnShares(const Node& node, std::vector<Number> operands, const Dims& shape,
                     ConstantFolder& constants);

// The same where the operands are rings or Uint64, as `dtype` says.
Number LowerIntegersOnShares(const Node& node, DType dtype, std::vector<Number> operands,
                             const Dims& shape, ConstantFolder& constants);

Clear DecryptOnHost(const Node& node, Wire key, Wire ciphertext);
Number DecryptOnShares(const Node& node, const Number& key, const Number& ciphertext);

// Refuses NaN, infinity and what lies outside the type's range.
Clear Encode(Wire real, DType dtype, Precision precision);
// To or from fixed point. A type that states no precision keeps that of `x`.
Clear CastFixed(const Clear& x, const Type& type);
// Fixed point, checked to fit that many signed bits.
Clear LimitedToBits(const Clear& x, int bits);
// Applies a linear map in whose result an element is the sum of `terms` at most.
Clear SumBy(const Clear& x, int64_t terms, absl::FunctionRef<Wire(Wire)> map);
Wire Decode(const Clear& x, DType real);
// As a Tensor of its own dtype, for an Output or a Save.
Wire Exported(const Clear& x);

}  // namespace moose
