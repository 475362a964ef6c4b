#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "ir/tensor.h"

namespace moose {

using Key = std::array<uint8_t, 16>;

struct SliceRange {
  int64_t start = 0;
  std::optional<int64_t> end;
  std::optional<int64_t> step;
  bool operator==(const SliceRange&) const = default;
};
using Slices = std::vector<SliceRange>;  // One for each leading axis.

struct Literal {
  enum class Kind : uint8_t {
    kHost,    // HostFloat64Tensor([1, 2]), HostShape([2]), HostString("a"), HostSeed(...)
    kScalar,  // Bit(1), Ring64(7), Float64(0.5): `value` has rank 0
    kFixed,   // Fixed(1.5, 40): `value` is a Float64 of rank 0
  };
  Tensor value;
  Kind kind = Kind::kHost;
  int fractional = 0;  // Of kFixed.
  bool operator==(const Literal&) const = default;
};

// An absent optional attribute is std::monostate.
using Attribute = std::variant<std::monostate, int64_t, std::string, Key, Dims, Slices, Literal>;
using Attributes = std::vector<Attribute>;

enum class AttributeKind : uint8_t {
  kInt,      // int64_t
  kInt32,    // int64_t, but 32 bits wide in Moose's binary files
  kBool,     // int64_t, 0 or 1
  kString,   // std::string
  kKey,      // Key
  kIntList,  // Dims
  kSlices,   // Slices
  kLiteral,  // Literal
};

enum class Presence : uint8_t {
  kRequired,
  kOptional,
  kExtension,  // Optional, and unknown to Moose. These come last.
};

struct AttributeDef {
  std::string_view name;
  AttributeKind kind = AttributeKind::kInt;
  Presence presence = Presence::kRequired;
};

}  // namespace moose
