#include "ir/type.h"

#include <absl/container/flat_hash_map.h>

namespace moose {
namespace {

using enum DType;

struct Naming {
  Family family;
  std::string_view prefix;
  DTypeSet dtypes;
};

constexpr DTypeSet kShared = kBits | kRings | kFixed;
constexpr Naming kNamings[] = {
    {Family::kOpen, "", kBits | kFixed | kFloats | kAesTypes | DTypeSet{kUnknown, kUint64}},
    {Family::kHost, "Host",
     kNumbers | kBitArrays |
         DTypeSet{kUnit, kShape, kString, kSeed, kPrfKey, kAesKey, kFixed128AesTensor, kPacked,
                  kPlanes}},
    {Family::kReplicated, "Replicated",
     kShared | DTypeSet{kShape, kUint64, kBitArray64, kBitArray128, kBitArray224, kAesKey}},
    {Family::kMirrored, "Mirrored3", kShared | kFloats},
    {Family::kAdditive, "Additive", kBits | kRings | DTypeSet{kShape}},
    {Family::kScalar, "", kBits | kRings | kFloats | DTypeSet{kFixed128}},
};

const Naming& NamingOf(Family family) {
  return *std::ranges::find(kNamings, family, &Naming::family);
}

std::string LogicalName(const Type& type) {
  if (type.dtype == kShape) {
    if (type.shape_family == Family::kOpen) return "Shape<Unknown>";
    if (type.shape_family == Family::kMirrored) return "Shape<Mirrored>";
    return fmt::format("Shape<{}>", NamingOf(type.shape_family).prefix);
  }
  if (kFixed.Has(type.dtype)) {
    return fmt::format("Tensor<{}({}, {})>", Name(type.dtype), type.integral, type.fractional);
  }
  return fmt::format("Tensor<{}>", type.dtype == kBit ? "Bool" : Name(type.dtype));
}

absl::flat_hash_map<std::string, Type> AllNamedTypes() {
  absl::flat_hash_map<std::string, Type> types = {
      {"Seed", Type::Host(kSeed)}, {"PrfKey", Type::Host(kPrfKey)}, {"Unit", Type::Host(kUnit)}};
  for (const Naming& naming : kNamings) {
    for (int i = 0; i <= static_cast<int>(kPlanes); ++i) {
      const Type type{naming.family, static_cast<DType>(i)};
      if (naming.dtypes.Has(type.dtype)) types.emplace(ToString(type), type);
    }
  }
  return types;
}

}  // namespace

bool Type::IsPlaceholder() const {
  return dtype == kUnknown ||
         (family == Family::kLogical && dtype == kShape && shape_family == Family::kOpen);
}

std::string ToString(const Type& type) {
  if (type.family == Family::kLogical) return LogicalName(type);
  if (type.family == Family::kOpen && type.dtype == kBit) return "BooleanTensor";
  if (type.family == Family::kScalar && type.dtype == kFixed128) return "Fixed";
  const bool bare = !kNumbers.Has(type.dtype) || type.family == Family::kScalar ||
                    (type.family == Family::kMirrored && kFloats.Has(type.dtype));
  return fmt::format("{}{}{}", NamingOf(type.family).prefix, Name(type.dtype),
                     bare ? "" : "Tensor");
}

std::optional<Type> TypeNamed(std::string_view name) {
  static const auto& types = *new auto(AllNamedTypes());
  const auto found = types.find(std::string(name));
  return found == types.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace moose
