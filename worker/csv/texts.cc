#include "worker/csv/texts.h"

#include <cstring>

#include "ir/crypto.h"
#include "ir/memory.h"
#include "worker/csv/numbers.h"

namespace moose {

CsvTexts::CsvTexts(const CsvQuery& query) : ids_(query.ids), codes_(query.columns.size()) {
  for (size_t position = 0; position < codes_.size(); ++position) {
    const auto found = query.categories.find(query.columns[position]);
    if (found == query.categories.end()) continue;
    for (size_t code = 0; code < found->second.size(); ++code) {
      codes_[position][found->second[code]] = std::to_string(code);
    }
  }
}

Status CsvTexts::Read(size_t position, std::string_view cell, DType dtype, std::byte* element) {
  if (!ids_) {
    const auto code = codes_[position].find(std::string(cell));
    if (code == codes_[position].end()) {
      return InvalidArgument("has a cell that is none of its categories; letter case counts");
    }
    if (CsvNumbers().Read(code->second, dtype, element) == CsvNumbers::Outcome::kRead)
      return OkStatus();
    return InvalidArgument("has more categories than {} can hold", Name(dtype));
  }
  if (!kRings.Has(dtype) && dtype != DType::kUint64) {
    return InvalidArgument("is of ids, which are loaded as Uint64, Ring64 or Ring128");
  }
  const std::string hash = Sha256().Add(cell).Finish();
  uint64_t halves[2] = {};
  std::memcpy(halves, hash.data(), ElementSize(dtype));
  std::memcpy(element, halves, ElementSize(dtype));
  Charge(3 * sizeof(halves));
  if (seen_.emplace(halves[0], halves[1]).second) return OkStatus();
  return InvalidArgument("has the same id in two rows");
}

}  // namespace moose
