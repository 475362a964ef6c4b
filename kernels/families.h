// Each family of kernels resolves the calls that it has an algorithm for, and gives nullopt for
// the others.
#pragma once

#include <optional>

#include "kernels/call.h"

namespace moose {

using Resolution = std::optional<Kernel>;

Resolution ResolveArithmetic(const KernelCall& call);
Resolution ResolveRealFunction(const KernelCall& call);
Resolution ResolveConversion(const KernelCall& call);
Resolution ResolveArrangement(const KernelCall& call);
Resolution ResolveReduction(const KernelCall& call);
Resolution ResolveLinearAlgebra(const KernelCall& call);
Resolution ResolveRandomness(const KernelCall& call);
Resolution ResolveGuard(const KernelCall& call);
Resolution ResolveGcm(const KernelCall& call);
Resolution ResolveReordering(const KernelCall& call);
Resolution ResolveTables(const KernelCall& call);
// Can also refuse, since only compiling a circuit shows whether it is valid.
StatusOr<Resolution> ResolveBitSliced(const KernelCall& call);

// Only the party's own log says which element was at fault.
inline Status AtElement(const Status& error, int64_t element) {
  return WithPrivateDetail(error,
                           fmt::format("at element {}, counting row by row from 0", element));
}

// A kernel from a function that cannot fail.
template <typename Function>
Kernel Infallible(Kernel::Kind kind, std::string_view algorithm, Cpu cpu, Function function) {
  return {kind, algorithm, cpu, [function](const KernelArguments& arguments) {
            function(arguments);
            return OkStatus();
          }};
}

// As VisitElement, for kernels that only move elements and so need only their size.
template <typename Visitor>
decltype(auto) VisitUnsigned(DType dtype, Visitor&& visit) {
  switch (ElementSize(dtype)) {
    case 1: return visit(uint8_t{});
    case 2: return visit(uint16_t{});
    case 4: return visit(uint32_t{});
    case 8: return visit(uint64_t{});
    default: return visit(uint128{});
  }
}

// As VisitElement, for kernels that order elements: rings are signed.
template <typename Visitor>
decltype(auto) VisitOrdered(DType dtype, Visitor&& visit) {
  if (kRings.Has(dtype)) dtype = dtype == DType::kRing64 ? DType::kFixed64 : DType::kFixed128;
  return VisitElement(dtype, visit);
}

template <typename Visitor>
decltype(auto) VisitRing(DType dtype, Visitor&& visit) {
  return dtype == DType::kRing64 ? visit(uint64_t{}) : visit(uint128{});
}

// Bits and rings.
template <typename Visitor>
decltype(auto) VisitWord(DType dtype, Visitor&& visit) {
  return dtype == DType::kBit ? visit(uint8_t{}) : VisitRing(dtype, visit);
}

template <typename Visitor>
decltype(auto) VisitFloat(DType dtype, Visitor&& visit) {
  return dtype == DType::kFloat32 ? visit(float{}) : visit(double{});
}

template <typename T>
constexpr T LowMask(int width) {
  return width >= 8 * sizeof(T) ? static_cast<T>(~T{0}) : static_cast<T>((T{1} << width) - 1);
}

}  // namespace moose
