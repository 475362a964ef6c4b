// Picks the algorithm for a shape, and shares large products among threads.
#include "kernels/gemm.h"

#include <algorithm>
#include <memory>

#include "ir/buffer.h"
#include "ir/interruption.h"
#include "kernels/gemm_blocked.h"
#include "kernels/gemm_strassen.h"
#include "kernels/gemm_thin.h"
#include "kernels/parallel.h"

namespace moose {
namespace {

template <typename T>
void CopyDense(const MatrixView<T>& x, T* out) {
  for (int64_t i = 0; i < x.rows; ++i) {
    for (int64_t j = 0; j < x.columns; ++j) {
      *out++ = x.data[i * x.row_stride + j * x.column_stride];
    }
  }
}

// `x` with its rows dense, or else its columns if those will do. Copies only where it must.
template <typename T>
MatrixView<T> WithUnitStride(MatrixView<T> x, bool columns_will_do, Buffer& storage) {
  if (x.column_stride == 1 || (columns_will_do && x.row_stride == 1)) return x;
  if (x.columns > 1) {
    T* const copy = AllocateElements<T>(x.rows * x.columns, storage);
    CopyDense(x, copy);
    x.data = copy;
    x.row_stride = x.columns;
  }
  x.column_stride = 1;
  return x;
}

std::byte* Scratch() {
  struct alignas(64) Storage {
    std::byte bytes[kGemmScratchBytes];
  };
  thread_local const auto storage = std::make_unique_for_overwrite<Storage>();
  return storage->bytes;
}

template <typename T, Cpu kCpu>
class Product {
 public:
  static void Run(MatrixView<T> x, MatrixView<T> y, T* z) {
    if (x.rows == 0 || y.columns == 0 || x.columns == 0) {
      std::fill_n(z, x.rows * y.columns, 0);
    } else if (y.columns == 1) {
      RunUpright(Transposed(y), Transposed(x), z);
    } else if (x.columns == 1) {
      Buffer storage;
      PerCpu<OuterProduct<T>>::Choose(kCpu).run(x, WithUnitStride(y, false, storage), z);
    } else if (PaysToTranspose(x.rows, x.columns, y.columns)) {
      Buffer storage;
      T* const transposed = AllocateElements<T>(x.rows * y.columns, storage);
      RunUpright(Transposed(y), Transposed(x), transposed);
      CopyDense<T>({transposed, x.rows, y.columns, 1, x.rows}, z);
    } else {
      RunUpright(x, y, z);
    }
  }

 private:
  using M = Multiplier<T, kCpu>;

  // Up to this many rows, packing the other operand costs more than it saves.
  static constexpr int64_t kThinRows = 2;
  // Multiply-adds that take a millisecond or so: less is not worth waking a thread for.
  static constexpr int64_t kTaskWork = (int64_t{32} << 20) / (kWordsIn<T> * 2 - 1) * M::kLanes / 8;

  // In multiply-adds for each step of the inner extent, counting those on padding.
  static int64_t Cost(int64_t rows, int64_t columns) {
    constexpr int64_t kColumns = M::kVectors * M::kLanes;
    if (rows <= kThinRows) return 2 * rows * columns;
    return DivideUp(rows, M::kRows) * M::kRows * DivideUp(columns, kColumns) * kColumns;
  }

  static bool PaysToTranspose(int64_t rows, int64_t depth, int64_t columns) {
    constexpr int64_t kCopyCost = 16;
    return Cost(rows, columns) - Cost(columns, rows) > kCopyCost * rows * columns / depth;
  }

  // Calls `run(first, size)` on pieces of an extent, where each step along it is so much `work`.
  template <typename Piece>
  static void Share(int64_t extent, int64_t work, const Piece& run) {
    const int64_t most = work * extent / kTaskWork;
    if (most < 2) return run(0, extent);
    const int64_t size = DivideUp(extent, 16 * std::min<int64_t>(most, AvailableCpus())) * 16;
    ParallelFor(DivideUp(extent, size), [&](int64_t piece) { run(piece * size, size); });
  }

  static void RunUpright(MatrixView<T> x, MatrixView<T> y, T* z) {
    Buffer x_storage, y_storage;
    const bool thin = x.rows <= kThinRows;
    x = WithUnitStride(x, !thin, x_storage);
    y = WithUnitStride(y, true, y_storage);
    if (thin) return RunThin(x, y, z);
    RunMatrices(x, y, {z, y.columns});
  }

  static void RunMatrices(const MatrixView<T>& x, const MatrixView<T>& y, const Destination<T>& z) {
    // The additions of a step here run on one thread, so it takes large matrices to gain.
    if (std::min({x.rows, x.columns, y.columns}) >=
        M::kStrassenFrom * std::max(AvailableCpus(), 2 * kMostCopiesOfQuarters)) {
      StrassenStep(x, y, z, kCpu, RunMatrices);
    } else if (x.rows >= y.columns) {
      Share(x.rows, y.rows * y.columns, [&](int64_t row, int64_t rows) {
        ForPiece(rows, y.columns)(Block(x, row, 0, rows, x.columns), y, z.At(row, 0));
      });
    } else {
      Share(y.columns, x.rows * x.columns, [&](int64_t column, int64_t columns) {
        ForPiece(columns, x.rows)(x, Block(y, 0, column, y.rows, columns), z.At(0, column));
      });
    }
  }

  // Each thread that takes steps of its own needs room for a quarter of the operand that all share.
  static auto ForPiece(int64_t own_extent, int64_t shared_extent) {
    return own_extent * kMostCopiesOfQuarters >= shared_extent ? RunInSteps : RunBlocked;
  }

  static void RunInSteps(const MatrixView<T>& x, const MatrixView<T>& y, const Destination<T>& z) {
    constexpr int64_t kFrom = M::kStrassenFrom;
    if (std::min({x.rows, x.columns, y.columns}) < kFrom / 2 ||
        x.rows * x.columns * y.columns < kFrom * kFrom * kFrom) {
      return RunBlocked(x, y, z);
    }
    StrassenStep(x, y, z, kCpu, RunInSteps);
  }

  static void RunThin(const MatrixView<T>& x, const MatrixView<T>& y, T* z) {
    constexpr int64_t kMemoryCost = 8;  // Reading an element takes far longer than multiplying it.
    const auto run = PerCpu<MatrixByVector<T>>::Choose(kCpu).run;
    Share(y.columns, kMemoryCost * x.rows * x.columns, [&](int64_t column, int64_t columns) {
      for (int64_t row = 0; row < x.rows; ++row) {
        run(Transposed(Block(y, 0, column, y.rows, columns)), x.data + row * x.row_stride,
            z + row * y.columns + column);
      }
    });
  }

  static void RunBlocked(const MatrixView<T>& x, const MatrixView<T>& y, const Destination<T>& z) {
    // In bands of about a second's work at most, between which an abort is noticed.
    const int64_t columns = std::max<int64_t>(512 * kTaskWork / (x.rows * x.columns) / 64, 4) * 64;
    for (int64_t column = 0; column < y.columns; column += columns) {
      Checkpoint();
      PerCpu<MatrixByMatrix<T>>::Choose(kCpu).run(x, Block(y, 0, column, y.rows, columns),
                                                  z.At(0, column), Scratch());
    }
  }
};

template <typename T>
Variant<Gemm<T>> ChooseGemm(Cpu cpu) {
  static constexpr Variant<Gemm<T>> kVariants[] = {
#if MOOSE_X86
      {Cpu::kAvx512, Product<T, Cpu::kAvx512>::Run},
      {Cpu::kAvx2, Product<T, Cpu::kAvx2>::Run},
#endif
      {Cpu::kPortable, Product<T, Cpu::kPortable>::Run}};
  return FirstSupported<Gemm<T>>(kVariants, cpu);
}

}  // namespace

Variant<Gemm<uint64_t>> ChooseGemm64(Cpu cpu) { return ChooseGemm<uint64_t>(cpu); }
Variant<Gemm<uint128>> ChooseGemm128(Cpu cpu) { return ChooseGemm<uint128>(cpu); }

}  // namespace moose
