// The linear and bilinear operators on tensors, as host operations. Hosts apply them to values,
// and protocols to each part of a sharing.
#pragma once

#include <functional>

#include "ir/builder.h"

namespace moose {

// A map that is linear in each of its two operands.
struct Bilinear {
  Dims dims;          // Of the result.
  int64_t terms = 0;  // The most products that are added up in one element.
  std::function<Wire(Wire, Wire)> apply;

  Wire operator()(Wire x, Wire y) const { return x && y ? apply(x, y) : Wire(); }
};

constexpr bool IsBilinear(Op op) {
  return op == Op::kDot || op == Op::kMatMul || op == Op::kConv || op == Op::kAdjoint;
}

// These refuse shapes that do not fit each other.
Bilinear DotOf(const Dims& x, const Dims& y);
Bilinear MatMulOf(const Dims& x, const Dims& y);
// `shape` is that of an Adjoint's result.
Bilinear BilinearOf(const Node& node, const Dims& x, const Dims& y, const Dims& shape = {});

// Sums along the axes that broadcasting `to` to x's shape adds or stretches.
Wire SumTo(Wire x, const Dims& to);
// How many elements go into each of its sums. Refuses shapes that do not fit.
int64_t TermsOfSumTo(const Dims& from, const Dims& to);

// Take and Pad, which only copy elements and add zeros.
Dims CopiedDims(const Node& node, const Dims& dims);
Wire Copied(const Node& node, Wire x);

// A Scatter into `dims`.
Wire Scattered(Wire numbers, Wire x, const Dims& dims);

// The same elements under other extents.
inline Wire Regrouped(Wire x, const Dims& dims) { return View(x, Layout::Dense(dims)); }

}  // namespace moose
