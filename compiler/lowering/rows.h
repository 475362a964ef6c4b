// The operators that scatter, order, join or group, on a host and on shares. Their operands differ
// in type, so they take them as they are.
#pragma once

#include <map>

#include "compiler/lowering/values.h"
#include "protocols/rows/shuffle.h"

namespace moose {

bool IsOnRows(Op op);

// A trio's sorted orders, so that one sort serves all who need it: by the keys, their shape,
// whether they descend and whether they are unsigned. Each holds for keys within its bound.
using Orderings = std::map<std::tuple<Identity, Dims, bool, bool>, std::pair<Bound, Ordering>>;

Clear RowsOnHost(const Node& node, std::span<const Clear> operands);
// `first` is the first operand's dtype. See LowerOnShares for `shape`.
Number RowsOnShares(const Node& node, std::span<const Number> operands, DType first,
                    const Dims& shape, Orderings& orderings);

// What both have in common. Each refuses shapes that do not fit.

// The views around work that is done along the last axis.
struct AlongLastAxis {
  // `indices` is the shape that takes the axis's place, if it changes.
  AlongLastAxis(const Node& node, const Dims& dims, const Dims* indices = nullptr);

  template <typename T, typename Work>
  T operator()(const T& x, Work work) const {
    return View(View(work(View(x, there)), back), regrouped);
  }

  Layout there, back, regrouped;
};

// The view that lays a SortBy's keys out like x's lines.
Layout KeysInLines(const Node& node, const Dims& keys, const Dims& x);

// The view that makes a vector of the ids of a table with such rows.
Layout IdsOfRows(DType dtype, const Dims& ids, const Dims& rows);
void CheckJoinOperands(size_t count);

inline Layout Transposed(const Dims& matrix) { return Layout::Moved(matrix, 0, 1); }

}  // namespace moose
