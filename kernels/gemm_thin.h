// Products with a vector. There is too little to reuse for packing to pay, so these read their
// operands where they lie.
#pragma once

#include <algorithm>
#include <cstdint>

#include "kernels/gemm.h"
#include "kernels/multiplier.h"

namespace moose {

// Without IFMA, splitting a 128-bit element for a single use costs more than vectors save.
template <typename T, Cpu kCpu>
using ThinMultiplier =
    Multiplier<T, kWordsIn<T> == 2 && kCpu == Cpu::kAvx2 ? Cpu::kPortable : kCpu>;

template <typename T>
struct OuterProduct {
  // `x` is a column, and `y` is a dense row.
  template <Cpu kCpu>
  static void Run(MatrixView<T> x, MatrixView<T> y, T* z) {
    using M = ThinMultiplier<T, kCpu>;
    for (int64_t row = 0; row < x.rows; ++row, z += y.columns) {
      const auto factor = M::Split(M::Repeat(x.data[row * x.row_stride]));
      M::Cover(y.columns, [&](int64_t j, int64_t left) {
        typename M::Sums sums{};
        M::MultiplyAdd(sums, M::Split(M::Load(y.data + j, left)), factor);
        M::Store(z + j, M::Combine(sums), left);
      });
    }
  }
};

template <typename T>
struct MatrixByVector {
  // One of the strides of `x` is 1, and `y` and `z` are dense.
  template <Cpu kCpu>
  static void Run(MatrixView<T> x, const T* y, T* z) {
    using M = ThinMultiplier<T, kCpu>;
    constexpr int kRows = 4 / kWordsIn<T>, kBatches = M::kLanes == 1 ? kRows : 4;
    std::fill_n(z, x.rows, 0);
    if (x.column_stride == 1) {
      int64_t row = 0;
      for (; row + kRows <= x.rows; row += kRows) AddRowProducts<M, kRows>(x, row, y, z);
      for (; row < x.rows; ++row) AddRowProducts<M, 1>(x, row, y, z);
      return;
    }
    // Few columns at a time, so that they do not evict each other from the cache.
    constexpr int64_t kColumns = M::kLanes == 1 ? 8 : 16;
    for (int64_t first = 0; first < x.columns; first += kColumns) {
      const int64_t end = std::min(x.columns, first + kColumns);
      int64_t row = 0;
      for (; row + kBatches * M::kLanes <= x.rows; row += kBatches * M::kLanes) {
        AddScaledColumns<M, kBatches>(x.data + row, x.column_stride, M::kLanes, y, first, end,
                                      z + row);
      }
      for (; row < x.rows; row += M::kLanes) {
        AddScaledColumns<M, 1>(x.data + row, x.column_stride, x.rows - row, y, first, end, z + row);
      }
    }
  }

 private:
  template <typename M, int kRows>
  static void AddRowProducts(const MatrixView<T>& x, int64_t row, const T* y, T* z) {
    constexpr int64_t kStep = kMaxProducts * M::kLanes;
    for (int64_t first = 0; first < x.columns; first += kStep) {
      const T* const rows = x.data + row * x.row_stride + first;
      typename M::Sums sums[kRows] = {};
      M::Cover(std::min(kStep, x.columns - first), [&](int64_t k, int64_t left) {
        const auto factor = M::Split(M::Load(y + first + k, left));
        Unroll<kRows>([&](int r) {
          M::MultiplyAdd(sums[r], M::Split(M::Load(rows + r * x.row_stride + k, left)), factor);
        });
      });
      Unroll<kRows>([&](int r) { z[row + r] += M::Total(M::Combine(sums[r])); });
    }
  }

  // Adds columns `first` to `end`, each times its element of `y`, to kBatches batches of `z`.
  template <typename M, int kBatches>
  static void AddScaledColumns(const T* x, int64_t stride, int64_t left, const T* y, int64_t first,
                               int64_t end, T* z) {
    typename M::Sums sums[kBatches] = {};
    for (int64_t k = first; k < end; ++k) {
      const auto factor = M::Split(M::Repeat(y[k]));
      Unroll<kBatches>([&](int b) {
        M::MultiplyAdd(sums[b], M::Split(M::Load(x + k * stride + b * M::kLanes, left)), factor);
      });
    }
    Unroll<kBatches>([&](int b) {
      T* const out = z + b * M::kLanes;
      M::Store(out, M::Load(out, left) + M::Combine(sums[b]), left);
    });
  }
};

}  // namespace moose
