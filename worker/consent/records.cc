#include "worker/consent/records.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "worker/stored_json.h"

namespace moose {

namespace fs = std::filesystem;

std::string Dump(const Json& json, int indent) {
  return json.dump(indent, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace);
}

Status WriteRecord(const fs::path& path, Json record) {
  record["version"] = kStateVersion;
  return ReplaceFile(path, Dump(record, 2) + "\n");
}

Status ReadRecord(const fs::path& path, absl::FunctionRef<Status(const Json&)> take) {
  ASSIGN_OR_RETURN(const Buffer bytes, ReadFile(path));
  try {
    const Json record = ParseStoredJson<Json>(bytes.view());
    const int version = record.at("version");
    if (version == kStateVersion) return At(path.string(), take(record));
    return Error(StatusCode::kFailedPrecondition,
                 "{} is of format version {}, but this release reads version {}", path.string(),
                 version, kStateVersion);
  } catch (const Json::exception& error) {
    return Error(StatusCode::kDataLoss, "{} is damaged: {}", path.string(), error.what());
  }
}

Json ToJson(const Terms& terms) {
  return {{"digest", terms.digest}, {"guard", Name(terms.guard)},   {"players", terms.players},
          {"role", terms.role},     {"submitter", terms.submitter}, {"arguments", terms.arguments}};
}

StatusOr<Terms> TermsFrom(const Json& json) {
  const std::optional<Guard> guard = GuardNamed(json.at("guard").get<std::string>());
  if (!guard) return InvalidArgument("its guard setting is unknown");
  Terms terms{.guard = *guard};
  json.at("digest").get_to(terms.digest);
  json.at("players").get_to(terms.players);
  json.at("role").get_to(terms.role);
  json.at("submitter").get_to(terms.submitter);
  json.at("arguments").get_to(terms.arguments);
  return terms;
}

std::string TimeText(absl::Time time) {
  return absl::FormatTime("%Y-%m-%dT%H:%M:%E3SZ", time, absl::UTCTimeZone());
}

StatusOr<absl::Time> TimeFrom(const Json& json) {
  absl::Time time;
  if (absl::ParseTime(absl::RFC3339_full, json.get<std::string>(), &time, nullptr)) return time;
  return InvalidArgument("{} is not a time", Dump(json));
}

Status MakeFolder(const fs::path& path) {
  std::error_code error;
  if (fs::is_directory(path, error)) return OkStatus();
  const fs::path parent = path.has_parent_path() ? path.parent_path() : ".";
  if (parent == path) return InvalidArgument("cannot create a folder in {}", path.string());
  RETURN_IF_ERROR(MakeFolder(parent));
  if (mkdir(path.c_str(), S_IRWXU) != 0 && errno != EEXIST) {
    return SystemError(fmt::format("cannot create {}", path.string()));
  }
  return SyncFolder(parent);
}

StatusOr<std::vector<fs::path>> ListFolder(const fs::path& path) {
  std::vector<fs::path> paths;
  std::error_code error;
  for (fs::directory_iterator entry(path, error); !error && entry != fs::end(entry);
       entry.increment(error)) {
    if (!entry->path().filename().native().starts_with('.')) paths.push_back(entry->path());
  }
  if (error && error != std::errc::no_such_file_or_directory) {
    return Error(StatusCode::kFailedPrecondition, "cannot list {}: {}", path.string(),
                 error.message());
  }
  std::ranges::sort(paths);
  return paths;
}

StatusOr<Descriptor> OpenLocked(const fs::path& path, int flags) {
  Descriptor file(open(path.c_str(), flags | O_CLOEXEC, S_IRUSR | S_IWUSR));
  if (!file.valid()) return SystemError(fmt::format("cannot open {}", path.string()));
  while (flock(file.get(), LOCK_EX) != 0) {
    if (errno != EINTR) return SystemError(fmt::format("cannot lock {}", path.string()));
  }
  return file;
}

}  // namespace moose
