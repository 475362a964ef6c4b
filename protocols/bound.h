#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "ir/dtype.h"

namespace moose {

constexpr uint128 Power(int exponent) { return uint128{1} << exponent; }

constexpr int BitLength(uint128 x) {
  const auto high = static_cast<uint64_t>(x >> 64);
  return static_cast<int>(high ? 64 + std::bit_width(high)
                               : std::bit_width(static_cast<uint64_t>(x)));
}

// These two stop at the largest uint128, which no ring can hold as a signed number.
constexpr uint128 CappedSum(uint128 x, uint128 y) { return x + y < x ? ~uint128{0} : x + y; }
constexpr uint128 CappedProduct(uint128 x, uint128 y) {
  return x != 0 && y > ~uint128{0} / x ? ~uint128{0} : x * y;
}

// -below <= x <= above, for the true value of every element, before any wrap around the ring.
struct Bound {
  uint128 below = 0, above = 0;

  static constexpr Bound Within(uint128 magnitude) { return {magnitude, magnitude}; }
  static constexpr Bound OfSignedBits(int bits) { return {Power(bits - 1), Power(bits - 1) - 1}; }
  static constexpr Bound Of(int128 x) {
    return x < 0 ? Bound{-static_cast<uint128>(x), 0} : Bound{0, static_cast<uint128>(x)};
  }

  constexpr uint128 magnitude() const { return std::max(below, above); }
  // The width of the narrowest two's complement that holds every value; 129 at most.
  constexpr int signed_bits() const { return 1 + BitLength(std::max(above, below - (below != 0))); }

  constexpr Bound operator-() const { return {above, below}; }
  constexpr Bound operator+(Bound y) const {
    return {CappedSum(below, y.below), CappedSum(above, y.above)};
  }
  constexpr Bound operator-(Bound y) const { return *this + -y; }
  constexpr Bound operator*(Bound y) const {
    return {std::max(CappedProduct(below, y.above), CappedProduct(above, y.below)),
            std::max(CappedProduct(below, y.below), CappedProduct(above, y.above))};
  }
  // Of a sum of that many such values.
  constexpr Bound Times(uint128 count) const { return *this * Bound{0, count}; }
  // After a division by 2^amount that rounds either way.
  constexpr Bound ShiftedDown(int amount) const {
    const auto ceiling = [&](uint128 x) { return x == 0 ? 0 : ((x - 1) >> amount) + 1; };
    return {ceiling(below), ceiling(above)};
  }
  // Of a value that is one of the two.
  constexpr Bound Or(Bound y) const { return {std::max(below, y.below), std::max(above, y.above)}; }
  // Of a value for which both hold.
  constexpr Bound And(Bound y) const {
    return {std::min(below, y.below), std::min(above, y.above)};
  }
};

}  // namespace moose
