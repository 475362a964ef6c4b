// Splits CSV text into rows and cells, with libcsv.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ir/status.h"

struct csv_parser;

namespace moose {

inline constexpr size_t kMaxCsvColumns = 1 << 20;
inline constexpr size_t kMaxCsvCellBytes = 1 << 24;

// Without the spaces around it, no-break ones too.
std::string_view TrimCell(std::string_view cell);

// In any letter case.
bool CellIsWord(std::string_view cell, const char* word);

// The cell's start, in quotes and escaped, for a message.
std::string QuoteCell(std::string_view cell);

// A place in the text where a row starts.
struct CsvPosition {
  size_t offset = 0;
  int64_t line = 1;
};

class CsvRows {
 public:
  CsvRows(std::string_view text, char delimiter, CsvPosition start);
  ~CsvRows();

  // Moves to the next row, which may be blank. False at the end, and on an error: see status().
  bool Next();

  // Trimmed, and valid until the next call of Next.
  std::span<const std::string_view> cells() const { return cells_; }
  // The number of cells up to the last one that is not empty: 0 for a blank row.
  size_t extent() const { return extent_; }
  const CsvPosition& position() const { return row_; }
  const Status& status() const { return status_; }

 private:
  std::string_view TakeLine();
  bool Feed(std::string_view text);
  bool Fail(std::string_view why);
  static void OnCell(void* bytes, size_t size, void* self);
  static void OnRowEnd(int terminator, void* self);

  const std::string_view text_;
  const std::unique_ptr<csv_parser> parser_;
  CsvPosition row_;
  CsvPosition next_;
  size_t next_lf_;  // Both are remembered, so that a file which lacks one is searched once.
  size_t next_cr_;
  bool row_ended_ = false;
  std::string row_bytes_;
  std::vector<size_t> cell_ends_;
  std::vector<std::string_view> cells_;
  size_t extent_ = 0;
  Status status_;
};

}  // namespace moose
