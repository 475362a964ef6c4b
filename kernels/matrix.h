// Parts of matrices, for the algorithms behind gemm.h.
#pragma once

#include <algorithm>
#include <cstdint>

#include "ir/buffer.h"
#include "kernels/gemm.h"

namespace moose {

template <typename T>
MatrixView<T> Transposed(const MatrixView<T>& x) {
  return {x.data, x.columns, x.rows, x.column_stride, x.row_stride};
}

// At most `rows` by `columns` elements, from element (row, column).
template <typename T>
MatrixView<T> Block(const MatrixView<T>& x, int64_t row, int64_t column, int64_t rows,
                    int64_t columns) {
  return {x.data + row * x.row_stride + column * x.column_stride, std::min(rows, x.rows - row),
          std::min(columns, x.columns - column), x.row_stride, x.column_stride};
}

// Where a product goes: rows `stride` apart, which it replaces or is added to.
template <typename T>
struct Destination {
  Destination At(int64_t row, int64_t column) const {
    return {data + row * stride + column, stride, accumulate};
  }
  Destination Accumulating() const { return {data, stride, true}; }

  T* data;
  int64_t stride;
  bool accumulate = false;
};

// Uninitialised, and valid as long as `storage`.
template <typename T>
T* AllocateElements(int64_t count, Buffer& storage) {
  storage = Buffer::Allocate(count * sizeof(T));
  return reinterpret_cast<T*>(storage.data());
}

}  // namespace moose
