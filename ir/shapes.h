// Shape arithmetic. Axes may be negative, and then count from the end.
#pragma once

#include <cstdint>
#include <optional>

#include "ir/graph.h"
#include "ir/status.h"
#include "ir/tensor.h"

namespace moose {

StatusOr<int> ResolveAxis(int64_t axis, const Dims& dims);

// As in NumPy.
StatusOr<Dims> BroadcastDims(const Dims& x, const Dims& y);
// The same for extents of any value, such as one that stands for a number not known yet.
StatusOr<Dims> BroadcastExtents(const Dims& x, const Dims& y);
StatusOr<Dims> DotDims(const Dims& x, const Dims& y);
// Without an axis, everything is reduced.
StatusOr<Dims> ReducedDims(const Dims& dims, const int64_t* axis);
// Of a Take, whose indices it checks.
StatusOr<Dims> TakenDims(const Node& node, const Dims& dims);

// A tensor seen as [outer, extent, inner] around one axis.
struct AroundAxis {
  AroundAxis(const Dims& dims, int axis);
  int64_t outer = 1, extent = 1, inner = 1;
};

// Picks elements of a dense tensor: index i is the element at offset + Σ i[a]·strides[a].
struct Layout {
  Dims dims;
  Dims strides;
  int64_t offset = 0;

  static Layout Dense(const Dims& dims);
  static StatusOr<Layout> Broadcast(const Dims& from, const Dims& to);
  // The positions [start, start + length) of one axis.
  static Layout Range(const Dims& from, int axis, int64_t start, int64_t length);

  // One position of an axis, which is removed.
  static StatusOr<Layout> Index(const Dims& from, int64_t axis, int64_t index);

  // The same axes, with one of them moved to another position.
  static Layout Moved(const Dims& from, int axis, int to);
  // Every `step`-th position of an axis, from `start` on.
  static Layout Strided(const Dims& from, int axis, int64_t start, int64_t length, int64_t step);

  // Whether the elements lie in a row, in order.
  bool IsContiguous() const;
  // Refuses a layout that reaches outside a tensor of `count` elements.
  Status Check(int64_t count) const;
};

// Whether the operator only picks and rearranges the elements of one operand.
bool IsArrangement(Op op);

// What such an operator picks from a tensor of `dims`. `shape` is its shape operand, if any.
StatusOr<Layout> LayoutOf(const Node& node, const Dims& dims, const Dims& shape = {});

}  // namespace moose
