#include "worker/storage.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <optional>

#include "worker/data_file.h"
#include "worker/files.h"

namespace moose {
namespace {

namespace fs = std::filesystem;

// Compares names only, and touches no file.
std::optional<fs::path> RelativeTo(const fs::path& folder, const fs::path& path) {
  fs::path relative = path.lexically_normal().lexically_relative(folder);
  if (relative.empty() || *relative.begin() == "..") return std::nullopt;
  return relative;
}

Status Outside() {
  return Error(StatusCode::kPermissionDenied,
               "the key leads outside the storage folder; put the file beneath --storage");
}

Status NotRegular() { return InvalidArgument("not a regular file"); }

// Keys are the submitter's text, and end up in logs.
std::string Quoted(std::string_view key) { return fmt::format("{:?}", key.substr(0, 200)); }

// Where a key points: a name in an open folder.
struct Place {
  Descriptor folder;
  std::string name;
  DataFormat format;
  std::optional<mode_t> permissions;  // Of the regular file that is there now.
};

class FolderStorage : public Storage {
 public:
  FolderStorage(Descriptor root, fs::path given, fs::path resolved)
      : root_(std::move(root)), given_(std::move(given)), resolved_(std::move(resolved)) {}

  StatusOr<Tensor> Load(std::string_view key, std::string_view query, DType dtype) override {
    StatusOr<Tensor> value = Read(key, query, dtype);
    return value.ok() ? value : At(Quoted(key), value.status());
  }

  Status CheckSave(std::string_view key, const TensorType& type) override {
    return At(Quoted(key), PlaceToSave(key, type).status());
  }

  StatusOr<Publish> Prepare(std::string_view key, const Tensor& value) override {
    StatusOr<Draft> draft = Write(key, value);
    if (!draft.ok()) return At(Quoted(key), draft.status());
    return Publish([name = Quoted(key), draft = std::make_shared<Draft>(*std::move(draft))] {
      return At(name, draft->Publish());
    });
  }

  StatusOr<Reservation> Reserve(std::string_view key) override {
    StatusOr<Place> place = Find(key);
    if (!place.ok()) return At(Quoted(key), place.status());
    StatusOr<Reservation> lock = TryLockName(std::move(place->folder), place->name);
    return lock.ok() ? lock : At(Quoted(key), lock.status());
  }

 private:
  // The key's path from the root, with links resolved.
  StatusOr<fs::path> Resolve(std::string_view key) const {
    if (key.size() >= PATH_MAX || key.find('\0') != std::string_view::npos) {
      return InvalidArgument("the key is too long for a path, or holds a zero byte");
    }
    // Names are checked first, so that no answer depends on what exists outside the root.
    std::optional<fs::path> path = RelativeTo(resolved_, resolved_ / key);
    if (!path) path = RelativeTo(given_, key);
    if (!path) return Outside();
    std::error_code error;
    const fs::path target = fs::weakly_canonical(resolved_ / *path, error);
    if (error) return InvalidArgument("cannot follow the path: {}", error.message());
    path = RelativeTo(resolved_, target);
    if (!path) return Outside();
    return *path;
  }

  // Walks down from the root without following links, so a link made since Resolve leads nowhere.
  StatusOr<Place> Find(std::string_view key) const {
    ASSIGN_OR_RETURN(const DataFormat format, DataFormatOf(key));
    ASSIGN_OR_RETURN(const fs::path path, Resolve(key));
    Place place{Descriptor(-1), path.filename(), format};
    for (const fs::path& step : "." / path.parent_path()) {
      if (step.empty()) continue;
      const int parent = place.folder.valid() ? place.folder.get() : root_.get();
      Descriptor next(
          openat(parent, step.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
      if (!next.valid()) return SystemError("cannot open its folder");
      place.folder = std::move(next);
    }
    struct stat info{};
    if (fstatat(place.folder.get(), place.name.c_str(), &info, AT_SYMLINK_NOFOLLOW) == 0) {
      if (!S_ISREG(info.st_mode)) return NotRegular();
      place.permissions = info.st_mode & 0777;
    } else if (errno != ENOENT) {
      return SystemError("cannot open");
    }
    return place;
  }

  StatusOr<Tensor> Read(std::string_view key, std::string_view query, DType dtype) const {
    ASSIGN_OR_RETURN(const Place place, Find(key));
    // The file may have been swapped since Find, and opening a FIFO would block.
    const Descriptor file(openat(place.folder.get(), place.name.c_str(),
                                 O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
    struct stat info{};
    if (!file.valid() || fstat(file.get(), &info) != 0) return SystemError("cannot read");
    if (!S_ISREG(info.st_mode)) return NotRegular();
    ASSIGN_OR_RETURN(const Buffer bytes, ReadAll(file));
    return DecodeData(place.format, bytes, query, dtype);
  }

  StatusOr<Place> PlaceToSave(std::string_view key, const TensorType& type) const {
    ASSIGN_OR_RETURN(Place place, Find(key));
    RETURN_IF_ERROR(CheckEncodable(place.format, type));
    // Renaming would replace even a file that its owner has made read-only.
    const int folder = place.folder.get();
    if (faccessat(folder, ".", W_OK, 0) != 0 ||
        (place.permissions && faccessat(folder, place.name.c_str(), W_OK, 0) != 0)) {
      return SystemError("cannot write");
    }
    return place;
  }

  StatusOr<Draft> Write(std::string_view key, const Tensor& value) const {
    ASSIGN_OR_RETURN(Place place, PlaceToSave(key, value.type()));
    ASSIGN_OR_RETURN(const std::vector<Buffer> parts, EncodeData(place.format, value));
    return Draft::Write(
        std::move(place.folder), place.name, parts,
        place.permissions.value_or(place.format == DataFormat::kShares ? 0600 : 0666));
  }

  const Descriptor root_;
  const fs::path given_;  // An absolute key may start with either spelling of the root.
  const fs::path resolved_;
};

class RefusingStorage : public Storage {
 public:
  StatusOr<Tensor> Load(std::string_view key, std::string_view, DType) override {
    return Refusal(key);
  }
  Status CheckSave(std::string_view key, const TensorType&) override { return Refusal(key); }
  StatusOr<Publish> Prepare(std::string_view key, const Tensor&) override { return Refusal(key); }
  StatusOr<Reservation> Reserve(std::string_view key) override { return Refusal(key); }

 private:
  static Status Refusal(std::string_view key) {
    return Error(StatusCode::kFailedPrecondition,
                 "{}: this worker has no files; start it with --storage DIR", Quoted(key));
  }
};

}  // namespace

StatusOr<std::unique_ptr<Storage>> OpenFolderStorage(const fs::path& root) {
  const std::string what = fmt::format("cannot open the storage folder {}", root.string());
  std::error_code error;
  fs::path resolved = fs::canonical(root, error);
  if (error) return InvalidArgument("{}: {}", what, error.message());
  Descriptor folder(open(resolved.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!folder.valid()) return SystemError(what);
  return std::make_unique<FolderStorage>(
      std::move(folder), fs::absolute(root, error).lexically_normal(), std::move(resolved));
}

std::unique_ptr<Storage> NoStorage() { return std::make_unique<RefusingStorage>(); }

}  // namespace moose
