// A matrix by a vector. Each element of the matrix is used once, so it is read where it lies.
#pragma once

#include <algorithm>
#include <cstdint>

#include "kernels/gemm.h"
#include "kernels/multiplier.h"

namespace moose {

template <typename T>
struct MatrixByVector {
  // One of the strides of `x` is 1, and `y` and `z` are dense.
  template <Cpu kCpu>
  static void Run(MatrixView<T> x, const T* y, T* z) {
    using M = Multiplier<T, kCpu>;
    constexpr int kGroup = std::min(4, M::kRows * M::kVectors);
    std::fill_n(z, x.rows, 0);
    if (x.column_stride == 1) {
      int64_t row = 0;
      for (; row + kGroup <= x.rows; row += kGroup) AddRowProducts<M, kGroup>(x, row, y, z);
      for (; row < x.rows; ++row) AddRowProducts<M, 1>(x, row, y, z);
      return;
    }
    // Few columns at a time, so that the CPU can follow them all and fetch ahead.
    constexpr int64_t kColumns = 16;
    for (int64_t first = 0; first < x.columns; first += kColumns) {
      const int64_t end = std::min(x.columns, first + kColumns);
      int64_t row = 0;
      for (; row + kGroup * M::kLanes <= x.rows; row += kGroup * M::kLanes) {
        AddScaledColumns<M, kGroup>(x.data + row, x.column_stride, M::kLanes, y, first, end,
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
    for (int64_t first = 0; first < x.columns; first += kMaxProducts * M::kLanes) {
      const int64_t end = std::min(x.columns, first + kMaxProducts * M::kLanes);
      typename M::Sums sums[kRows] = {};
      const auto add = [&](int64_t k, int64_t left) {
        const auto factor = M::Split(M::Load(y + k, left));
        Unroll<kRows>([&](int r) {
          M::MultiplyAdd(sums[r], M::Split(M::Load(x.data + (row + r) * x.row_stride + k, left)),
                         factor);
        });
      };
      int64_t k = first;
      for (; k + M::kLanes <= end; k += M::kLanes) add(k, M::kLanes);
      if (k < end) add(k, end - k);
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
