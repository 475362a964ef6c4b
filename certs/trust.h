// Whom a process believes. A certificate folder says so in up to three ways:
//
//   pinned/*.crt                       each vouches for its own name, and no other
//   authorities/X.crt with X.names     an authority, for the names listed in that file
//   ca.crt                             the cluster's common authority, for every other name
#pragma once

#include <absl/time/time.h>

#include <filesystem>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "ir/status.h"

namespace moose {

inline constexpr char kPinnedFolder[] = "pinned";
inline constexpr char kAuthoritiesFolder[] = "authorities";

// The names that are listed beside an authority's certificate.
std::set<std::string> NamesOfAuthority(std::filesystem::path certificate);

struct Vouched {
  std::string identity;
  absl::Time until;  // When the first certificate of its chain expires.
};

// Immutable, and cheap to copy.
class Trust {
 public:
  // A file that cannot be read vouches for nobody, and is listed in faults().
  static Trust Load(const std::filesystem::path& dir);

  // `chain` is PEM, the peer's own certificate first. The peer has proved that it has the key.
  StatusOr<Vouched> Identify(std::string_view chain) const;

  // Whether any certificate could be accepted under this name.
  bool Admits(const std::string& name) const;

  bool empty() const;
  // Whether ca.crt is all that there is.
  bool has_only_common_authority() const;
  const std::vector<Status>& faults() const;
  // One line for each pinned certificate and authority.
  std::vector<std::string> Describe() const;

 private:
  struct Contents;
  const Contents& contents() const;

  std::shared_ptr<const Contents> contents_;
};

}  // namespace moose
