#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "ir/memory.h"
#include "ir/status.h"

namespace moose {

// The tokens of the text format. Each call first skips white space and comments.
//
// The scanner keeps its first error and then stands at the end of the text, so that a grammar
// rule reads straight through, and only a loop has to ask ok().
class Scanner {
 public:
  struct Location {
    int32_t line = 1;
    int32_t column = 1;  // In characters.
  };

  // Does not copy either.
  Scanner(std::string_view text, std::string_view file) : text_(text), file_(file) {}

  bool ok() const { return status_.ok(); }
  const Status& status() const { return status_; }

  // The offset of the next token.
  size_t Position() {
    if (at_ < text_.size() && (text_[at_] <= ' ' || text_[at_] == '/')) SkipBlanks();
    return at_;
  }
  bool AtEnd() { return Position() == text_.size(); }
  bool Sees(char c) { return !AtEnd() && text_[at_] == c; }
  bool Take(char c) { return Sees(c) && (++at_, true); }
  void Expect(std::string_view punctuation);

  // Letters, digits and underscores; possibly none.
  std::string_view Word();
  // These take a bare or a quoted form. `what` is what an error says was expected.
  std::string Name(std::string_view what);
  std::string Role();
  std::string String();
  // Skips what is left of the line before `c`, if `c` is on it.
  void SkipUpTo(char c);

  // For the element types of VisitElement.
  template <typename T>
  T Number();

  // Reads `item {"," item} [","] close`, or just `close`.
  template <typename ReadItem>
  void Items(char close, ReadItem read_item) {
    while (ok() && !Take(close)) {
      Charge(kMostBytesOfAnItem);
      read_item();
      if (!Take(',') && !Sees(close)) FailExpecting(fmt::format("\",\" or \"{}\"", close));
    }
  }

  // Linear overall if the offsets do not fall.
  Location Locate(size_t offset);

  template <typename... Args>
  void Fail(size_t offset, fmt::format_string<Args...> format, const Args&... args) {
    if (ok()) Check(offset, InvalidArgument<Args...>(format, args...));
  }
  void FailExpecting(std::string_view what);
  void Check(size_t offset, const Status& status);
  template <typename T>
  T ValueOf(size_t offset, StatusOr<T> result) {
    Check(offset, result.status());
    return std::move(result).value_or(T{});
  }

 private:
  static constexpr size_t kMostBytesOfAnItem = 48;

  void SkipBlanks();
  void AppendEscaped(std::string& text);
  template <typename Predicate>
  std::string_view TakeWhile(Predicate belongs);

  std::string_view text_;
  std::string_view file_;
  size_t at_ = 0;
  Status status_;
  size_t located_ = 0;  // The offset of `location_`.
  Location location_;
};

}  // namespace moose
