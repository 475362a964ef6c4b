// Kernels that work along one axis.
#include <algorithm>
#include <cmath>
#include <vector>

#include "ir/shapes.h"
#include "kernels/families.h"

namespace moose {
namespace {

// Without an axis, the tensor counts as one long vector.
AroundAxis AxisOf(const KernelCall& call) {
  const TensorType& x = call.operand(0);
  const int64_t* axis = call.node().GetIf<int64_t>("axis");
  return axis ? AroundAxis(x.dims, *ResolveAxis(*axis, x.dims)) : AroundAxis({x.count()}, 0);
}

// Floats add up in extended precision, so that a long sum loses nothing that its type could show.
template <typename T>
using Total = std::conditional_t<std::is_same_v<T, float>, double,
                                 std::conditional_t<std::is_same_v<T, double>, long double, T>>;

template <typename T>
void Sum(const AroundAxis& axis, const T* x, T* out) {
  std::vector<Total<T>> totals(axis.inner);
  for (int64_t row = 0; row < axis.outer; ++row, out += axis.inner) {
    std::ranges::fill(totals, 0);
    if (axis.inner == 1) {
      Total<T> total = 0;
      for (int64_t j = 0; j < axis.extent; ++j) total += *x++;
      totals[0] = total;
    } else {
      for (int64_t j = 0; j < axis.extent; ++j) {
        for (Total<T>& total : totals) total += *x++;
      }
    }
    std::ranges::copy(totals, out);
  }
}

// Calls `visit(line, first)` for each line along the axis, whose elements are `inner` apart.
template <typename Visitor>
void ForEachLine(const AroundAxis& axis, Visitor visit) {
  for (int64_t row = 0; row < axis.outer; ++row) {
    for (int64_t i = 0; i < axis.inner; ++i) {
      visit(row * axis.inner + i, row * axis.extent * axis.inner + i);
    }
  }
}

template <typename T>
void CumSum(const AroundAxis& axis, const T* x, T* out) {
  std::vector<Total<T>> totals(axis.inner);
  for (int64_t row = 0; row < axis.outer; ++row) {
    std::ranges::fill(totals, 0);
    for (int64_t j = 0; j < axis.extent; ++j) {
      for (Total<T>& total : totals) *out++ = static_cast<T>(total += *x++);
    }
  }
}

// As in NumPy, NaN comes last.
template <typename T, bool kDescending>
void Argsort(const AroundAxis& axis, const T* x, int64_t* out) {
  std::vector<std::pair<T, int64_t>> line(axis.extent);
  ForEachLine(axis, [&](int64_t, int64_t first) {
    for (int64_t j = 0; j < axis.extent; ++j) line[j] = {x[first + j * axis.inner], j};
    std::ranges::stable_sort(
        line,
        [](T a, T b) { return (kDescending ? b < a : a < b) || (a == a && b != b); },  // NOLINT
        &std::pair<T, int64_t>::first);
    for (int64_t j = 0; j < axis.extent; ++j) out[first + j * axis.inner] = line[j].second;
  });
}

template <typename T>
int64_t Largest(const AroundAxis& axis, const T* line) {
  int64_t best = 0;
  for (int64_t j = 1; j < axis.extent; ++j) {
    if (line[j * axis.inner] > line[best * axis.inner]) best = j;
  }
  return best;
}

template <typename T>
void Softmax(const AroundAxis& axis, const T* x, T* out) {
  if (axis.extent == 0) return;
  std::vector<double> terms(axis.extent);
  ForEachLine(axis, [&](int64_t, int64_t first) {
    const double largest = x[first + Largest(axis, x + first) * axis.inner];
    long double total = 0;
    for (int64_t j = 0; j < axis.extent; ++j) {
      total += terms[j] = std::exp(x[first + j * axis.inner] - largest);
    }
    for (int64_t j = 0; j < axis.extent; ++j) {
      out[first + j * axis.inner] = static_cast<T>(terms[j] / static_cast<double>(total));
    }
  });
}

template <typename T, typename Out>
Kernel AlongAxis(const KernelCall& call, void (*function)(const AroundAxis&, const T*, Out*)) {
  return Infallible(Kernel::Kind::kWhole, "loop", Cpu::kPortable,
                    [function, axis = AxisOf(call)](const KernelArguments& a) {
                      function(axis, a.in<T>(0), a.out<Out>());
                    });
}

template <typename T>
void Argmax(const AroundAxis& axis, const T* x, int64_t* out) {
  ForEachLine(axis, [&](int64_t line, int64_t first) { out[line] = Largest(axis, x + first); });
}

}  // namespace

Resolution ResolveReduction(const KernelCall& call) {
  const DType dtype = call.node().operands.empty() ? DType::kUnknown : call.operand(0).dtype;
  const auto sum = [&]<typename T>(T) { return AlongAxis(call, Sum<T>); };
  switch (call.op()) {
    case Op::kSum: return kFloats.Has(dtype) ? VisitFloat(dtype, sum) : VisitUnsigned(dtype, sum);
    case Op::kCumSum: {
      const auto running = [&]<typename T>(T) { return AlongAxis(call, CumSum<T>); };
      return kFloats.Has(dtype) ? VisitFloat(dtype, running) : VisitUnsigned(dtype, running);
    }
    case Op::kArgsort: {
      // Lowering widens the others, since each sort is a lot of code.
      const auto sort = [&]<typename T>(T) {
        return AlongAxis(call,
                         call.node().Flag("descending") ? Argsort<T, true> : Argsort<T, false>);
      };
      if (dtype == DType::kFloat64) return sort(double{});
      return dtype == DType::kRing128 ? Resolution(sort(int128{})) : std::nullopt;
    }
    case Op::kArgmax:
    case Op::kRingFixedpointArgmax:
      return VisitOrdered(dtype, [&]<typename T>(T) { return AlongAxis(call, Argmax<T>); });
    case Op::kSoftmax:
      if (!kFloats.Has(dtype)) return std::nullopt;
      return VisitFloat(dtype, [&]<typename T>(T) { return AlongAxis(call, Softmax<T>); });
    default: return std::nullopt;
  }
}

}  // namespace moose
