#include "worker/elements.h"

#include <fmt/compile.h>

#include <cmath>
#include <cstring>
#include <type_traits>

namespace moose {
namespace {

template <typename T>
bool Convert(Exact value, DType dtype, bool may_round, T& result) {
  if constexpr (std::is_floating_point_v<T>) {
    result = static_cast<T>(value);
    return may_round ? std::isinf(result) == std::isinf(value) : result == value;
  } else {
    constexpr Exact kHalfRange = static_cast<Exact>(uint128{1} << (8 * sizeof(T) - 1));
    constexpr bool kIsSigned = std::numeric_limits<T>::is_signed;
    const Exact lowest = kIsSigned || kRings.Has(dtype) ? -kHalfRange : 0;
    const Exact end = dtype == DType::kBit ? 2 : kIsSigned ? kHalfRange : 2 * kHalfRange;
    if (!(value >= lowest && value < end)) return false;
    using Magnitude = std::conditional_t<sizeof(T) == 16, uint128, uint64_t>;
    const auto magnitude = static_cast<Magnitude>(std::abs(value));
    result = static_cast<T>(value < 0 ? -magnitude : magnitude);
    return magnitude == std::abs(value);
  }
}

template <typename T>
void AppendNumber(T number, std::string& text) {
  char digits[48];
  text.append(digits, fmt::format_to(digits, FMT_COMPILE("{}"), number));
}

}  // namespace

bool StoreElement(Exact value, DType dtype, bool may_round, std::byte* element) {
  return VisitElement(dtype, [&](auto result) {
    const bool fits = Convert(value, dtype, may_round, result);
    std::memcpy(element, &result, sizeof(result));
    return fits;
  });
}

double RealAt(const Tensor& tensor, int64_t index) {
  return VisitElement(tensor.dtype(), [&]<typename T>(T) {
    const auto stored = static_cast<double>(tensor.elements<T>()[index]);
    return std::is_floating_point_v<T> ? stored : std::ldexp(stored, -tensor.type().bits);
  });
}

void AppendElement(const Tensor& tensor, int64_t index, std::string& text) {
  if (kFixed.Has(tensor.dtype())) return AppendNumber(RealAt(tensor, index), text);
  VisitElement(tensor.dtype(),
               [&]<typename T>(T) { AppendNumber(+tensor.elements<T>()[index], text); });
}

}  // namespace moose
