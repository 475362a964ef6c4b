// Programs that a worker refused, kept so that its owner can review and approve them.
#pragma once

#include <absl/time/time.h>

#include <filesystem>
#include <string>
#include <vector>

#include "worker/consent/terms.h"

namespace moose {

// The oldest make room for a new one.
inline constexpr size_t kMostKeptPrograms = 64;
inline constexpr size_t kMostKeptBytes = size_t{256} << 20;

struct KeptProgram {
  std::filesystem::path folder;
  Terms asked;
  std::string name;  // Of the submitter's file.
  Format format = Format::kTextual;
  absl::Time refused;
};

// Returns the folder, which is named by the terms' id and never changes once it is there.
StatusOr<std::filesystem::path> KeepRefused(const std::filesystem::path& state, const Terms& asked,
                                            const ProgramFile& file);

StatusOr<KeptProgram> ReadKept(const std::filesystem::path& folder);
// Checks that it has the digest that was asked for.
StatusOr<std::shared_ptr<const Program>> ProgramOf(const KeptProgram& kept);

// The oldest first. Those that cannot be read are left out.
StatusOr<std::vector<KeptProgram>> ListKept(const std::filesystem::path& state);

// Drops those that the terms allow.
Status ForgetApproved(const std::filesystem::path& state, const Terms& terms);

}  // namespace moose
