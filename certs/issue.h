#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "ir/status.h"

namespace moose {

// Writes DIR/NAME.crt and DIR/NAME.key (mode 0600) for each name, with `_` for `:` in file names.
// They are signed by the folder's authority, DIR/ca.crt and DIR/ca.key, which is made if the folder
// has none. No worker needs ca.key: it only serves to add names later. Never overwrites a file, and
// leaves none behind on an error.
Status InitCertificates(const std::filesystem::path& dir, std::span<const std::string> names);

// Writes DIR/NAME.key, a certificate DIR/NAME.crt that the key signs itself, for others to pin,
// and the request DIR/NAME.csr, for an authority to sign instead. Returns the certificate's
// summary.
StatusOr<std::string> MakeIdentity(const std::filesystem::path& dir, const std::string& name);

// A summary of each certificate in the folder that has its key beside it.
StatusOr<std::vector<std::string>> DescribeIdentities(const std::filesystem::path& dir);

// Whether the name can be an identity, and part of a file's name.
Status CheckName(const std::string& name);

}  // namespace moose
