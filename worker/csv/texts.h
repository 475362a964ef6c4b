#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <string>
#include <string_view>
#include <vector>

#include "ir/dtype.h"
#include "worker/csv/query.h"

namespace moose {

// Turns the cells of a query's ids and categories into numbers.
class CsvTexts {
 public:
  explicit CsvTexts(const CsvQuery& query);

  // Whether the selected column at that position holds text.
  bool Has(size_t position) const {
    return ids_ || (position < codes_.size() && !codes_[position].empty());
  }

  // Writes one element. Refuses a category that is not listed and an id that was there before, in
  // words that follow the column's name.
  Status Read(size_t position, std::string_view cell, DType dtype, std::byte* element);

 private:
  bool ids_;
  std::vector<absl::flat_hash_map<std::string, std::string>> codes_;
  absl::flat_hash_set<std::pair<uint64_t, uint64_t>> seen_;
};

}  // namespace moose
