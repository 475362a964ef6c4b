// A matrix by a matrix, on one thread, in blocks that are packed to suit the caches (Goto and van
// de Geijn, 2008). Winograd's inner product (1968) halves the multiplications:
//
//   x0·y0 + x1·y1 = (x0 + y1)·(x1 + y0) - x0·x1 - y0·y1
//
// where the last two terms are summed once for each row or column, while packing. The additions
// that this costs run on ports which the multiplier leaves idle.
#pragma once

#include <algorithm>
#include <cstdint>

#include "kernels/gemm.h"
#include "kernels/multiplier.h"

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

inline constexpr size_t kGemmScratchBytes = size_t{640} << 10;

template <typename M>
class BlockedProduct {
 public:
  using T = typename M::Element;

  static void Run(const MatrixView<T>& x, const MatrixView<T>& y, T* z, int64_t z_stride,
                  std::byte* scratch) {
    const int64_t depth_step = EvenStep(x.columns, kDepth, 2 * kLanes);
    const int64_t panel_size = DivideUp(depth_step, 2 * kLanes) * 2 * kLanes + 1;
    const int64_t column_step = EvenStep(
        y.columns,
        (kGemmScratchBytes / sizeof(Limbs) / panel_size - kStripPanels) / kVectors * kTileColumns,
        kTileColumns);
    Limbs* const x_panels = reinterpret_cast<Limbs*>(scratch);
    Limbs* const y_panels = x_panels + kStripPanels * panel_size;

    for (int64_t column = 0; column < y.columns; column += column_step) {
      for (int64_t k = 0; k < x.columns; k += depth_step) {
        const MatrixView<T> block = Transposed(Block(y, k, column, depth_step, column_step));
        Pack(block, DivideUp(block.rows, kTileColumns) * kVectors, y_panels, panel_size);
        for (int64_t row = 0; row < x.rows; row += kStripRows) {
          const MatrixView<T> strip = Block(x, row, k, kStripRows, depth_step);
          Pack(strip, kStripPanels, x_panels, panel_size);
          for (int64_t j = 0; j < block.rows; j += kTileColumns) {
            for (int i = 0; i < strip.rows; i += kRows) {
              MultiplyTile(x_panels, i, y_panels + j / kLanes * panel_size, panel_size,
                           strip.columns,
                           {z + (row + i) * z_stride + column + j, z_stride, strip.rows - i,
                            block.rows - j, k > 0});
            }
          }
        }
      }
    }
  }

 private:
  using Batch = typename M::Batch;
  using Limbs = typename M::Limbs;
  using Sums = typename M::Sums;

  static constexpr int kLanes = M::kLanes, kRows = M::kRows, kVectors = M::kVectors;
  static constexpr int kLimbs = std::tuple_size_v<Limbs>;
  static constexpr int kStripRows = std::max(kRows, kLanes), kStripPanels = kStripRows / kLanes;
  static constexpr int kTileColumns = kVectors * kLanes;
  // A strip of x stays in the first-level cache while the panels of y stream past it.
  static constexpr int64_t kDepth =
      std::min<int64_t>(2 * kMaxProducts, (24 << 10) / (kStripPanels * sizeof(Limbs)) / 16 * 16);

  struct Tile {
    T* data;
    int64_t stride, rows, columns;
    bool accumulate;
  };

  // The least multiple of `unit` that covers `size` in as few steps as `limit` allows.
  static int64_t EvenStep(int64_t size, int64_t limit, int64_t unit) {
    return DivideUp(DivideUp(size, DivideUp(size, limit)), unit) * unit;
  }

  // A panel holds the limbs of kLanes rows of `x`, column by column and padded with zeros, and in
  // its last place Winograd's term for those rows.
  static void Pack(const MatrixView<T>& x, int64_t count, Limbs* panels, int64_t panel_size) {
    for (int64_t row = 0; row < count * kLanes; row += kLanes, panels += panel_size) {
      const T* const rows = x.data + row * x.row_stride;
      const int64_t left = x.rows - row;
      if (x.row_stride == 1 || kLanes == 1) {
        for (int64_t k = 0; k < x.columns; ++k) {
          panels[k] = M::Split(M::Load(rows + k * x.column_stride, left));
        }
      } else {
        for (int64_t k = 0; k < x.columns; k += kLanes) {
          Batch square[kLanes];
          Unroll<kLanes>([&](int i) {
            square[i] = i < left ? M::Load(rows + i * x.row_stride + k, x.columns - k) : Batch{};
          });
          M::Transpose(square);
          Unroll<kLanes>([&](int i) { panels[k + i] = M::Split(square[i]); });
        }
      }
      panels[x.columns] = {};
      Sums term{};
      for (int64_t k = 0; k < x.columns; k += 2) M::MultiplyAdd(term, panels[k], panels[k + 1]);
      M::Store(reinterpret_cast<T*>(panels + panel_size - 1), M::Combine(term));
    }
  }

  // `y` plus one lane of `x`.
  static Limbs AddLane(const Limbs& x, int lane, const Limbs& y) {
    const auto* const limbs = reinterpret_cast<const typename M::Limb*>(&x) + lane;
    Limbs sum;
    Unroll<kLimbs>([&](int i) { sum[i] = y[i] + limbs[i * kLanes]; });
    return sum;
  }

  static void MultiplyTile(const Limbs* x, int first_row, const Limbs* y, int64_t panel_size,
                           int64_t depth, const Tile& z) {
    Sums sums[kRows][kVectors] = {};
    for (int64_t k = 0; k < depth; k += 2) {
      Unroll<kRows>([&](int r) {
        const Limbs* const pair = x + r / kLanes * panel_size + k;
        const int lane = first_row + r % kLanes;
        Unroll<kVectors>([&](int v) {
          M::MultiplyAdd(sums[r][v], AddLane(pair[0], lane, y[v * panel_size + k + 1]),
                         AddLane(pair[1], lane, y[v * panel_size + k]));
        });
      });
    }
    const auto terms = [panel_size](const Limbs* panels, int panel) {
      return reinterpret_cast<const T*>(panels + (panel + 1) * panel_size - 1);
    };
    Unroll<kRows>([&](int r) {
      if (r >= z.rows) return;
      const Batch row_term = M::Repeat(terms(x, r / kLanes)[first_row + r % kLanes]);
      Unroll<kVectors>([&](int v) {
        T* const out = z.data + r * z.stride + v * kLanes;
        const int64_t left = z.columns - v * kLanes;
        Batch result = M::Combine(sums[r][v]) - row_term - M::Load(terms(y, v));
        if (z.accumulate) result = result + M::Load(out, left);
        M::Store(out, result, left);
      });
    });
  }
};

template <typename T>
struct MatrixByMatrix {
  // No extent is 0, and one stride of each operand is 1. `scratch` is aligned to a cache line.
  template <Cpu kCpu>
  static void Run(MatrixView<T> x, MatrixView<T> y, T* z, int64_t z_stride, std::byte* scratch) {
    BlockedProduct<Multiplier<T, kCpu>>::Run(x, y, z, z_stride, scratch);
  }
};

}  // namespace moose
