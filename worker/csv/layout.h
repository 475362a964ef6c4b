// Finds a CSV file's delimiter, its header and the selected columns, from its first rows.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "worker/csv/query.h"
#include "worker/csv/rows.h"

namespace moose {

struct CsvLayout {
  char delimiter = ',';
  CsvPosition start;  // Of the header, or of the first row if there is none.
  // One for each column up to the last in use. Empty where the header gives none.
  std::vector<std::string> names;
  size_t header_cells = 0;      // More than `names` if the header ends in empty cells.
  std::vector<size_t> columns;  // The selected positions, in the order asked for.
  // Positions that are left out because they have neither a name nor, so far, a value.
  std::vector<size_t> margins;
};

StatusOr<CsvLayout> FindCsvLayout(std::string_view text, const CsvQuery& query);

}  // namespace moose
