// Numbers as people write them in cells: 1234.5, 1234,5, "1,234.5", 1 234,5, +1e3, TRUE.
#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "ir/dtype.h"

namespace moose {

// Reads the cells of one file, and gathers what they show about its use of point and comma: on its
// own, 1,234 may be a little over one or over a thousand.
class CsvNumbers {
 public:
  enum class Outcome : uint8_t {
    kRead,
    kInDoubt,  // Like 1.234 or 1,234. A float holds it as a fraction; other types are not set.
    kNotANumber,
    kDoesNotFit,
  };
  enum class Use : uint8_t { kDecimal, kThousands, kUnclear };

  // With a decimal mark, the other one can only separate thousands, and nothing is in doubt.
  explicit CsvNumbers(std::optional<char> decimal = std::nullopt) : decimal_(decimal) {}

  static bool IsNumber(std::string_view cell);

  // Writes one element of `dtype`, which is one of kFileNumbers.
  Outcome Read(std::string_view cell, DType dtype, std::byte* element);

  // What `mark` is in the cells that were in doubt, going by all the others and, where they say
  // nothing, by whether it is the `customary` decimal mark in files of this kind.
  Use UseOf(char mark, bool customary) const;

 private:
  struct Evidence {
    bool decimal = false;
    bool thousands = false;
  };

  Evidence& evidence(char mark) { return evidence_[mark == ',']; }
  // The number as std::from_chars reads it, valid until the next call.
  std::optional<std::string_view> Plain(std::string_view cell);
  std::optional<std::string_view> Rewrite(std::string_view cell);
  void NoteDecimal(char mark, std::string_view whole, std::string_view fraction);

  const std::optional<char> decimal_;
  std::array<Evidence, 2> evidence_;
  bool in_doubt_ = false;  // About the current cell.
  std::string plain_;
};

}  // namespace moose
