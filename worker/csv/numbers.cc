#include "worker/csv/numbers.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstring>

#include "worker/csv/rows.h"
#include "worker/elements.h"

namespace moose {
namespace {

using Outcome = CsvNumbers::Outcome;
constexpr size_t kNone = std::string_view::npos;

bool IsDigit(char c) { return c >= '0' && c <= '9'; }

size_t LeadingDigits(std::string_view text) {
  return std::ranges::find_if_not(text, IsDigit) - text.begin();
}

bool IsFirstGroup(std::string_view digits) {
  return !digits.empty() && digits.size() <= 3 && digits[0] != '0';
}

// The separator at the start of `text`, if three digits and no more follow it.
std::string_view SeparatorBeforeGroup(std::string_view text) {
  constexpr std::string_view kSeparators[] = {",", ".", " ", "'", "\u00a0", "\u202f", "\u2019"};
  for (const std::string_view separator : kSeparators) {
    if (text.starts_with(separator) && LeadingDigits(text.substr(separator.size())) == 3) {
      return separator;
    }
  }
  return {};
}

// Whole numbers go by their digits, because a double has only 53 bits.
bool StoreWhole(std::string_view text, double approximation, DType dtype, std::byte* element) {
  const bool negative = text.starts_with('-');
  const char* end = text.data() + text.size();
  uint128 magnitude = 0;
  const auto parsed = std::from_chars(text.data() + negative, end, magnitude);
  const std::string_view rest(parsed.ptr, end);
  if (parsed.ec != std::errc() || rest.find_first_not_of('0', rest.starts_with('.')) != kNone) {
    return text.find_first_of("eE") != kNone && std::abs(approximation) < 0x1p53 &&
           StoreElement(approximation, dtype, /*may_round=*/false, element);
  }
  if (dtype == DType::kRing128) {
    const uint128 value = negative ? -magnitude : magnitude;
    std::memcpy(element, &value, sizeof(value));
    return !negative || magnitude <= uint128{1} << 127;
  }
  const auto exact = static_cast<Exact>(magnitude);
  return StoreElement(negative ? -exact : exact, dtype, /*may_round=*/false, element);
}

}  // namespace

bool CsvNumbers::IsNumber(std::string_view cell) {
  std::byte element[sizeof(double)];
  return CsvNumbers().Read(cell, DType::kFloat64, element) != Outcome::kNotANumber;
}

Outcome CsvNumbers::Read(std::string_view cell, DType dtype, std::byte* element) {
  in_doubt_ = false;
  const std::optional<std::string_view> text = Plain(cell);
  if (!text) return Outcome::kNotANumber;
  double value = 0;
  const char* end = text->data() + text->size();
  const auto parsed = std::from_chars(text->data(), end, value);
  if (parsed.ec == std::errc::invalid_argument || parsed.ptr != end) return Outcome::kNotANumber;
  if (parsed.ec != std::errc()) return Outcome::kDoesNotFit;
  if (dtype == DType::kFloat64) {
    std::memcpy(element, &value, sizeof(value));
  } else if (dtype == DType::kFloat32 ? !StoreElement(value, dtype, /*may_round=*/true, element)
                                      : !StoreWhole(*text, value, dtype, element)) {
    if (!in_doubt_) return Outcome::kDoesNotFit;
  }
  return in_doubt_ ? Outcome::kInDoubt : Outcome::kRead;
}

std::optional<std::string_view> CsvNumbers::Plain(std::string_view cell) {
  // Most cells are digits with at most a minus and a point, and need no copy.
  const std::string_view body = cell.substr(cell.starts_with('-'));
  const std::string_view whole = body.substr(0, LeadingDigits(body));
  if (whole.size() == body.size()) return cell;
  const std::string_view fraction = body.substr(whole.size() + 1);
  if (body[whole.size()] == '.' && decimal_ != ',' && LeadingDigits(fraction) == fraction.size()) {
    NoteDecimal('.', whole, fraction);
    return cell;
  }
  if (CellIsWord(cell, "true")) return "1";
  if (CellIsWord(cell, "false")) return "0";
  return Rewrite(cell);
}

std::optional<std::string_view> CsvNumbers::Rewrite(std::string_view cell) {
  plain_.clear();
  for (const std::string_view sign : {"+", "-", "\u2212"}) {
    if (!cell.starts_with(sign)) continue;
    cell.remove_prefix(sign.size());
    if (cell.starts_with('-')) return std::nullopt;
    if (sign != "+") plain_ += '-';
    break;
  }
  const std::string_view whole = cell.substr(0, LeadingDigits(cell));
  plain_ += whole;
  cell.remove_prefix(whole.size());

  std::string_view separator = IsFirstGroup(whole) ? SeparatorBeforeGroup(cell) : "";
  if (separator == "." || separator == ",") {
    const bool only_mark = cell.find_first_of(".,", 1) == kNone;
    if (decimal_ ? separator[0] == *decimal_ : only_mark) {
      separator = "";
    } else {
      evidence(separator[0]).thousands = true;
    }
  }
  while (!separator.empty() && SeparatorBeforeGroup(cell) == separator) {
    plain_ += cell.substr(separator.size(), 3);
    cell.remove_prefix(separator.size() + 3);
  }

  if (cell.starts_with('.') || cell.starts_with(',')) {
    const char mark = cell[0];
    if (separator.starts_with(mark) || decimal_.value_or(mark) != mark) return std::nullopt;
    cell.remove_prefix(1);
    NoteDecimal(mark, separator.empty() ? whole : "", cell);
    plain_ += '.';
  }
  return plain_ += cell;
}

void CsvNumbers::NoteDecimal(char mark, std::string_view whole, std::string_view fraction) {
  if (!decimal_ && fraction.size() == 3 && LeadingDigits(fraction) == 3 && IsFirstGroup(whole)) {
    in_doubt_ = true;
  } else {
    evidence(mark).decimal = true;
  }
}

CsvNumbers::Use CsvNumbers::UseOf(char mark, bool customary) const {
  const Evidence& own = evidence_[mark == ','];
  const Evidence& other = evidence_[mark != ','];
  if (own.thousands) return own.decimal ? Use::kUnclear : Use::kThousands;
  if (other.decimal) return Use::kUnclear;
  return own.decimal || customary ? Use::kDecimal : Use::kUnclear;
}

}  // namespace moose
