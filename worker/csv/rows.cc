#include "worker/csv/rows.h"

#include <absl/strings/match.h>
#include <csv.h>

#include <algorithm>
#include <cstdlib>

namespace moose {
namespace {

// Lenient parsing would let one stray quote swallow the rows that follow it.
constexpr unsigned char kLenient = CSV_REPALL_NL;
constexpr unsigned char kStrict = kLenient | CSV_STRICT | CSV_STRICT_FINI;

bool IsOrdinary(char c) { return c > ' ' && c < 127; }

}  // namespace

std::string_view TrimCell(std::string_view cell) {
  constexpr std::string_view kSpaces[] = {" ", "\t", "\r", "\n", "\u00a0", "\u202f"};
  for (size_t before = 0; !cell.empty() && cell.size() != before;) {
    if (IsOrdinary(cell.front()) && IsOrdinary(cell.back())) break;
    before = cell.size();
    for (const std::string_view space : kSpaces) {
      if (cell.starts_with(space)) cell.remove_prefix(space.size());
      if (cell.ends_with(space)) cell.remove_suffix(space.size());
    }
  }
  return cell;
}

bool CellIsWord(std::string_view cell, const char* word) {
  return absl::EqualsIgnoreCase({cell.data(), cell.size()}, word);
}

std::string QuoteCell(std::string_view cell) {
  constexpr size_t kMostShown = 80;
  return fmt::format("{:?}{}", cell.substr(0, kMostShown), cell.size() > kMostShown ? "..." : "");
}

CsvRows::CsvRows(std::string_view text, char delimiter, CsvPosition start)
    : text_(text),
      parser_(std::make_unique<csv_parser>()),
      next_(start),
      next_lf_(text.find('\n', start.offset)),
      next_cr_(text.find('\r', start.offset)) {
  csv_init(parser_.get(), kStrict);
  csv_set_delim(parser_.get(), delimiter);
  csv_set_blk_size(parser_.get(), 1 << 16);
  csv_set_realloc_func(parser_.get(), [](void* bytes, size_t size) {
    return size > kMaxCsvCellBytes ? nullptr : std::realloc(bytes, size);
  });
}

CsvRows::~CsvRows() { csv_free(parser_.get()); }

bool CsvRows::Next() {
  if (!status_.ok() || next_.offset == text_.size()) return false;
  row_ = next_;
  row_ended_ = false;
  row_bytes_.clear();
  cell_ends_.clear();
  while (!row_ended_) {
    if (next_.offset == text_.size()) return Fail("a quote is never closed");
    if (!Feed(TakeLine()) || !Feed("\n")) return false;
  }
  if (cell_ends_.size() > kMaxCsvColumns) {
    return Fail(fmt::format("a row is past the limit of {} cells", kMaxCsvColumns));
  }
  cells_.clear();
  extent_ = 0;
  size_t start = 0;
  for (const size_t end : cell_ends_) {
    cells_.push_back(TrimCell({row_bytes_.data() + start, end - start}));
    if (!cells_.back().empty()) extent_ = cells_.size();
    start = end;
  }
  return true;
}

std::string_view CsvRows::TakeLine() {
  if (next_lf_ < next_.offset) next_lf_ = text_.find('\n', next_.offset);
  if (next_cr_ < next_.offset) next_cr_ = text_.find('\r', next_.offset);
  const size_t end = std::min({next_lf_, next_cr_, text_.size()});
  const std::string_view line = text_.substr(next_.offset, end - next_.offset);
  // Python's csv module ends lines with CR CR LF when Windows translates its output.
  const std::string_view rest = text_.substr(end);
  const size_t terminator = rest.starts_with("\r\r\n") ? 3 : rest.starts_with("\r\n") ? 2 : 1;
  next_ = {std::min(end + terminator, text_.size()), next_.line + 1};
  return line;
}

bool CsvRows::Feed(std::string_view text) {
  const auto parse = [&](std::string_view part) {
    text.remove_prefix(csv_parse(parser_.get(), part.data(), part.size(), OnCell, OnRowEnd, this));
  };
  for (parse(text); !text.empty(); parse(text)) {
    if (csv_error(parser_.get()) != CSV_EPARSE) {
      return Fail(fmt::format("a cell is past the limit of {} MiB, or a quote is never closed",
                              kMaxCsvCellBytes >> 20));
    }
    if (parser_->quoted) return Fail("a quote inside a quoted cell is not doubled");
    // A quote in the middle of a bare cell, as in 5" pipe, is only text.
    csv_set_opts(parser_.get(), kLenient);
    parse(text.substr(0, 1));
    csv_set_opts(parser_.get(), kStrict);
  }
  return true;
}

bool CsvRows::Fail(std::string_view why) {
  status_ = WithPrivateDetail(InvalidArgument("{}", why), fmt::format("line {}", row_.line));
  return false;
}

void CsvRows::OnCell(void* bytes, size_t size, void* self) {
  CsvRows& rows = *static_cast<CsvRows*>(self);
  if (rows.cell_ends_.size() > kMaxCsvColumns) return;
  rows.row_bytes_.append(static_cast<const char*>(bytes), size);
  rows.cell_ends_.push_back(rows.row_bytes_.size());
}

void CsvRows::OnRowEnd(int, void* self) { static_cast<CsvRows*>(self)->row_ended_ = true; }

}  // namespace moose
