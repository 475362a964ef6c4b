#include "worker/csv/query.h"

#include <absl/container/flat_hash_set.h>
#include <nlohmann/json.hpp>

#include "ir/memory.h"
#include "worker/csv/rows.h"

namespace moose {
namespace {

constexpr size_t kMaxQueryBytes = 1 << 24;

StatusOr<std::vector<std::string>> Names(const nlohmann::json& list, std::string_view key) {
  const Status not_names = InvalidArgument("the query's {} must be a list of names", key);
  if (!list.is_array() && !list.is_null()) return not_names;
  std::vector<std::string> names;
  absl::flat_hash_set<std::string> seen;
  for (const nlohmann::json& entry : list) {
    if (!entry.is_string()) return not_names;
    names.emplace_back(TrimCell(entry.get_ref<const std::string&>()));
    if (!seen.insert(names.back()).second) {
      return InvalidArgument("the query {} {} twice",
                             key == "categories" ? "lists" : "selects column",
                             QuoteCell(names.back()));
    }
  }
  return names;
}

}  // namespace

StatusOr<CsvQuery> CsvQuery::Parse(std::string_view json) {
  CsvQuery query;
  if (TrimCell(json).empty()) return query;
  if (json.size() > kMaxQueryBytes) {
    return InvalidArgument("the query is past the limit of {} MiB", kMaxQueryBytes >> 20);
  }
  Charge(100 * json.size());  // One byte can open an array.
  const auto object = nlohmann::json::parse(json, nullptr, /*allow_exceptions=*/false);
  if (!object.is_object()) {
    return InvalidArgument(R"(the query must be empty, or JSON like {{"select_columns": ["a"]}})");
  }
  for (const auto& [key, value] : object.items()) {
    if (key == "select_columns") {
      ASSIGN_OR_RETURN(query.columns, Names(value, key));
    } else if (key == "ids" && value.is_boolean()) {
      query.ids = value.get<bool>();
    } else if (key == "categories" && value.is_object()) {
      for (const auto& [column, texts] : value.items()) {
        ASSIGN_OR_RETURN(query.categories[std::string(TrimCell(column))], Names(texts, key));
      }
    } else if (key == "header" && value.is_boolean()) {
      query.header = value.get<bool>();
    } else if (key == "decimal" && (value == "." || value == ",")) {
      query.decimal = value == "." ? '.' : ',';
    } else {
      // A misspelt select_columns would otherwise load every column.
      return InvalidArgument(
          R"(the query's {} is not understood; it takes "select_columns": [names], )"
          R"("header": true or false, "decimal": "." or ",", "ids": true, and )"
          R"("categories": {{name: [texts]}})",
          QuoteCell(key));
    }
  }
  if (query.ids && (query.columns.size() != 1 || !query.categories.empty())) {
    return InvalidArgument("a query for ids selects one column, and has no categories");
  }
  for (const auto& [column, texts] : query.categories) {
    if (std::ranges::count(query.columns, column) > 0 && !texts.empty()) continue;
    return InvalidArgument(
        "the query's categories of {} must be of a selected column, and not empty",
        QuoteCell(column));
  }
  if (query.header == false && !query.columns.empty()) {
    return InvalidArgument("the query selects columns by name, but says that there is no header");
  }
  return query;
}

}  // namespace moose
