#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ir/status.h"

namespace moose {

// What a Load says about a CSV file, such as {"select_columns": ["age", "income"]}.
struct CsvQuery {
  static StatusOr<CsvQuery> Parse(std::string_view json);

  std::vector<std::string> columns;  // "select_columns"; empty for all.
  // These two settle what a file leaves open.
  std::optional<bool> header;   // "header": whether the first row holds names.
  std::optional<char> decimal;  // "decimal": "." or ",".
};

}  // namespace moose
