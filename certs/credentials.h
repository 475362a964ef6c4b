#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "ir/status.h"

namespace moose {

// What one end of a mutual-TLS connection needs. All but the identity are PEM.
struct Credentials {
  std::string identity;  // The first common name in the certificate's subject.
  std::string authorities;
  std::string certificate;  // Followed by its intermediates, if any.
  std::string private_key;
};

// Reads DIR/ca.crt, DIR/IDENTITY.crt and DIR/IDENTITY.key, where a file's name may have `_` for
// `:`. Refuses a certificate that peers would refuse: one that bears another name, is out of date,
// is not signed by ca.crt or does not belong to the key.
StatusOr<Credentials> LoadCredentials(const std::filesystem::path& dir, std::string_view identity);

}  // namespace moose
