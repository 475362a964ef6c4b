// Whole files, by POSIX calls. Errors say why, and leave naming the file to whoever knows its name.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string_view>
#include <utility>

#include "ir/buffer.h"
#include "ir/status.h"

namespace moose {

inline constexpr int64_t kMaxFileBytes = int64_t{1} << 34;

// Owns a file descriptor, or holds a negative number.
class Descriptor {
 public:
  explicit Descriptor(int fd) : fd_(fd) {}
  Descriptor(Descriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Descriptor();

  int get() const { return fd_; }
  bool valid() const { return fd_ >= 0; }

 private:
  int fd_;
};

// "`what`: " and the meaning of errno.
Status SystemError(std::string_view what);

StatusOr<Buffer> ReadAll(const Descriptor& file, int64_t max_bytes = kMaxFileBytes);
Status WriteAll(const Descriptor& file, std::span<const Buffer> parts);

// For paths that the user of this process chose: these follow links, work on pipes, and name the
// path in their errors. A program's keys go through Storage instead.
StatusOr<Buffer> ReadFile(const std::filesystem::path& path, int64_t max_bytes = kMaxFileBytes);
Status WriteFile(const std::filesystem::path& path, std::span<const Buffer> parts);
Status WriteFile(const std::filesystem::path& path, std::string_view bytes);

// The next contents of a file, on disk but not in its place. It is removed unless it is published.
// Where the file system allows, it has no name until then, so that a crash leaves nothing either.
class Draft {
 public:
  static StatusOr<Draft> Write(Descriptor folder, std::string name, std::span<const Buffer> parts,
                               unsigned permissions);
  Draft(Draft&&) = default;
  ~Draft();

  // Replaces the file whole or not at all, and returns once that is on disk.
  Status Publish();

 private:
  Draft(Descriptor folder, std::string name);

  Descriptor folder_;        // Invalid once nothing is left to remove.
  Descriptor nameless_{-1};  // Invalid if it was written under the hidden name.
  std::string name_;
  std::string hidden_name_;
};

// Holds a lock on a name in the folder until it is dropped. Null if another has the lock.
StatusOr<std::shared_ptr<void>> TryLockName(Descriptor folder, const std::string& name);

// Publishes a file that only this user may read. These two name the path in their errors.
Status ReplaceFile(const std::filesystem::path& path, std::string_view bytes);
Status SyncFolder(const std::filesystem::path& path);

}  // namespace moose
