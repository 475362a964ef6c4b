// An append-only log in which each record's hash covers the one before. docs/consent.md has the
// format. Any number of threads and processes may append to one log.
#pragma once

#include <absl/functional/function_ref.h>
#include <nlohmann/json_fwd.hpp>

#include <cstdint>
#include <filesystem>
#include <mutex>
#include <string>
#include <vector>

#include "ir/status.h"

namespace moose {

class Descriptor;

// The log up to the end of some record.
struct AuditPosition {
  int64_t records = 0;
  std::string hash = std::string(64, '0');
  int64_t bytes = 0;
};

class AuditLog {
 public:
  explicit AuditLog(const std::filesystem::path& state) : folder_(state / "audit") {}

  // Adds the version, number and time. The record survives a kill, but not yet a power cut.
  // Damage that it finds at the end of the log is never repaired, only put on record.
  Status Append(nlohmann::json record);

  // Puts all that was appended here on disk, and notes in the head that the log is so long.
  Status Sync();

  AuditPosition position() const;

 private:
  // These need the lock.
  Status CatchUp(const Descriptor& log, int64_t size);
  Status Write(const Descriptor& log, nlohmann::json record, std::string text);

  const std::filesystem::path folder_;
  mutable std::mutex mutex_;  // Guards what follows.
  AuditPosition end_;
  int64_t synced_records_ = 0;
};

struct AuditVerdict {
  AuditPosition end;
  std::vector<std::string> faults;  // Signs of tampering or loss; the first hundred.
  std::vector<std::string> notes;   // Records that a crash tore, which no run depended on.
};

// Hashes that were kept elsewhere. Either may be empty.
struct AuditAnchors {
  std::string expected;  // Of some record in the log.
  std::string after;     // Of the last record that was archived, which the log must follow.
};

// Shows `visit` each record that can be read, with its hash. Memory does not grow with the log.
StatusOr<AuditVerdict> VerifyAuditLog(
    const std::filesystem::path& state, const AuditAnchors& anchors,
    absl::FunctionRef<void(const nlohmann::json& record, std::string_view hash)> visit);

}  // namespace moose
