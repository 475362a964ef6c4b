#include "worker/files.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstring>
#include <system_error>

#include "ir/crypto.h"

namespace moose {
namespace {

// The one way to give a nameless file a name without privileges.
constexpr char kOpenFiles[] = "/proc/self/fd/";

}  // namespace

Descriptor::~Descriptor() {
  if (valid()) close(fd_);
}

Status SystemError(std::string_view what) {
  const int number = errno;
  StatusCode code = absl::ErrnoToStatusCode(number);
  // Parties take kOutOfRange for a tripped guard.
  if (code == StatusCode::kOutOfRange) code = StatusCode::kResourceExhausted;
  return Error(code, "{}: {}", what, std::generic_category().message(number));
}

StatusOr<Buffer> ReadAll(const Descriptor& file, int64_t max_bytes) {
  const auto too_large = [&] {
    return InvalidArgument("the file is past the limit of {} MiB", max_bytes >> 20);
  };
  struct stat info{};
  if (fstat(file.get(), &info) != 0) return SystemError("cannot read");
  if (info.st_size > max_bytes) return too_large();

  // The spare room finds the end of a regular file without a second buffer. Pipes state no size.
  Buffer buffer = Buffer::Allocate(info.st_size + 4096);
  int64_t size = 0;
  while (true) {
    const ssize_t count = read(file.get(), buffer.data() + size, buffer.size() - size);
    if (count == 0) return buffer.Slice(0, size);
    if (count < 0 && errno != EINTR) return SystemError("cannot read");
    size += std::max<ssize_t>(count, 0);
    if (size > max_bytes) return too_large();
    if (size == buffer.size()) {
      Buffer larger = Buffer::Allocate(std::min(2 * size, max_bytes + 1));
      std::memcpy(larger.data(), buffer.data(), size);
      buffer = std::move(larger);
    }
  }
}

Status WriteAll(const Descriptor& file, std::span<const Buffer> parts) {
  for (const Buffer& part : parts) {
    for (std::string_view rest = part.view(); !rest.empty();) {
      const ssize_t count = write(file.get(), rest.data(), rest.size());
      if (count < 0 && errno != EINTR) return SystemError("cannot write");
      rest.remove_prefix(std::max<ssize_t>(count, 0));
    }
  }
  return OkStatus();
}

StatusOr<Buffer> ReadFile(const std::filesystem::path& path, int64_t max_bytes) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  StatusOr<Buffer> bytes = file.valid() ? ReadAll(file, max_bytes) : SystemError("cannot read");
  return bytes.ok() ? bytes : At(path.string(), bytes.status());
}

Status WriteFile(const std::filesystem::path& path, std::span<const Buffer> parts) {
  const Descriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
  const Status status = file.valid() ? WriteAll(file, parts) : SystemError("cannot write");
  return At(path.string(), status);
}

Status WriteFile(const std::filesystem::path& path, std::string_view bytes) {
  return WriteFile(path, std::array{Buffer::CopyOf(bytes)});
}

Draft::Draft(Descriptor folder, std::string name)
    : folder_(std::move(folder)),
      name_(std::move(name)),
      hidden_name_(fmt::format(".moose-{}.tmp", ToHex(RandomBytes(8)))) {}

Draft::~Draft() {
  if (folder_.valid()) unlinkat(folder_.get(), hidden_name_.c_str(), 0);
}

StatusOr<Draft> Draft::Write(Descriptor folder, std::string name, std::span<const Buffer> parts,
                             unsigned permissions) {
  Draft draft(std::move(folder), std::move(name));
  const int at = draft.folder_.get();
  Descriptor file(access(kOpenFiles, X_OK) == 0
                      ? openat(at, ".", O_WRONLY | O_TMPFILE | O_CLOEXEC, permissions)
                      : -1);
  const bool is_nameless = file.valid();
  if (!is_nameless) {
    file = Descriptor(openat(at, draft.hidden_name_.c_str(),
                             O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, permissions));
  }
  if (!file.valid()) return SystemError("cannot write");
  RETURN_IF_ERROR(WriteAll(file, parts));
  if (fsync(file.get()) != 0) return SystemError("cannot write");
  if (is_nameless) draft.nameless_ = std::move(file);
  return draft;
}

Status Draft::Publish() {
  const int at = folder_.get();
  // A link cannot replace a file, so it still takes the hidden name for a moment.
  if (nameless_.valid() && linkat(AT_FDCWD, (kOpenFiles + std::to_string(nameless_.get())).c_str(),
                                  at, hidden_name_.c_str(), AT_SYMLINK_FOLLOW) != 0) {
    return SystemError("cannot write");
  }
  if (renameat(at, hidden_name_.c_str(), at, name_.c_str()) != 0 || fsync(at) != 0) {
    return SystemError("cannot write");
  }
  folder_ = Descriptor(-1);
  return OkStatus();
}

Status ReplaceFile(const std::filesystem::path& path, std::string_view bytes) {
  Descriptor folder(open(("." / path).parent_path().c_str(), O_RDONLY | O_CLOEXEC));
  if (!folder.valid()) return SystemError("cannot write " + path.string());
  StatusOr<Draft> draft = Draft::Write(std::move(folder), path.filename(),
                                       std::array{Buffer::CopyOf(bytes)}, S_IRUSR | S_IWUSR);
  return At(path.string(), draft.ok() ? draft->Publish() : draft.status());
}

Status SyncFolder(const std::filesystem::path& path) {
  const Descriptor folder(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (folder.valid() && fsync(folder.get()) == 0) return OkStatus();
  return SystemError("cannot write " + path.string());
}

// The file itself cannot hold the lock, since each save replaces it.
StatusOr<std::shared_ptr<void>> TryLockName(Descriptor folder, const std::string& name) {
  struct Lock {
    Descriptor folder;
    Descriptor file;
    std::string name;
  };
  std::string lock_name = fmt::format(".{}.lock", name.substr(0, NAME_MAX / 2));
  Descriptor file(openat(folder.get(), lock_name.c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC,
                         S_IRUSR | S_IWUSR));
  if (!file.valid()) return SystemError("cannot write");
  if (flock(file.get(), LOCK_EX | LOCK_NB) != 0) {
    if (errno == EWOULDBLOCK) return nullptr;
    return SystemError("cannot lock");
  }
  // Its last holder may have removed it since we opened it.
  if (struct stat info{}; fstat(file.get(), &info) != 0 || info.st_nlink == 0) return nullptr;
  return std::shared_ptr<void>(new Lock{std::move(folder), std::move(file), std::move(lock_name)},
                               [](Lock* lock) {
                                 unlinkat(lock->folder.get(), lock->name.c_str(), 0);
                                 delete lock;
                               });
}

}  // namespace moose
