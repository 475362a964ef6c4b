// One step of Strassen's algorithm in Winograd's form: seven products of quarters in place of
// eight. The order of steps needs only two spare quarters (Douglas, Heroux, Slishman and Smith,
// 1994).
#pragma once

#include <cstdint>

#include "kernels/batch.h"
#include "kernels/matrix.h"

namespace moose {

// Writes a + b or a - b, dense and row-major. The rows of both are dense, and either may be `out`.
template <typename T>
struct AddMatrices {
  template <Cpu kCpu>
  static void Run(MatrixView<T> a, bool subtract, MatrixView<T> b, T* out) {
    using B = RegisterBatches<T, kCpu>;
    for (int64_t row = 0; row < a.rows; ++row) {
      B::Cover(a.columns, [&](int64_t j, int64_t left) {
        const auto p = B::Load(a.data + row * a.row_stride + j, left);
        const auto q = B::Load(b.data + row * b.row_stride + j, left);
        B::Store(out + row * a.columns + j, subtract ? p - q : p + q, left);
      });
    }
  }
};

// All the sums among the quarters of the result in one pass, or their inverse.
template <typename T>
struct MixQuarters {
  template <Cpu kCpu>
  static void Run(Destination<T> z, int64_t rows, int64_t columns, bool inverse) {
    using B = RegisterBatches<T, kCpu>;
    for (int64_t row = 0; row < rows; ++row) {
      B::Cover(columns, [&](int64_t j, int64_t left) {
        T *const upper = z.At(row, j).data, *const lower = z.At(rows + row, j).data;
        const auto z11 = B::Load(upper, left), z12 = B::Load(upper + columns, left);
        const auto z21 = B::Load(lower, left), z22 = B::Load(lower + columns, left);
        const auto new21 = inverse ? z22 - z12 : z11 + z12 + z21;
        const auto new22 = inverse ? z22 - z21 : new21 + z22;
        B::Store(upper + columns, inverse ? z12 - z11 - new22 : z11 + z12 + z22, left);
        B::Store(lower, new21, left);
        B::Store(lower + columns, new22, left);
      });
    }
  }
};

// The quarters of an operand, and room for one sum of them, which lies the way that they do.
template <typename T>
class Quarters {
 public:
  Quarters(const MatrixView<T>& x, Cpu cpu) : x_(x), add_(PerCpu<AddMatrices<T>>::Choose(cpu).run) {
    sum_ = AllocateElements<T>(x.rows / 2 * (x.columns / 2), storage_);
  }

  MatrixView<T> operator()(int i, int j) const {
    const int64_t rows = x_.rows / 2, columns = x_.columns / 2;
    return Block(x_, (i - 1) * rows, (j - 1) * columns, rows, columns);
  }

  // Each result replaces the one before.
  MatrixView<T> Add(const MatrixView<T>& a, const MatrixView<T>& b) { return Sum(a, false, b); }
  MatrixView<T> Subtract(const MatrixView<T>& a, const MatrixView<T>& b) { return Sum(a, true, b); }

 private:
  MatrixView<T> Sum(const MatrixView<T>& a, bool subtract, const MatrixView<T>& b) {
    if (x_.column_stride == 1) {
      add_(a, subtract, b, sum_);
      return {sum_, a.rows, a.columns, a.columns, 1};
    }
    add_(Transposed(a), subtract, Transposed(b), sum_);
    return {sum_, a.rows, a.columns, 1, a.rows};
  }

  MatrixView<T> x_;
  decltype(&AddMatrices<T>::template Run<Cpu::kPortable>) add_;
  Buffer storage_;
  T* sum_;
};

// Every extent is at least 2, and one stride of each operand is 1. `multiply` does smaller
// products.
template <typename T>
void StrassenStep(const MatrixView<T>& x, const MatrixView<T>& y, const Destination<T>& z, Cpu cpu,
                  void (*multiply)(const MatrixView<T>&, const MatrixView<T>&,
                                   const Destination<T>&)) {
  const int64_t m = x.rows / 2, k = x.columns / 2, n = y.columns / 2;
  const auto mix = PerCpu<MixQuarters<T>>::Choose(cpu).run;
  Quarters<T> a(x, cpu), b(y, cpu);

  // What `z` holds must come through the mixing unchanged.
  if (z.accumulate) mix(z, m, n, /*inverse=*/true);
  multiply(a.Subtract(a(1, 1), a(2, 1)), b.Subtract(b(2, 2), b(1, 2)), z.At(m, 0));
  const auto s1 = a.Add(a(2, 1), a(2, 2)), t1 = b.Subtract(b(1, 2), b(1, 1));
  multiply(s1, t1, z.At(m, n));
  const auto s2 = a.Subtract(s1, a(1, 1)), t2 = b.Subtract(b(2, 2), t1);
  multiply(s2, t2, z.At(0, n));
  multiply(a(1, 1), b(1, 1), z);
  mix(z, m, n, /*inverse=*/false);
  multiply(a.Subtract(a(1, 2), s2), b(2, 2), z.At(0, n).Accumulating());
  multiply(a(2, 2), b.Subtract(b(2, 1), t2), z.At(m, 0).Accumulating());
  multiply(a(1, 2), b(2, 1), z.Accumulating());

  // What odd extents leave over.
  if (x.columns % 2 != 0) {
    multiply(Block(x, 0, 2 * k, 2 * m, 1), Block(y, 2 * k, 0, 1, 2 * n), z.Accumulating());
  }
  if (y.columns % 2 != 0) {
    multiply(Block(x, 0, 0, 2 * m, x.columns), Block(y, 0, 2 * n, y.rows, 1), z.At(0, 2 * n));
  }
  if (x.rows % 2 != 0) multiply(Block(x, 2 * m, 0, 1, x.columns), y, z.At(2 * m, 0));
}

}  // namespace moose
