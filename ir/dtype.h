#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string_view>

#include "ir/status.h"

namespace moose {

using int128 = __int128;
using uint128 = unsigned __int128;

enum class DType : uint8_t {
  kUnknown,
  // Values that are not arrays of numbers.
  kUnit,
  kShape,   // Stored as int64 extents; dims are [rank].
  kString,  // Stored as UTF-8 bytes; dims are [length].
  kSeed,    // Seeds and keys are one element of 16 bytes; dims are [].
  kPrfKey,
  // Numbers.
  kBit,  // One byte, 0 or 1.
  kRing64,
  kRing128,
  kFixed64,  // Stored as signed ring elements.
  kFixed128,
  kFloat32,
  kFloat64,
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kUint8,
  kUint16,
  kUint32,
  kUint64,
  // Types of the source language whose values are kBit tensors.
  kBitArray64,
  kBitArray128,
  kBitArray224,
  kBitArray256,
  kAesKey,
  kAesTensor,
  kFixed128AesTensor,
  // Types of lowered programs, with a stated number of bits per element. See kernels/bits.h.
  kPacked,
  kPlanes,
};

// The bare name, such as "Float64".
std::string_view Name(DType dtype);

// Bytes per stored element; 0 for kUnit, kPacked and kPlanes.
size_t ElementSize(DType dtype);

// Bits per element of a ring, or 1 for kBit.
inline int WordBits(DType word) {
  return word == DType::kBit ? 1 : static_cast<int>(8 * ElementSize(word));
}

class DTypeSet {
 public:
  constexpr DTypeSet(std::initializer_list<DType> dtypes = {}) {
    for (const DType dtype : dtypes) bits_ |= uint64_t{1} << static_cast<int>(dtype);
  }
  constexpr bool Has(DType dtype) const { return bits_ >> static_cast<int>(dtype) & 1; }
  constexpr bool Meets(DTypeSet other) const { return (bits_ & other.bits_) != 0; }
  constexpr bool empty() const { return bits_ == 0; }
  constexpr DTypeSet operator|(DTypeSet other) const {
    other.bits_ |= bits_;
    return other;
  }
  constexpr DTypeSet Without(DTypeSet other) const {
    other.bits_ = bits_ & ~other.bits_;
    return other;
  }
  // The names, separated by commas.
  std::string ToString() const;

 private:
  uint64_t bits_ = 0;
};

inline constexpr DTypeSet kBits{DType::kBit};
inline constexpr DTypeSet kRings{DType::kRing64, DType::kRing128};
inline constexpr DTypeSet kFixed{DType::kFixed64, DType::kFixed128};
inline constexpr DTypeSet kFloats{DType::kFloat32, DType::kFloat64};
inline constexpr DTypeSet kSignedInts{DType::kInt8, DType::kInt16, DType::kInt32, DType::kInt64};
inline constexpr DTypeSet kUnsignedInts{DType::kUint8, DType::kUint16, DType::kUint32,
                                        DType::kUint64};
inline constexpr DTypeSet kInts = kSignedInts | kUnsignedInts;
inline constexpr DTypeSet kNumbers = kBits | kRings | kFixed | kFloats | kInts;
inline constexpr DTypeSet kBitArrays{DType::kBitArray64, DType::kBitArray128, DType::kBitArray224,
                                     DType::kBitArray256};
inline constexpr DTypeSet kAesTypes{DType::kAesKey, DType::kAesTensor, DType::kFixed128AesTensor};

// The dtype in which values of a declared dtype are held: kBit for bit arrays and AES types.
constexpr DType Stored(DType dtype) {
  return (kBitArrays | kAesTypes).Has(dtype) ? DType::kBit : dtype;
}

constexpr DTypeSet Stored(DTypeSet dtypes) {
  return dtypes.Meets(kBitArrays | kAesTypes) ? dtypes | kBits : dtypes;
}

// Calls `visit(T{})`, where T is the C++ type of one stored element. Rings are unsigned and fixed
// point is signed. Requires a dtype whose ElementSize is not 0.
template <typename Visitor>
decltype(auto) VisitElement(DType dtype, Visitor&& visit) {
  switch (Stored(dtype)) {
    case DType::kBit:
    case DType::kString:
    case DType::kUint8: return visit(uint8_t{});
    case DType::kUint16: return visit(uint16_t{});
    case DType::kUint32: return visit(uint32_t{});
    case DType::kRing64:
    case DType::kUint64: return visit(uint64_t{});
    case DType::kSeed:
    case DType::kPrfKey:
    case DType::kRing128: return visit(uint128{});
    case DType::kInt8: return visit(int8_t{});
    case DType::kInt16: return visit(int16_t{});
    case DType::kInt32: return visit(int32_t{});
    case DType::kShape:
    case DType::kFixed64:
    case DType::kInt64: return visit(int64_t{});
    case DType::kFixed128: return visit(int128{});
    case DType::kFloat32: return visit(float{});
    case DType::kFloat64: return visit(double{});
    default: BrokenInvariant("the dtype has no element type", __FILE__, __LINE__);
  }
}

}  // namespace moose
