#pragma once

#include <map>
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
  // "ids": the one selected column is of names, each of which gives a hash and may not repeat.
  bool ids = false;
  // "categories": for some columns, the texts that stand for 0, 1, 2 and so on.
  std::map<std::string, std::vector<std::string>> categories;
  // These two settle what a file leaves open.
  std::optional<bool> header;   // "header": whether the first row holds names.
  std::optional<char> decimal;  // "decimal": "." or ",".
};

}  // namespace moose
