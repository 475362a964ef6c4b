#include "ir/text_scanner.h"

#include <absl/strings/charconv.h>
#include <openssl/asn1.h>

#include <algorithm>
#include <charconv>
#include <limits>

#include "ir/dtype.h"
#include "ir/quoting.h"

namespace moose {
namespace {

constexpr bool IsBlank(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }
constexpr bool StartsCharacter(char c) { return (c & 0xc0) != 0x80; }

}  // namespace

template <typename Predicate>
std::string_view Scanner::TakeWhile(Predicate belongs) {
  const size_t start = at_;
  size_t end = start;
  while (end < text_.size() && belongs(text_[end])) ++end;
  at_ = end;
  return text_.substr(start, end - start);
}

void Scanner::SkipBlanks() {
  TakeWhile(IsBlank);
  while (text_.substr(at_).starts_with("//")) {
    TakeWhile([](char c) { return c != '\n' && c != '\r'; });
    TakeWhile(IsBlank);
  }
}

void Scanner::SkipUpTo(char c) {
  TakeWhile([c](char next) { return next != c && next != '\n'; });
}

void Scanner::Expect(std::string_view punctuation) {
  if (!text_.substr(Position()).starts_with(punctuation)) return FailExpecting(Quote(punctuation));
  at_ += punctuation.size();
}

std::string_view Scanner::Word() {
  Position();
  return TakeWhile(IsNameCharacter);
}

std::string Scanner::Name(std::string_view what) {
  if (Sees('"')) return String();
  if (AtEnd() || IsDigit(text_[at_]) || !IsNameCharacter(text_[at_])) FailExpecting(what);
  return std::string(Word());
}

std::string Scanner::Role() {
  if (Sees('"')) return String();
  const std::string_view role = TakeWhile(IsRoleCharacter);
  if (role.empty()) FailExpecting("a role");
  return std::string(role);
}

std::string Scanner::String() {
  const size_t start = Position();
  if (!Take('"')) FailExpecting("a string in double quotes");
  std::string text;
  while (ok()) {
    text += TakeWhile([](char c) { return c != '"' && c != '\\'; });
    if (at_ < text_.size() && text_[at_++] == '"') break;
    if (at_ == text_.size()) {
      Fail(start, "the string has no closing quote");
    } else {
      AppendEscaped(text);
    }
  }
  if (!IsUtf8(text)) Fail(start, "the string is not UTF-8");
  return text;
}

// Reads what follows a backslash.
void Scanner::AppendEscaped(std::string& text) {
  constexpr std::string_view kLetters = "nrtbf\\/\"'0";
  constexpr char kMeanings[] = "\n\r\t\b\f\\/\"'\0";
  const size_t backslash = at_ - 1;
  if (!TakeWhile(IsBlank).empty()) return;
  if (const size_t letter = kLetters.find(text_[at_]); letter != std::string_view::npos) {
    text += kMeanings[letter];
    ++at_;
    return;
  }
  if (!text_.substr(at_).starts_with("u{")) {
    return Fail(backslash, "unknown escape; a backslash itself is written \\\\");
  }
  at_ += 2;
  const std::string_view digits = TakeWhile(IsNameCharacter);
  const char* const end = digits.data() + digits.size();
  uint32_t code = 0;
  const auto parsed = std::from_chars(digits.data(), end, code, 16);
  unsigned char bytes[4];
  const int size = UTF8_putc(bytes, sizeof(bytes), code);
  if (parsed.ec != std::errc() || parsed.ptr != end || size <= 0 ||
      !text_.substr(at_).starts_with('}')) {
    return Fail(backslash, "\\u{{...}} needs the hex digits of a Unicode character");
  }
  ++at_;
  text.append(bytes, bytes + size);
}

template <typename T>
T Scanner::Number() {
  const size_t start = Position();
  const char* const end = text_.data() + text_.size();
  const char* first = text_.data() + start;
  if (end - first > 1 && first[0] == '+' && first[1] != '-') ++first;
  const auto continues = [&](const char* next) {
    return next != end && (IsNameCharacter(*next) || *next == '.');
  };
  T value{};
  if constexpr (std::is_floating_point_v<T>) {
    // Unlike the standard one, this from_chars tells overflow from underflow, which gives 0.
    const auto [next, error] = absl::from_chars(first, end, value);
    if (error == std::errc::invalid_argument || continues(next)) {
      Fail(start, "expected a number");
    } else if (error != std::errc() && value != 0) {
      Fail(start, "the number is too large for Float{}", 8 * sizeof(T));
    } else {
      at_ = next - text_.data();
    }
  } else {
    const auto [next, error] = std::from_chars(first, end, value);
    if (error != std::errc() || continues(next)) {
      Fail(start, "expected a whole number from {} to {}", std::numeric_limits<T>::min(),
           std::numeric_limits<T>::max());
    } else {
      at_ = next - text_.data();
    }
  }
  return value;
}

template uint8_t Scanner::Number();
template uint16_t Scanner::Number();
template uint32_t Scanner::Number();
template uint64_t Scanner::Number();
template uint128 Scanner::Number();
template int8_t Scanner::Number();
template int16_t Scanner::Number();
template int32_t Scanner::Number();
template int64_t Scanner::Number();
template int128 Scanner::Number();
template float Scanner::Number();
template double Scanner::Number();

Scanner::Location Scanner::Locate(size_t offset) {
  if (offset < located_) {
    located_ = 0;
    location_ = {};
  }
  std::string_view passed = text_.substr(located_, offset - located_);
  for (size_t end = 0; (end = passed.find('\n')) != std::string_view::npos;) {
    location_ = {location_.line + 1, 1};
    passed.remove_prefix(end + 1);
  }
  location_.column += static_cast<int32_t>(std::ranges::count_if(passed, StartsCharacter));
  located_ = offset;
  return location_;
}

void Scanner::FailExpecting(std::string_view what) {
  if (!ok()) return;
  const size_t start = Position();
  if (AtEnd()) return Fail(start, "expected {}, but the file ends", what);
  std::string_view found = Word();
  if (found.empty()) {
    ++at_;
    TakeWhile([](char c) { return !StartsCharacter(c); });
    found = text_.substr(start, at_ - start);
  }
  if (!IsUtf8(found) || static_cast<unsigned char>(found[0]) < ' ') {
    return Fail(start, "expected {}, found bytes that are not text; is this a binary format?",
                what);
  }
  Fail(start, "expected {}, found {}", what, Excerpt(found));
}

void Scanner::Check(size_t offset, const Status& status) {
  if (status.ok() || !ok()) return;
  const Location location = Locate(offset);
  status_ = At(fmt::format("{}:{}:{}", file_, location.line, location.column), status);
  at_ = text_.size();
}

}  // namespace moose
