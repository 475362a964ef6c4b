// Matrix products and inverses.
#include <Eigen/Core>
#include <Eigen/LU>

#include "ir/interruption.h"
#include "kernels/families.h"
#include "kernels/gemm.h"

namespace moose {
namespace {

template <typename T>
using Matrix = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

// Factoring cannot be interrupted, and takes about a minute at this size.
constexpr int64_t kMostRowsInverted = 8192;

// Calls `run(first, size)` on pieces of an extent, where each step along it is so much `work`, and
// notices an abort between them.
template <typename Band>
void InBands(int64_t extent, int64_t work, Band run) {
  const int64_t band = std::max<int64_t>((int64_t{1} << 30) / (work + 1), 64);
  for (int64_t first = 0; first < extent; first += band) {
    Checkpoint();
    run(first, std::min(band, extent - first));
  }
}

// A vector is a row on the left and a column on the right. A third axis stacks matrices.
struct ProductSize {
  explicit ProductSize(const KernelCall& call) {
    const Dims &x = call.operand(0).dims, &y = call.operand(1).dims;
    stack = x.size() == 3 ? x[0] : 1;
    rows = x.size() > 1 ? x[x.size() - 2] : 1;
    terms = x.back();
    columns = y.size() > 1 ? y.back() : 1;
  }

  template <typename T, typename Function>
  void ForEachProduct(const KernelArguments& a, Function multiply) const {
    for (int64_t i = 0; i < stack; ++i) {
      Checkpoint();
      multiply(a.in<T>(0) + i * rows * terms, a.in<T>(1) + i * terms * columns,
               a.out<T>() + i * rows * columns);
    }
  }

  int64_t stack, rows, terms, columns;
};

// On AMD's family 17h, scalar code multiplies half again as fast as AVX2 does.
Cpu ForWideProducts(Cpu cpu) {
#if MOOSE_X86
  if (__builtin_cpu_is("amdfam17h")) return Cpu::kPortable;
#endif
  return cpu;
}

template <typename T>
Kernel RingProduct(ProductSize size, Variant<Gemm<T>> gemm) {
  return Infallible(Kernel::Kind::kWhole, "gemm", gemm.needs, [=](const KernelArguments& a) {
    size.ForEachProduct<T>(a, [&](const T* x, const T* y, T* z) {
      gemm.run({x, size.rows, size.terms, size.terms, 1},
               {y, size.terms, size.columns, size.columns, 1}, z);
    });
  });
}

template <typename T>
Kernel FloatProduct(ProductSize size) {
  return Infallible(Kernel::Kind::kWhole, "Eigen", Cpu::kPortable, [=](const KernelArguments& a) {
    size.ForEachProduct<T>(a, [&](const T* x, const T* y, T* z) {
      InBands(size.rows, size.terms * size.columns, [&](int64_t row, int64_t rows) {
        Matrix<T>::Map(z + row * size.columns, rows, size.columns).noalias() =
            Matrix<T>::Map(x + row * size.terms, rows, size.terms) *
            Matrix<T>::Map(y, size.terms, size.columns);
      });
    });
  });
}

// Scaling rows and columns first keeps a matrix of badly matched units from looking singular.
Status Invert(Matrix<double>& x, double epsilon) {
  if (x.size() == 0) return OkStatus();
  const Eigen::VectorXd rows = x.cwiseAbs().rowwise().maxCoeff().cwiseInverse();
  x = rows.asDiagonal() * x;
  const Eigen::VectorXd columns = x.cwiseAbs().colwise().maxCoeff().cwiseInverse();
  x = x * columns.asDiagonal();
  const double norm = x.cwiseAbs().rowwise().sum().maxCoeff();
  const Eigen::PartialPivLU<Matrix<double>> factors(x);
  x.setIdentity();
  InBands(x.cols(), x.size(), [&](int64_t first, int64_t size) {
    x.middleCols(first, size) = factors.solve(Matrix<double>(x.middleCols(first, size))).eval();
  });
  if (!x.allFinite() || norm * x.cwiseAbs().rowwise().sum().maxCoeff() * epsilon >= 1) {
    return InvalidArgument("the matrix is singular to working precision, or not finite");
  }
  x = columns.asDiagonal() * x * rows.asDiagonal();
  return OkStatus();
}

template <typename T>
Kernel Inverse(int64_t size) {
  return {Kernel::Kind::kWhole, "Eigen", Cpu::kPortable, [=](const KernelArguments& a) {
            if (size > kMostRowsInverted) {
              return InvalidArgument("a matrix of {} rows is past the limit of {} for an inverse",
                                     size, kMostRowsInverted);
            }
            Matrix<double> x = Matrix<T>::Map(a.in<T>(0), size, size).template cast<double>();
            RETURN_IF_ERROR(Invert(x, std::numeric_limits<T>::epsilon()));
            Matrix<T>::Map(a.out<T>(), size, size) = x.cast<T>();
            return OkStatus();
          }};
}

}  // namespace

Resolution ResolveLinearAlgebra(const KernelCall& call) {
  const DType dtype = call.result().dtype;
  if (call.op() == Op::kInverse) {
    return VisitFloat(dtype, [&]<typename T>(T) { return Inverse<T>(call.result().dims[0]); });
  }
  if ((call.op() != Op::kDot && call.op() != Op::kMatMul) || kFixed.Has(dtype)) return std::nullopt;
  const ProductSize size(call);
  if (dtype == DType::kRing64) return RingProduct<uint64_t>(size, ChooseGemm64(call.cpu()));
  if (dtype == DType::kRing128)
    return RingProduct<uint128>(size, ChooseGemm128(ForWideProducts(call.cpu())));
  return VisitFloat(dtype, [&]<typename T>(T) { return FloatProduct<T>(size); });
}

}  // namespace moose
