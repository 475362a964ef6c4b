#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "ir/status.h"

namespace moose {

// A worker's TOML configuration as the flags that it stands for, without their dashes. The table
// `[peers]` gives one `peer` for each entry.
StatusOr<std::map<std::string, std::vector<std::string>>> ParseConfig(std::string_view toml);

}  // namespace moose
