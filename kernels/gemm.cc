#include "kernels/gemm.h"

#include <algorithm>

namespace moose {
namespace {

template <typename T>
void Multiply(MatrixView<T> x, MatrixView<T> y, T* z) {
  std::fill_n(z, x.rows * y.columns, 0);
  for (int64_t i = 0; i < x.rows; ++i) {
    for (int64_t k = 0; k < x.columns; ++k) {
      const T factor = x.data[i * x.row_stride + k * x.column_stride];
      for (int64_t j = 0; j < y.columns; ++j) {
        z[i * y.columns + j] += factor * y.data[k * y.row_stride + j * y.column_stride];
      }
    }
  }
}

}  // namespace

Variant<Gemm<uint64_t>> ChooseGemm64(Cpu) { return {Cpu::kPortable, Multiply<uint64_t>}; }
Variant<Gemm<uint128>> ChooseGemm128(Cpu) { return {Cpu::kPortable, Multiply<uint128>}; }

}  // namespace moose
