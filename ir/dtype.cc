#include "ir/dtype.h"

#include <iterator>
#include <vector>

namespace moose {
namespace {

constexpr std::string_view kNames[] = {
    "Unknown",     "Unit",       "Shape",       "String",
    "Seed",        "PrfKey",     "Bit",         "Ring64",
    "Ring128",     "Fixed64",    "Fixed128",    "Float32",
    "Float64",     "Int8",       "Int16",       "Int32",
    "Int64",       "Uint8",      "Uint16",      "Uint32",
    "Uint64",      "BitArray64", "BitArray128", "BitArray224",
    "BitArray256", "AesKey",     "AesTensor",   "Fixed128AesTensor",
    "Packed",      "Planes"};
static_assert(std::size(kNames) == static_cast<size_t>(DType::kPlanes) + 1);

}  // namespace

std::string_view Name(DType dtype) { return kNames[static_cast<size_t>(dtype)]; }

size_t ElementSize(DType dtype) {
  constexpr DTypeSet kUnsized{DType::kUnknown, DType::kUnit, DType::kPacked, DType::kPlanes};
  if (kUnsized.Has(dtype)) return 0;
  return VisitElement(dtype, [](auto element) { return sizeof(element); });
}

std::string DTypeSet::ToString() const {
  std::vector<std::string_view> names;
  for (size_t i = 0; i < std::size(kNames); ++i) {
    if (Has(static_cast<DType>(i))) names.push_back(kNames[i]);
  }
  return fmt::format("{}", fmt::join(names, ", "));
}

}  // namespace moose
