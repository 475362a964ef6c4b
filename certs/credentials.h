#pragma once

#include <absl/time/time.h>

#include <filesystem>
#include <string>
#include <string_view>

#include "certs/trust.h"
#include "ir/status.h"

namespace moose {

// What one end of a mutual-TLS connection needs.
struct Credentials {
  std::string identity;     // The first common name in the certificate's subject.
  std::string certificate;  // PEM, followed by its intermediates, if any.
  std::string private_key;  // PEM.
  absl::Time expiry;
  Trust trust;
  std::filesystem::path dir;  // Where to look for changes; empty for nowhere.
  std::filesystem::path key_file;
};

// Reads DIR/IDENTITY.crt and DIR/IDENTITY.key, where a file's name may have `_` for `:`, and whom
// the folder trusts. Refuses a certificate that peers would refuse: one that bears another name,
// is out of date or does not belong to the key, or that a lone ca.crt did not sign.
StatusOr<Credentials> LoadCredentials(const std::filesystem::path& dir, std::string_view identity);

// The same, but the folder may trust nobody, or hold faulty files of others.
StatusOr<Credentials> LoadOwnCredentials(const std::filesystem::path& dir,
                                         std::string_view identity);

}  // namespace moose
