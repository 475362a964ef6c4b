// Types as a program declares them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "ir/dtype.h"

namespace moose {

enum class Family : uint8_t {
  kOpen,     // Any placement: Float64Tensor, AesKey, and with DType::kUnknown, Unknown.
  kLogical,  // Any placement: Tensor<...> and Shape<...>.
  kHost,
  kReplicated,
  kMirrored,
  kAdditive,
  kScalar,  // Bit, Float32, Float64, Ring64, Ring128, and Fixed (as kFixed128). No operator has
            // them.
};

struct Type {
  Family family = Family::kOpen;
  DType dtype = DType::kUnknown;
  Family shape_family = Family::kOpen;  // The P of Shape<P>; kOpen is Unknown.
  int16_t integral = 0;                 // Only Tensor<Fixed...> states a precision.
  int16_t fractional = 0;

  static Type Host(DType dtype) { return {Family::kHost, dtype}; }

  // Unknown, Tensor<Unknown> or Shape<Unknown>.
  bool IsPlaceholder() const;
  bool operator==(const Type&) const = default;
};

// The name in the text format.
std::string ToString(const Type& type);

// The type that has this name, for all but the logical family. Knows the old spellings too.
std::optional<Type> TypeNamed(std::string_view name);

}  // namespace moose
