#include "protocols/truncation.h"

#include "protocols/bound.h"

namespace moose {
namespace {

// Completes y = `known` + mask - 2^n·wrap. The value was offset so that its top bit is 0, so the
// sum of its two parts wrapped exactly if the top bit of either is set: wrap = u + (1 - u)·v.
Shared Unwrapped(Shared y, int n, const Pair& u, Wire v) {
  y.width = std::min(n, y.modulus);
  y.known = y.known + -Power(n - 2) - (u << n);
  if (n < y.modulus) y.terms.push_back({u + -uint128{1}, v, n});
  return y;
}

}  // namespace

Shared Truncate(const Shared& z, int f) { return f == 0 ? z : TruncateInto(z, f, z.modulus); }

Shared TruncateInto(const Shared& z, int f, int modulus) {
  Trio& trio = *z.trio;
  const int n = z.modulus - f;
  const Pair s = Shares(z);
  const Pair dither = f > 0 ? trio.DrawCommon(z.ring, z.dims, f) : Pair();
  const Pair shifted = {(s[0] + dither[0] + (Power(f) - 1)) >> f, (s[1] - dither[1]) >> f};
  const Opened opened = trio.Open({shifted[0] + Power(n - 2), shifted[1]}, n);

  Shared y = Shared::Zero(trio, z.ring, z.dims);
  y.modulus = modulus;
  y.known = opened.known;
  y.mask = opened.mask;
  y.unopened = shifted;
  y.terms.push_back({.value = opened.mask.sum >> n, .shift = n, .scale = -uint128{1}});
  return Unwrapped(y, n, opened.known >> (n - 1), Extract(opened.mask.sum, n - 1, 1));
}

Shared Rescale(const Shared& x, int width, int f, DType ring) {
  Trio& trio = *x.trio;
  const int n = width - f;
  const Split split = SplitMasked(x, width);
  // Taking 1 away before the shift and adding it after rounds the known part up.
  const uint128 nudge = f > 0 ? 1 : 0;
  const Pair m = split.known + (Power(width - 2) - nudge);

  Shared y = Shared::Zero(trio, ring, x.dims);
  y.known = m.Map([&](Wire part) { return Extract(part, f, n, ring); }) + nudge;
  y.mask = trio.Deal(Extract(split.mask, f, n, ring), y.modulus);
  const auto top_bit = [&](Wire part) { return Extract(part, width - 1, 1, ring); };
  return Unwrapped(y, n, m.Map(top_bit), top_bit(split.mask));
}

}  // namespace moose
