// The Lowerer's part for secrets that stay shared between sessions. Each party stores the two parts
// that it holds, along a new first axis, in the order of OtherMembers.
#include "compiler/lowering.h"
#include "compiler/lowering/lowerer.h"
#include "protocols/sharing.h"

namespace moose {
namespace {

void CheckReplicated(const Node& node) {
  if (node.placement.kind == Placement::Kind::kReplicated) return;
  Refuse(InvalidArgument("{} needs a host or a replicated placement", Name(node.op)));
}

Dims OfParts(int64_t parts, Dims dims) {
  dims.insert(dims.begin(), parts);
  return dims;
}

}  // namespace

StoredType StoredType::Of(const Node& load) {
  if (!kFixed.Has(load.result.dtype)) return {load.result.dtype};
  const bool states_precision = load.result.family == Family::kLogical;
  const Precision precision = states_precision
                                  ? Precision{load.result.integral, load.result.fractional}
                                  : SharedInputPrecision(load.result);
  return {load.result.dtype, static_cast<int16_t>(precision.integral),
          static_cast<int16_t>(precision.fractional)};
}

StoredType StoredType::Of(const Dims& stored_as) {
  return {static_cast<DType>(stored_as[0]), static_cast<int16_t>(stored_as[1]),
          static_cast<int16_t>(stored_as[2])};
}

Dims StoredType::WithBits(int signed_bits) const {
  return {static_cast<int64_t>(dtype), integral, fractional, signed_bits};
}

DType StoredType::ring() const {
  if (kFixed.Has(dtype)) return WorkingRing(dtype, {integral, fractional});
  return dtype == DType::kUint64 ? DType::kRing64 : dtype;
}

std::array<RoleId, 2> OtherMembers(const Placement& trio, RoleId member) {
  std::array<RoleId, 2> others{};
  std::ranges::remove_copy(trio.roles, others.begin(), member);
  std::ranges::sort(others);
  return others;
}

Lowerer::Value Lowerer::LoadShares(const Node& node, Parties& parties) {
  CheckReplicated(node);
  const StoredType stored = StoredType::Of(node);
  if (stored.dtype == DType::kUnknown) Refuse(InvalidArgument("the result must state its dtype"));
  PrecisionOf(node.result);
  const Dims dims = OfParts(2, ShapeOfFed(node, ""));
  absl::flat_hash_map<RoleId, Wire> parts;
  for (const RoleId holder : node.placement.members()) {
    const Wire no_text = builder_.Constant(holder, Tensor::OfString(""));
    parts[holder] =
        builder_.Emit(Op::kLoad, holder, {{no_text, no_text}}, {dims}, {stored.ring(), dims});
    builder_.graph().nodes[parts[holder].id()].name = node.name;
  }
  const Shared shares = FromReplicated(parties.trio, [&](RoleId holder, RoleId other) {
    const bool second = OtherMembers(node.placement, holder)[1] == other;
    return View(parts[holder], *Layout::Index(dims, 0, second));
  });
  const auto announced = shapes_.find(BoundKey(node));
  const int64_t bits =
      announced == shapes_.end() ? shares.modulus : ElementCount(announced->second);
  Number x{&parties.guard, shares,
           Bound::OfSignedBits(static_cast<int>(std::clamp<int64_t>(bits, 1, shares.modulus)))};
  if (kFixed.Has(stored.dtype)) x.fixed = {stored.integral, stored.fractional};
  return {.dtype = stored.dtype, .sharings = {x}};
}

// A failed check ends the run before any file changes, so the parts need not wait for the permit.
Lowerer::Value Lowerer::SaveShares(const Node& node, Parties& parties) {
  CheckReplicated(node);
  Value& value = values_[node.operands[1]];
  Number x = OnShares(node.operands[1], parties);
  const Precision precision = x.fixed.value_or(Precision{});
  const StoredType stored{value.dtype, static_cast<int16_t>(precision.integral),
                          static_cast<int16_t>(precision.fractional)};
  x = ToRing(x, stored.ring());
  for (const Fault& fault : std::exchange(value.faults, {})) parties.guard.Enforce(fault);
  parties.guard.Permit();

  // Without the guard a bound is only assumed, and later programs would trust it.
  const int bits = options_.guard == Guard::kOff ? x.bits() : x.bound.signed_bits();
  Value saved{DType::kUnit};
  const Layout one_part = Layout::Dense(OfParts(1, x.shares.dims));
  for (const RoleId holder : node.placement.members()) {
    std::vector<Wire> parts;
    for (const RoleId other : OtherMembers(node.placement, holder)) {
      parts.push_back(View(ReplicatedPart(x.shares, holder, other), one_part));
    }
    const Wire no_text = builder_.Constant(holder, Tensor::OfString(""));
    saved.copies.push_back(
        Clear::Plain(Emit(Op::kSave, {no_text, builder_.Emit(Op::kConcat, holder, parts, {0})},
                          {stored.WithBits(bits)})));
  }
  return saved;
}

}  // namespace moose
