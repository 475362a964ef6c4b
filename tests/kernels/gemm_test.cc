#include "kernels/gemm.h"

#include <optional>

#include "kernels/gemm_strassen.h"
#include "tests/kernels/variants.h"

namespace moose {
namespace {

enum class Layout { kRowMajor, kColumnMajor, kPaddedRows, kScattered, kRepeatedRow };

struct Shape {
  int64_t rows, depth, columns;
};

template <typename T>
T NaiveElement(const MatrixView<T>& x, const MatrixView<T>& y, int64_t i, int64_t j) {
  T sum = 0;
  for (int64_t k = 0; k < x.columns; ++k) {
    sum += x.data[i * x.row_stride + k * x.column_stride] *
           y.data[k * y.row_stride + j * y.column_stride];
  }
  return sum;
}

// Strassen's steps all the way down, which real products take only at sizes too large for a test.
template <typename T>
void Recurse(const MatrixView<T>& x, const MatrixView<T>& y, const Destination<T>& z) {
  if (std::min({x.rows, x.columns, y.columns}) >= 2) {
    return StrassenStep(x, y, z, VariantTest::GetParam(), Recurse<T>);
  }
  for (int64_t i = 0; i < x.rows; ++i) {
    for (int64_t j = 0; j < y.columns; ++j) {
      T& element = *z.At(i, j).data;
      element = (z.accumulate ? element : 0) + NaiveElement(x, y, i, j);
    }
  }
}

template <typename T>
void StrassenOnly(MatrixView<T> x, MatrixView<T> y, T* z) {
  Recurse(x, y, {z, y.columns});
}

class GemmTest : public VariantTest {
 protected:
  // With a `fill`, every element is that value.
  void Check(Shape shape, Layout x_layout, Layout y_layout, std::optional<uint128> fill = {}) {
    SCOPED_TRACE(fmt::format("{}x{}x{}, layouts {} and {}", shape.rows, shape.depth, shape.columns,
                             static_cast<int>(x_layout), static_cast<int>(y_layout)));
    CheckRing(ChooseGemm64(GetParam()).run, shape, x_layout, y_layout, fill);
    CheckRing(ChooseGemm128(GetParam()).run, shape, x_layout, y_layout, fill);
  }

  template <typename T>
  static MatrixView<T> View(int64_t rows, int64_t columns, Layout layout) {
    switch (layout) {
      case Layout::kRowMajor: return {nullptr, rows, columns, columns, 1};
      case Layout::kColumnMajor: return {nullptr, rows, columns, 1, rows};
      case Layout::kPaddedRows: return {nullptr, rows, columns, columns + 3, 1};
      case Layout::kScattered: return {nullptr, rows, columns, 2 * columns + 1, 2};
      default: return {nullptr, rows, columns, 0, 1};
    }
  }

  template <typename T>
  std::vector<T> Elements(const MatrixView<T>& x, std::optional<uint128> fill) {
    if (x.rows == 0 || x.columns == 0) return {};
    const size_t count = (x.rows - 1) * x.row_stride + (x.columns - 1) * x.column_stride + 1;
    return fill ? std::vector<T>(count, static_cast<T>(*fill)) : Random<T>(count);
  }

  template <typename T>
  void CheckRing(Gemm<T>* gemm, Shape shape, Layout x_layout, Layout y_layout,
                 std::optional<uint128> fill = {}) {
    auto x = View<T>(shape.rows, shape.depth, x_layout);
    auto y = View<T>(shape.depth, shape.columns, y_layout);
    const Fenced x_elements(Elements(x, fill)), y_elements(Elements(y, fill));
    x.data = x_elements.data();
    y.data = y_elements.data();
    const Fenced z(Random<T>(shape.rows * shape.columns));
    gemm(x, y, z.data());

    // Of a large product, only the last row and column and a sample are checked.
    const int64_t sparseness = 1 + shape.rows * shape.depth * shape.columns / 10'000'000;
    for (int64_t i = 0; i < shape.rows; ++i) {
      for (int64_t j = 0; j < shape.columns; ++j) {
        if (i + 1 < shape.rows && j + 1 < shape.columns && random_() % sparseness != 0) continue;
        ASSERT_TRUE(z.data()[i * shape.columns + j] == NaiveElement(x, y, i, j))
            << 8 * sizeof(T) << " bits, row " << i << ", column " << j;
      }
    }
  }
};

MOOSE_TEST_EACH_CPU(GemmTest);

TEST_P(GemmTest, SmallShapesInEveryLayout) {
  constexpr int64_t kExtents[] = {0, 1, 2, 3, 7, 8, 9, 16, 17, 35};
  for (const int64_t rows : kExtents) {
    for (const int64_t depth : kExtents) {
      for (const int64_t columns : kExtents) {
        if (HasFailure()) return;
        Check({rows, depth, columns}, Layout::kRowMajor, Layout::kRowMajor);
        Check({rows, depth, columns}, Layout(random_() % 5), Layout(random_() % 5));
      }
    }
  }
}

TEST_P(GemmTest, ThinShapesAndShapesOfSeveralBlocks) {
  for (const Shape shape : {Shape{1, 4097, 1}, Shape{513, 100, 1}, Shape{1, 65, 511},
                            Shape{100, 2049, 2}, Shape{63, 1, 1024}, Shape{128, 128, 10},
                            Shape{5, 1025, 700}, Shape{97, 61, 1013}, Shape{20, 3, 30'000}}) {
    for (const Layout x_layout : {Layout::kRowMajor, Layout::kColumnMajor}) {
      for (const Layout y_layout : {Layout::kRowMajor, Layout::kColumnMajor}) {
        Check(shape, x_layout, y_layout);
      }
    }
  }
}

TEST_P(GemmTest, StrassenStepsOnOddShapes) {
  for (const Shape shape : {Shape{2, 2, 2}, Shape{3, 3, 3}, Shape{16, 16, 16}, Shape{23, 37, 45}}) {
    for (const Layout x_layout : {Layout::kPaddedRows, Layout::kColumnMajor}) {
      for (const Layout y_layout : {Layout::kPaddedRows, Layout::kColumnMajor}) {
        CheckRing(StrassenOnly<uint64_t>, shape, x_layout, y_layout);
        CheckRing(StrassenOnly<uint128>, shape, x_layout, y_layout);
      }
    }
  }
}

TEST_P(GemmTest, ShapesThatAreSharedAmongThreads) {
  Check({901, 903, 899}, Layout::kRowMajor, Layout::kColumnMajor);
  Check({70, 1001, 1003}, Layout::kColumnMajor, Layout::kPaddedRows);
  Check({3001, 3000, 1}, Layout::kRepeatedRow, Layout::kRowMajor);
}

TEST_P(GemmTest, LongSumsOfExtremesLoseNoCarry) {
  constexpr uint128 kOne = 1;
  for (const uint128 fill : {~uint128{0}, kOne << 127, (kOne << 64) - 1, (kOne << 51) - 1,
                             ~uint128{0} / 3, kOne << 102 | kOne << 51}) {
    for (const Shape shape : {Shape{1, 50'000, 1}, Shape{1, 5000, 33}, Shape{9, 5000, 9}}) {
      Check(shape, Layout::kRowMajor, Layout::kRowMajor, fill);
    }
  }
}

}  // namespace
}  // namespace moose
