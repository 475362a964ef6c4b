// Splits a number into ±mantissa·2^length, with the mantissa in [1/2, 1].
// Privacy: the only messages are Deals and Opens.
#pragma once

#include <absl/functional/function_ref.h>

#include "protocols/reals/spline.h"

namespace moose {

// The table of a function of the mantissa, made once for each `name` and precision. With the
// mantissa's own rounding, it errs by under 0.8·2^-precision: in relation to the result if that is
// `relative`, for results from 0.7 up.
struct MantissaFunction {
  static constexpr int kMoreBits = 3;  // The result has `precision` fractional bits, and these.

  std::string_view name;
  Real (*function)(Real);
  bool relative = true;
  int precision = 0;

  const SplineTable& Table(bool lean) const;
};

class Normalised {
 public:
  // The bits that the modulus of x must have beyond its width.
  static constexpr int kHeadroom = 5;

  // What a table may depend on. The length is 0 for 0 alone.
  struct Class {
    bool negative = false;
    int length = 0;

    bool positive() const { return !negative && length > 0; }
  };

  // Cost at 32 and 64 bits: 7 rounds.
  Normalised(const Shared& x, Bound bound);

  int width() const { return width_; }
  const Shared& is_negative() const { return is_negative_; }
  const Shared& is_zero() const { return is_zero_; }

  // `entry` of x's class modulo 2^modulus, additive.
  UpToSign Read(absl::FunctionRef<int128(Class)> entry, int modulus) const;

  // The ±2^n that takes x to mantissa·2^(width - 1), masked; at most 2^(width - 2) in magnitude.
  // Its modulus is `modulus` or what OfMantissa needs. Cost: one round.
  UpToSign Scale(const MantissaFunction& function, int modulus = 0, int128 for_zero = 0) const;

  // Pending modulo 2^modulus, and meaningless for 0. Cost: a round, and the spline.
  UpToSign OfMantissa(const MantissaFunction& function, const UpToSign& scale, int modulus) const;

 private:
  Normalised(const Shared& x, int width, const std::vector<Shared>& planes);

  Shared x_;
  int width_;
  Shared is_negative_, is_zero_;
  Lookup lookup_;
};

}  // namespace moose
