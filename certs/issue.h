#pragma once

#include <filesystem>
#include <span>
#include <string>

#include "ir/status.h"

namespace moose {

// Writes DIR/NAME.crt and DIR/NAME.key (mode 0600) for each name, with `_` for `:` in file names.
// They are signed by the folder's authority, DIR/ca.crt and DIR/ca.key, which is made if the folder
// has none. No worker needs ca.key: it only serves to add names later. Never overwrites a file, and
// leaves none behind on an error.
Status InitCertificates(const std::filesystem::path& dir, std::span<const std::string> names);

}  // namespace moose
