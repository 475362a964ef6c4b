// Matrix products and inverses.
#include <Eigen/Core>
#include <Eigen/LU>

#include "kernels/families.h"
#include "kernels/gemm.h"

namespace moose {
namespace {

template <typename T>
using Matrix = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

// A vector is a row on the left and a column on the right.
struct ProductSize {
  explicit ProductSize(const KernelCall& call)
      : rows(call.operand(0).dims.size() == 2 ? call.operand(0).dims[0] : 1),
        terms(call.operand(1).dims[0]),
        columns(call.operand(1).dims.size() == 2 ? call.operand(1).dims[1] : 1) {}
  int64_t rows, terms, columns;
};

template <typename T>
Kernel RingProduct(ProductSize size, Variant<Gemm<T>> gemm) {
  return Infallible(Kernel::Kind::kWhole, "gemm", gemm.needs, [=](const KernelArguments& a) {
    gemm.run({a.in<T>(0), size.rows, size.terms, size.terms, 1},
             {a.in<T>(1), size.terms, size.columns, size.columns, 1}, a.out<T>());
  });
}

template <typename T>
Kernel FloatProduct(ProductSize size) {
  return Infallible(Kernel::Kind::kWhole, "Eigen", Cpu::kPortable, [=](const KernelArguments& a) {
    Matrix<T>::Map(a.out<T>(), size.rows, size.columns).noalias() =
        Matrix<T>::Map(a.in<T>(0), size.rows, size.terms) *
        Matrix<T>::Map(a.in<T>(1), size.terms, size.columns);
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
  x = Eigen::PartialPivLU<Matrix<double>>(x).inverse().eval();
  if (!x.allFinite() || norm * x.cwiseAbs().rowwise().sum().maxCoeff() * epsilon >= 1) {
    return InvalidArgument("the matrix is singular to working precision, or not finite");
  }
  x = columns.asDiagonal() * x * rows.asDiagonal();
  return OkStatus();
}

template <typename T>
Kernel Inverse(int64_t size) {
  return {Kernel::Kind::kWhole, "Eigen", Cpu::kPortable, [=](const KernelArguments& a) {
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
  if (call.op() != Op::kDot || kFixed.Has(dtype)) return std::nullopt;
  const ProductSize size(call);
  if (dtype == DType::kRing64) return RingProduct<uint64_t>(size, ChooseGemm64(call.cpu()));
  if (dtype == DType::kRing128) return RingProduct<uint128>(size, ChooseGemm128(call.cpu()));
  return VisitFloat(dtype, [&]<typename T>(T) { return FloatProduct<T>(size); });
}

}  // namespace moose
