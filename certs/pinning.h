// Changes whom a certificate folder trusts. A running worker follows within a second or two.
#pragma once

#include <filesystem>
#include <span>
#include <string>

#include "ir/status.h"

namespace moose {

// Each returns a line that says what it did.

// A name may have several pins, so that its owner can change its certificate.
StatusOr<std::string> PinCertificate(const std::filesystem::path& dir,
                                     const std::filesystem::path& file);

// Trusts the authority for exactly these names.
StatusOr<std::string> TrustAuthority(const std::filesystem::path& dir,
                                     const std::filesystem::path& file,
                                     std::span<const std::string> names);

// Removes the pins and authorities with that name, or whose fingerprint starts so.
StatusOr<std::string> Unpin(const std::filesystem::path& dir, std::string_view name_or_fingerprint);

}  // namespace moose
