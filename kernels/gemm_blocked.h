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

#include "kernels/matrix.h"
#include "kernels/multiplier.h"

namespace moose {

// Most of a second-level cache.
inline constexpr size_t kGemmScratchBytes = size_t{640} << 10;

template <typename M>
class BlockedProduct {
 public:
  using T = typename M::Element;

  static void Run(const MatrixView<T>& x, const MatrixView<T>& y, const Destination<T>& z,
                  std::byte* scratch) {
    const int64_t depth_step = EvenStep(x.columns, kDepth, 2 * kLanes);
    const int64_t panel_size = depth_step + 1;
    const int64_t panels_that_fit = kGemmScratchBytes / sizeof(Limbs) / panel_size - kStripPanels;
    const int64_t column_step =
        EvenStep(y.columns, panels_that_fit / kVectors * kTileColumns, kTileColumns);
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
              const Tile tile{(k > 0 ? z.Accumulating() : z).At(row + i, column + j),
                              strip.rows - i, block.rows - j};
              MultiplyTile(x_panels, i, y_panels + j / kLanes * panel_size, panel_size,
                           strip.columns, tile);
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

  // With the rows and columns that are left of the result.
  struct Tile : Destination<T> {
    int64_t rows, columns;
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
    if constexpr (kLanes > 1) {
      Unroll<kRows>([&](int r) {
        const T* const out = z.At(std::min<int64_t>(r, z.rows - 1), 0).data;
        for (int j = 0; j < kTileColumns; j += 64 / sizeof(T)) __builtin_prefetch(out + j);
      });
    }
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
        T* const out = z.At(r, v * kLanes).data;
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
  static void Run(MatrixView<T> x, MatrixView<T> y, Destination<T> z, std::byte* scratch) {
    BlockedProduct<Multiplier<T, kCpu>>::Run(x, y, z, scratch);
  }
};

}  // namespace moose
