#include <algorithm>
#include <map>

#include "ir/memory.h"
#include "worker/csv/csv.h"
#include "worker/csv/layout.h"
#include "worker/csv/numbers.h"
#include "worker/csv/texts.h"
#include "worker/elements.h"

namespace moose {
namespace {

using Outcome = CsvNumbers::Outcome;

// A spreadsheet's row of sums would pass for a record if its label's column is not selected.
bool IsLabelledTotal(std::span<const std::string_view> cells) {
  constexpr const char* kLabels[] = {"total", "totals", "grand total", "sum"};
  std::string_view label = *std::ranges::find_if_not(cells, &std::string_view::empty);
  if (label.ends_with(':')) label.remove_suffix(1);
  return std::ranges::any_of(kLabels, [&](const char* word) { return CellIsWord(label, word); });
}

// One pass over the rows below the header.
class TableReader {
 public:
  TableReader(std::string_view text, const CsvLayout& layout, const CsvQuery& query, DType dtype)
      : layout_(layout),
        query_(query),
        dtype_(dtype),
        rows_(text, layout.delimiter, layout.start),
        numbers_(query.decimal),
        texts_(query) {
    // A cell takes two bytes at least, so blank lines cannot inflate this.
    const size_t lines = std::ranges::count(text, '\n') + 1;
    elements_->reserve(std::min(lines * layout.columns.size(), text.size() / 2) *
                       ElementSize(dtype));
  }

  StatusOr<Tensor> Read() {
    if (query_.header != false) rows_.Next();
    int64_t count = 0;
    int64_t first_blank_line = 0;
    int64_t total_line = 0;
    while (rows_.Next()) {
      if (rows_.extent() == 0) {
        if (first_blank_line == 0) first_blank_line = rows_.position().line;
        continue;
      }
      if (first_blank_line != 0 && layout_.names.size() == 1) {
        return WithPrivateDetail(
            InvalidArgument("the file has one column and an empty row, which may be a missing "
                            "value that would shift the rows after it; fill it in or remove it"),
            fmt::format("line {}", first_blank_line));
      }
      RETURN_IF_ERROR(CheckWidth());
      RETURN_IF_ERROR(ReadCells());
      total_line = IsLabelledTotal(rows_.cells()) ? rows_.position().line : 0;
      ++count;
    }
    RETURN_IF_ERROR(rows_.status());
    if (total_line != 0 && count > 1) {
      return WithPrivateDetail(InvalidArgument("the file ends in what looks like a row of totals; "
                                               "remove it, or change its label if it is a record"),
                               fmt::format("line {}", total_line));
    }
    return Tensor::Create({dtype_, {count, static_cast<int64_t>(layout_.columns.size())}},
                          Buffer({elements_, elements_->data()}, elements_->size()));
  }

  // After Read: the file's decimal mark, if cells were in doubt and must be read again with it.
  StatusOr<std::optional<char>> CorrectedDecimal() const {
    const char customary = layout_.delimiter == ';' ? ',' : '.';
    std::optional<char> decimal;
    for (const auto& [mark, where] : doubts_) {
      switch (numbers_.UseOf(mark, mark == customary)) {
        case CsvNumbers::Use::kDecimal:
          if (!kFloats.Has(dtype_)) decimal = mark;
          break;
        case CsvNumbers::Use::kThousands: decimal = mark == '.' ? ',' : '.'; break;
        case CsvNumbers::Use::kUnclear:
          return WithPrivateDetail(
              InvalidArgument(R"(it is ambiguous whether "{}" is the decimal mark or separates )"
                              R"(thousands; say in the query "decimal": "." or ",")",
                              mark),
              where);
      }
    }
    return decimal;
  }

 private:
  // A row of another width than the header's has probably shifted. Only empty cells at the end are
  // harmless, and beyond the header's only if the first row has them too.
  Status CheckWidth() {
    const auto cells = rows_.cells();
    if (first_width_ == 0) first_width_ = cells.size();
    const auto has_value = [&](size_t i) { return i < cells.size() && !cells[i].empty(); };
    if (cells.size() >= layout_.names.size() && rows_.extent() <= layout_.names.size() &&
        (cells.size() <= layout_.header_cells || cells.size() == first_width_) &&
        std::ranges::none_of(layout_.margins, has_value)) {
      return OkStatus();
    }
    const char* why = cells.size() < layout_.names.size()
                          ? "fewer cells than the header; complete it, or remove it if it is a note"
                          : "cells that the header has no name for; name every column, and put "
                            "quotes around cells that hold the delimiter";
    return WithPrivateDetail(
        InvalidArgument("a row has {}", why),
        fmt::format("line {} has {} cells, and line {} has {}", rows_.position().line, cells.size(),
                    layout_.start.line, layout_.names.size()));
  }

  Status ReadCells() {
    const size_t size = ElementSize(dtype_);
    size_t at = elements_->size();
    Charge(layout_.columns.size() * size);
    elements_->resize(at + layout_.columns.size() * size);
    for (size_t position = 0; position < layout_.columns.size(); ++position, at += size) {
      const size_t column = layout_.columns[position];
      const std::string_view cell = rows_.cells()[column];
      if (texts_.Has(position) && !cell.empty()) {
        const Status status = texts_.Read(position, cell, dtype_, elements_->data() + at);
        if (status.ok()) continue;
        return WithPrivateDetail(
            InvalidArgument("column {} {}", QuoteCell(layout_.names[column]), Message(status)),
            Where(column));
      }
      const Outcome outcome = numbers_.Read(cell, dtype_, elements_->data() + at);
      if (outcome == Outcome::kInDoubt) {
        const char mark = cell[cell.size() - 4];
        if (!doubts_.contains(mark)) doubts_[mark] = Where(column);
      } else if (outcome != Outcome::kRead) {
        return WithPrivateDetail(BadCell(column, outcome), Where(column));
      }
    }
    return OkStatus();
  }

  Status BadCell(size_t column, Outcome outcome) const {
    // The submitter knows the names that the query holds, and no others.
    const bool named = !query_.columns.empty();
    const std::string subject = named ? "column " + QuoteCell(layout_.names[column]) : "the file";
    if (rows_.cells()[column].empty()) {
      return InvalidArgument("{} has an empty cell; fill it in, or remove its row at every party",
                             subject);
    }
    if (outcome == Outcome::kDoesNotFit) {
      return InvalidArgument("{} has a number that {} cannot hold", subject, Name(dtype_));
    }
    return InvalidArgument(
        "{} has a cell that is not a number{}", subject,
        named ? "" : "; to pass over text columns or a title, name the columns in select_columns");
  }

  std::string Where(size_t column) const {
    const std::string& name = layout_.names[column];
    return fmt::format("line {}, column {}", rows_.position().line,
                       name.empty() ? std::to_string(column + 1) : QuoteCell(name));
  }

  const CsvLayout& layout_;
  const CsvQuery& query_;
  const DType dtype_;
  CsvRows rows_;
  CsvNumbers numbers_;
  CsvTexts texts_;
  size_t first_width_ = 0;
  std::map<char, std::string> doubts_;  // Where each mark was first in doubt.
  const std::shared_ptr<std::vector<std::byte>> elements_ =
      std::make_shared<std::vector<std::byte>>();
};

}  // namespace

StatusOr<Tensor> ReadCsv(std::string_view text, std::string_view query_json, DType dtype) {
  dtype = Stored(dtype);
  if (!kFileNumbers.Has(dtype)) {
    return InvalidArgument("a .csv file gives floats, integers, rings or bits, and not {}",
                           Name(dtype));
  }
  ASSIGN_OR_RETURN(CsvQuery query, CsvQuery::Parse(query_json));
  if (text.starts_with("\ufeff")) text.remove_prefix(3);
  if (text.find('\0') != std::string_view::npos) {
    return InvalidArgument(
        "the file holds zero bytes, as UTF-16 and workbooks do; save it as CSV UTF-8");
  }
  ASSIGN_OR_RETURN(const CsvLayout layout, FindCsvLayout(text, query));
  {
    TableReader reader(text, layout, query, dtype);
    ASSIGN_OR_RETURN(Tensor table, reader.Read());
    ASSIGN_OR_RETURN(query.decimal, reader.CorrectedDecimal());
    if (!query.decimal) return table;
  }
  return TableReader(text, layout, query, dtype).Read();
}

}  // namespace moose
