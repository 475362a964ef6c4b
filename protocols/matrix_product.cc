#include "protocols/matrix_product.h"

namespace moose {
namespace {

// x = m + a1 + a2, every part of the full shape.
struct Factor {
  explicit Factor(const Shared& x) {
    const Shared masked = Masked(x);
    const auto whole = [&](Wire part) { return BroadcastTo(part, x.dims); };
    known = masked.known.Map(whole);
    mask = masked.mask.Map(whole);
  }
  Pair known;
  Mask mask;
};

Pair Dot(const Pair& x, const Pair& y) { return {Dot(x[0], y[0]), Dot(x[1], y[1])}; }

}  // namespace

MatrixProduct Dot(const Shared& x, const Shared& y, bool may_double) {
  Trio& trio = *x.trio;
  Shared z = Shared::Zero(trio, x.ring, OrRefuse(DotDims(x.dims, y.dims)));
  z.width = 0;
  if (x.is_public() || y.is_public()) {
    z.own = x.is_public() ? Dot(Factor(x).known, Shares(y)) : Dot(Shares(x), Factor(y).known);
    return {z, false};
  }

  const Factor left(x), right(y);
  const auto &m = left.known, &n = right.known;
  const Mask &a = left.mask, &b = right.mask;
  const auto lacks_a_mask = [&](int i) { return !a.parts[i] || !b.parts[i]; };
  bool doubled = false;
  Wire dealers;
  if (m && n && (lacks_a_mask(0) || lacks_a_mask(1))) {
    // Evaluator i shared an operand itself, so each sum here has one term that is not zero.
    const int j = lacks_a_mask(1) ? 1 : 0, i = 1 - j;
    z.own[i] = Dot(m[i] + a.parts[i], n[i] + b.parts[i]);
    z.own[j] = Dot(m[j], b.parts[j]) + Dot(a.parts[j], n[j]);
    dealers = Dot(a.sum, b.DealersPart(j)) + Dot(a.DealersPart(j), b.DealersPart(i));
  } else if (m && n && may_double) {
    // Degree-one polynomials at 1, -1 and infinity.
    doubled = true;
    z.own = Dot(m + a.parts * 2, n + b.parts * 2);
    const Wire a_gap = a.first_part * 2 - a.sum;
    dealers = Dot(a_gap, b.sum - b.first_part * 2) * 2;
  } else {
    z.own = Dot(m, Pair{n[0]} + b.parts) + Dot(a.parts, n);
    dealers = Dot(a.sum, b.sum);
  }
  if (dealers) z.terms.push_back({.value = dealers});
  return {z, doubled};
}

}  // namespace moose
