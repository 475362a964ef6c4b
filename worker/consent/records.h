// What the files of a state folder have in common. They are JSON, and each states its version.
#pragma once

#include <absl/functional/function_ref.h>
#include <absl/time/time.h>
#include <nlohmann/json.hpp>

#include <filesystem>
#include <string>
#include <vector>

#include "worker/consent/terms.h"
#include "worker/files.h"

namespace moose {

using Json = nlohmann::json;

inline constexpr int kStateVersion = 1;

// In ASCII, so that no text in it can act on a terminal.
std::string Dump(const Json& json, int indent = -1);

// Adds the version, and replaces the file whole and durably.
Status WriteRecord(const std::filesystem::path& path, Json record);

// Checks the version. `take` may throw on a missing or mistyped field.
Status ReadRecord(const std::filesystem::path& path, absl::FunctionRef<Status(const Json&)> take);

Json ToJson(const Terms& terms);
StatusOr<Terms> TermsFrom(const Json& json);

// RFC 3339, in UTC, or "infinite-future".
std::string TimeText(absl::Time time);
StatusOr<absl::Time> TimeFrom(const Json& json);

// With its parents, for this user alone, and durably.
Status MakeFolder(const std::filesystem::path& path);

// Sorted, and without hidden names such as drafts. None if there is no such folder.
StatusOr<std::vector<std::filesystem::path>> ListFolder(const std::filesystem::path& path);

// Opens a file or folder and waits for flock(2) on it, which lasts as long as the descriptor.
StatusOr<Descriptor> OpenLocked(const std::filesystem::path& path, int flags);

}  // namespace moose
