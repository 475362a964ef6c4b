#include "worker/csv/texts.h"

#include <absl/strings/ascii.h>
#include <utf8proc.h>

#include <cstring>
#include <memory>
#include <optional>

#include "ir/crypto.h"
#include "ir/memory.h"
#include "worker/csv/numbers.h"
#include "worker/csv/rows.h"

namespace moose {
namespace {

// In NFC and without invisible characters, so that what looks the same is. Nothing if not UTF-8.
std::optional<std::string> Normalised(std::string_view text) {
  if (std::ranges::all_of(text, absl::ascii_isascii)) return std::string(text);
  utf8proc_uint8_t* mapped = nullptr;
  const auto size = utf8proc_map(
      reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &mapped,
      static_cast<utf8proc_option_t>(UTF8PROC_COMPOSE | UTF8PROC_STABLE | UTF8PROC_IGNORE));
  const std::unique_ptr<void, decltype(&std::free)> owner(mapped, std::free);
  if (size < 0) return std::nullopt;
  return std::string(TrimCell({reinterpret_cast<const char*>(mapped), static_cast<size_t>(size)}));
}

// Two owners' rows without an id would match each other.
bool IsMissing(std::string_view cell) {
  constexpr const char* kMarks[] = {"", "na", "n/a", "#n/a", "<na>", "nan", "null", "none"};
  return std::ranges::any_of(kMarks, [&](const char* mark) { return CellIsWord(cell, mark); });
}

}  // namespace

CsvTexts::CsvTexts(const CsvQuery& query) : ids_(query.ids), codes_(query.columns.size()) {
  for (size_t position = 0; position < codes_.size(); ++position) {
    const auto found = query.categories.find(query.columns[position]);
    if (found == query.categories.end()) continue;
    for (size_t code = 0; code < found->second.size(); ++code) {
      codes_[position][Normalised(found->second[code]).value_or("")] = std::to_string(code);
    }
  }
}

Status CsvTexts::Read(size_t position, std::string_view cell, DType dtype, std::byte* element) {
  const std::optional<std::string> text = Normalised(cell);
  if (!text) return InvalidArgument("has a cell that is not UTF-8; save the file as CSV UTF-8");
  if (!ids_) {
    const auto code = codes_[position].find(*text);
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
  if (IsMissing(*text)) return InvalidArgument("has a row without an id, such as NA; remove it");
  const std::string hash = Sha256().Add(*text).Finish();
  uint64_t halves[2] = {};
  std::memcpy(halves, hash.data(), ElementSize(dtype));
  std::memcpy(element, halves, ElementSize(dtype));
  Charge(3 * sizeof(halves));
  if (seen_.emplace(halves[0], halves[1]).second) return OkStatus();
  return InvalidArgument("has the same id in two rows");
}

}  // namespace moose
