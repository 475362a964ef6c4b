#include "worker/csv/layout.h"

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#include <absl/strings/ascii.h>

#include <algorithm>
#include <tuple>

#include "worker/csv/numbers.h"

namespace moose {
namespace {

constexpr std::string_view kDelimiters = ",\t;|";  // The first wins a tie.
constexpr size_t kSampleRows = 200;
constexpr size_t kSampleCells = 4 * kMaxCsvColumns;

struct Row {
  std::vector<std::string> cells;
  size_t extent = 0;
  CsvPosition position;
  bool after_blank = false;
  bool all_numbers = false;  // But for empty cells.
};

// The file's first rows that are not blank, as one delimiter splits them.
struct Reading {
  char delimiter = ',';
  std::vector<Row> rows;
  Status status;  // What cut the rows short, if anything did.
  size_t header = 0;
  size_t evidence = 0;  // Names of the query that were found or, without any, rows of numbers.

  size_t width() const { return rows.empty() ? 0 : rows[header].extent; }
  // Two columns of integers also read as one with decimal commas, but then the header is not split.
  auto Score() const { return std::tuple(evidence > 0 && width() > 1, evidence, width()); }
};

Reading Sample(std::string_view text, char delimiter, CsvPosition start) {
  Reading reading{delimiter};
  CsvRows rows(text, delimiter, start);
  bool after_blank = false;
  for (size_t cells = 0; reading.rows.size() < kSampleRows && cells < kSampleCells && rows.Next();
       after_blank = rows.extent() == 0) {
    if (rows.extent() == 0) continue;
    const bool all_numbers = std::ranges::all_of(rows.cells(), [](std::string_view cell) {
      return cell.empty() || CsvNumbers::IsNumber(cell);
    });
    reading.rows.push_back({{rows.cells().begin(), rows.cells().end()},
                            rows.extent(),
                            rows.position(),
                            after_blank,
                            all_numbers});
    cells += rows.cells().size();
  }
  reading.status = rows.status();
  return reading;
}

// The header is the widest of the rows that hold most of the names.
void FindHeaderByNames(const std::vector<std::string>& names, Reading& reading) {
  absl::flat_hash_set<std::string> wanted;
  for (const std::string& name : names) wanted.insert(absl::AsciiStrToLower(name));
  for (size_t i = 0; i < reading.rows.size(); ++i) {
    absl::flat_hash_set<std::string> found;
    for (const std::string& cell : reading.rows[i].cells) {
      if (wanted.contains(absl::AsciiStrToLower(cell))) found.insert(absl::AsciiStrToLower(cell));
    }
    if (std::tuple(found.size(), reading.rows[i].extent) >
        std::tuple(reading.evidence, reading.width())) {
      reading.evidence = found.size();
      reading.header = i;
    }
  }
}

bool LooksLikeValue(const std::string& cell) {
  constexpr const char* kMissing[] = {"na", "n/a", "#n/a", "null", "none", "-", "?"};
  return CsvNumbers::IsNumber(cell) ||
         std::ranges::any_of(kMissing, [&](const char* word) { return CellIsWord(cell, word); });
}

// The header is the row before the numbers begin, provided that what stands above it can only be a
// title. Otherwise it may be a row of data with a bad cell, which must not vanish: then the header
// is further up, and reading on from there reports the cell.
void FindHeaderByShape(Reading& reading) {
  const std::vector<Row>& rows = reading.rows;
  const auto starts_data = [&](size_t i) {
    const bool is_title =  // Such as a year.
        i + 1 < rows.size() && !rows[i + 1].all_numbers && rows[i + 1].extent > rows[i].extent &&
        std::ranges::none_of(rows[i + 1].cells, LooksLikeValue);
    return rows[i].all_numbers && !is_title;
  };
  size_t data = 0;
  while (data < rows.size() && !starts_data(data)) ++data;
  if (data <= 1) return;

  const Row& last = rows[data - 1];
  const std::span above(rows.data(), data - 1);
  const bool set_apart = data < rows.size() && last.after_blank && !rows[data].after_blank;
  const auto could_be_header = [&](const Row& row) {
    return row.extent >= last.extent && row.extent <= last.cells.size() && !set_apart;
  };
  if (std::ranges::any_of(last.cells, LooksLikeValue) ||
      std::ranges::any_of(above, could_be_header)) {
    reading.header = std::ranges::max_element(above, {}, &Row::extent) - above.begin();
  } else {
    reading.header = data - 1;
  }
}

StatusOr<Reading> BestReading(std::string_view text, const CsvQuery& query) {
  // Excel's way to state the delimiter.
  const bool stated = text.starts_with("sep=") && text.find_first_of("\r\n") == 5;
  const CsvPosition start{stated ? 5u : 0u};
  Reading best;
  for (const char delimiter : stated ? text.substr(4, 1) : kDelimiters) {
    Reading reading = Sample(text, delimiter, start);
    if (reading.rows.empty() && reading.status.ok()) return InvalidArgument("the file is empty");
    if (!query.columns.empty()) {
      FindHeaderByNames(query.columns, reading);
    } else {
      reading.evidence = std::ranges::count(reading.rows, true, &Row::all_numbers);
      if (!query.header) FindHeaderByShape(reading);
    }
    if (best.rows.empty() || reading.Score() > best.Score()) best = std::move(reading);
  }
  if (best.rows.empty()) return best.status;
  return best;
}

std::string ListNames(const std::vector<std::string>& names) {
  constexpr size_t kMostShown = 50;
  std::vector<std::string> shown;
  for (size_t i = 0; i < std::min(names.size(), kMostShown); ++i) {
    shown.push_back(QuoteCell(names[i]));
  }
  return fmt::format("{}{}", fmt::join(shown, ", "), names.size() > kMostShown ? ", ..." : "");
}

Status SelectByName(const std::vector<std::string>& wanted, CsvLayout& layout) {
  constexpr size_t kRepeated = -1;
  // A column that the query does not name exactly may stand for a name in another letter case.
  const absl::flat_hash_set<std::string> exact(wanted.begin(), wanted.end());
  absl::flat_hash_map<std::pair<bool, std::string>, size_t> positions;
  for (size_t i = 0; i < layout.names.size(); ++i) {
    const std::string& name = layout.names[i];
    const bool is_exact = exact.contains(name);
    const auto [entry, is_new] =
        positions.insert({{is_exact, is_exact ? name : absl::AsciiStrToLower(name)}, i});
    if (!is_new) entry->second = kRepeated;
  }
  for (const std::string& name : wanted) {
    auto found = positions.find({true, name});
    if (found == positions.end()) found = positions.find({false, absl::AsciiStrToLower(name)});
    if (found == positions.end() || found->second == kRepeated) {
      return WithPrivateDetail(
          InvalidArgument("the file has {} column named {}",
                          found == positions.end() ? "no" : "more than one", QuoteCell(name)),
          fmt::format("line {} has {}", layout.start.line, ListNames(layout.names)));
    }
    layout.columns.push_back(found->second);
  }
  return OkStatus();
}

void SelectAll(std::span<const Row> table, CsvLayout& layout) {
  std::vector<bool> used(layout.header_cells);
  for (const Row& row : table) {
    for (size_t i = 0; i < std::min(row.extent, used.size()); ++i) {
      if (!row.cells[i].empty()) used[i] = true;
    }
  }
  for (size_t i = 0; i < used.size(); ++i) (used[i] ? layout.columns : layout.margins).push_back(i);
  layout.names.resize(layout.columns.back() + 1);
}

}  // namespace

StatusOr<CsvLayout> FindCsvLayout(std::string_view text, const CsvQuery& query) {
  ASSIGN_OR_RETURN(const Reading reading, BestReading(text, query));
  const Row& header = reading.rows[reading.header];
  // In a file of one column a comma can only be part of a number.
  const bool one_column = header.cells.size() == 1;
  CsvLayout layout{one_column ? '\t' : reading.delimiter, header.position, {}, header.cells.size()};
  if (query.header != false) {
    layout.names.assign(header.cells.begin(), header.cells.begin() + header.extent);
  }
  if (!query.columns.empty()) {
    RETURN_IF_ERROR(SelectByName(query.columns, layout));
  } else if (header.all_numbers && !query.header) {
    return InvalidArgument(
        R"(the first row holds only numbers, so it may be a header or data; add a row of names, )"
        R"(or say which in the query, with "header": true or false)");
  } else {
    SelectAll(std::span(reading.rows).subspan(reading.header), layout);
  }
  return layout;
}

}  // namespace moose
