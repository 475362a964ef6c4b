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

// On a local network, the products behind cross terms cost this many times as much as their bits.
constexpr int64_t kWorkOfCrossBits = 16;

// Whether to multiply a pending x as it is, rather than to spend a round on settling it.
bool SkipsSettling(const Shared& x, int64_t other_extent) {
  const int64_t cross_bits = x.count() * other_extent * (x.modulus - x.width);
  return x.width > 0 && !x.is_masked() && !x.own && x.terms.size() <= 2 &&
         cross_bits * (x.trio->links().is_stated() ? 1 : kWorkOfCrossBits) <=
             x.trio->BitsPerRound();
}

// Of a value without `own`. Unlike MapLinear, it keeps the terms as they are.
Shared MapWires(Shared x, absl::FunctionRef<Wire(Wire)> map) {
  x.known = x.known.Map(map);
  x.mask = x.mask.Map(map);
  for (Term& term : x.terms) {
    if (term.factor) term.factor = term.factor->Map(map);
    term.value = map(term.value);
  }
  return x;
}

Shared Reshaped(const Shared& x, const Dims& dims) {
  Shared z =
      MapWires(x, [&](Wire part) { return View(BroadcastTo(part, x.dims), Layout::Dense(dims)); });
  z.dims = dims;
  return z;
}

// The low `bits` of x, in the narrowest ring that has them.
Shared LowPart(const Shared& x, int bits) {
  const DType ring = bits <= 64 ? DType::kRing64 : x.ring;
  Shared z = MapWires(x, [&](Wire part) { return Cast(part, ring); });
  z.ring = ring;
  z.modulus = bits;
  z.width = std::min(x.width, bits);
  return z;
}

// Every single product x[i,j]·y[j,k] by the elementwise rule, and then their sums.
Pair TermByTerm(const Shared& x, const Shared& y, const Dims& result) {
  const int64_t terms = y.dims[0];
  const Shared products =
      Reshaped(x, {x.count() / terms, terms, 1}) * Reshaped(y, {terms, y.count() / terms});
  return Shares(products).Map(
      [&](Wire part) { return View(Emit(Op::kSum, {part}, {1}), Layout::Dense(result)); });
}

// What the wrap terms of a pending operand add to its product with a masked one. They are multiples
// of 2^width, so the work is on the bits above that. Only the mask needs cross terms.
Shared ProductOfWraps(const Bilinear& map, Shared wraps, bool are_left, const Shared& other) {
  const DType ring = wraps.ring;
  const int modulus = std::min(wraps.modulus, other.modulus), width = std::exchange(wraps.width, 0);
  Shared z = Shared::Zero(*wraps.trio, ring, map.dims);
  if (wraps.terms.empty() || width >= modulus) return z;
  for (Term& term : wraps.terms) term.shift -= width;
  wraps = LowPart(wraps, modulus - width);
  Shared mask = LowPart(other, modulus - width);
  const Pair known = Factor(mask).known, shares = Shares(wraps);
  mask.known = {};

  Pair sum = are_left ? TermByTerm(wraps, mask, map.dims) : TermByTerm(mask, wraps, map.dims);
  for (const int i : {0, 1}) {
    sum[i] = sum[i] + (are_left ? map(shares[i], known[i]) : map(known[i], shares[i]));
  }
  z.modulus = modulus;
  z.width = width;
  z.own = sum.Map([&](Wire part) { return Cast(part, ring); }) << width;
  return z;
}

}  // namespace

MatrixProduct Dot(const Shared& x, const Shared& y, bool may_double) {
  const Bilinear map = DotOf(x.dims, y.dims);
  if (!x.is_public() && !y.is_public() && ElementCount(map.dims) > 0 && x.count() > 0) {
    const bool left_waits = SkipsSettling(x, y.count() / y.dims[0]) && y.is_masked();
    if (left_waits || (SkipsSettling(y, x.count() / y.dims[0]) && x.is_masked())) {
      const auto [masked, wrap] = MaskedAndRest(left_waits ? x : y);
      const auto [body, doubled] =
          Apply(map, left_waits ? masked : x, left_waits ? y : masked, may_double);
      const Shared wraps = ProductOfWraps(map, wrap, left_waits, left_waits ? y : x);
      return {body + wraps * (doubled ? 2 : 1), doubled};
    }
  }
  return Apply(map, x, y, may_double);
}

MatrixProduct Apply(const Bilinear& map, const Shared& x, const Shared& y, bool may_double) {
  const auto each = [&](const Pair& a, const Pair& b) {
    return Pair{map(a[0], b[0]), map(a[1], b[1])};
  };
  Shared z = Shared::Zero(*x.trio, x.ring, map.dims);
  z.width = 0;
  if (x.is_public() || y.is_public()) {
    z.own = x.is_public() ? each(Factor(x).known, Shares(y)) : each(Shares(x), Factor(y).known);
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
    z.own[i] = map(m[i] + a.parts[i], n[i] + b.parts[i]);
    z.own[j] = map(m[j], b.parts[j]) + map(a.parts[j], n[j]);
    dealers = map(a.sum, b.DealersPart(j)) + map(a.DealersPart(j), b.DealersPart(i));
  } else if (m && n && may_double) {
    // Degree-one polynomials at 1, -1 and infinity.
    doubled = true;
    z.own = each(m + a.parts * 2, n + b.parts * 2);
    const Wire a_gap = a.first_part * 2 - a.sum;
    dealers = map(a_gap, b.sum - b.first_part * 2) * 2;
  } else {
    z.own = each(m, Pair{n[0]} + b.parts) + each(a.parts, n);
    dealers = map(a.sum, b.sum);
  }
  if (dealers) z.terms.push_back({.value = dealers});
  return {z, doubled};
}

}  // namespace moose
