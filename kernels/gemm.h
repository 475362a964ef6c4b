// Matrix products over the 64-bit and 128-bit rings.
#pragma once

#include <cstdint>

#include "ir/dtype.h"
#include "kernels/cpu.h"

namespace moose {

// Bounds the memory that threads take for Strassen's algorithm, in sets of spare quarters.
inline constexpr int kMostCopiesOfQuarters = 4;

// Element (i, j) is data[i * row_stride + j * column_stride], so a transpose needs no copy.
template <typename T>
struct MatrixView {
  const T* data;
  int64_t rows, columns, row_stride, column_stride;
};

// Writes x·y to `z`, dense and row-major. Any extent may be 0. Large products use ParallelFor.
template <typename T>
using Gemm = void(MatrixView<T> x, MatrixView<T> y, T* z);

Variant<Gemm<uint64_t>> ChooseGemm64(Cpu cpu);
Variant<Gemm<uint128>> ChooseGemm128(Cpu cpu);

}  // namespace moose
