#include "worker/consent/audit_log.h"

#include <absl/time/clock.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <fstream>

#include "ir/crypto.h"
#include "worker/consent/records.h"

namespace moose {
namespace {

namespace fs = std::filesystem;

constexpr char kLogFile[] = "log.jsonl";
constexpr char kHeadFile[] = "head.json";
// The head is overwritten in place, which within one sector is atomic and needs no fsync: a head
// that lags behind the log is still true.
constexpr int kHeadBytes = 256;
constexpr size_t kMostFindings = 100;
constexpr int64_t kMostRecords = int64_t{1} << 62;  // So that counting on cannot overflow.

// A line is {"hash":"HASH","record":RECORD}, so that its hash covers bytes and not their meaning.
constexpr std::string_view kBeforeHash = R"({"hash":")", kBeforeRecord = R"(","record":)";
constexpr size_t kHashSize = 64;

std::string HashOf(std::string_view previous, std::string_view text) {
  return ToHex(Sha256().Add(previous).Add(text).Finish());
}

struct Entry {
  std::string hash;
  std::string_view text;
  Json record;
  int64_t number;
};

std::optional<Entry> ParseLine(std::string_view line) {
  constexpr size_t kHashEnd = kBeforeHash.size() + kHashSize;
  constexpr size_t kStart = kHashEnd + kBeforeRecord.size();
  if (line.size() < kStart + 2 || !line.starts_with(kBeforeHash) || !line.ends_with("}\n") ||
      !line.substr(kHashEnd).starts_with(kBeforeRecord)) {
    return std::nullopt;
  }
  const std::string_view text = line.substr(kStart, line.size() - kStart - 2);
  Json record = Json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (!record.is_object() || !record["number"].is_number_unsigned()) return std::nullopt;
  const int64_t number = record["number"];
  if (number < 0 || number > kMostRecords) return std::nullopt;
  return Entry{std::string(line.substr(kBeforeHash.size(), kHashSize)), text, std::move(record),
               number};
}

// Each line of the bytes from `start` to `end`, with its line break if it has one.
Status ForEachLine(const fs::path& path, int64_t start, int64_t end,
                   absl::FunctionRef<Status(const std::string&)> take) {
  std::ifstream file(path, std::ios::binary);
  file.seekg(start);
  for (std::string line; start < end; start += std::ssize(line)) {
    if (!std::getline(file, line)) return SystemError("cannot read " + path.string());
    if (!file.eof()) line += '\n';
    line.resize(std::min(std::ssize(line), end - start));
    RETURN_IF_ERROR(take(line));
  }
  return OkStatus();
}

StatusOr<int64_t> SizeOf(const Descriptor& log) {
  struct stat info{};
  if (fstat(log.get(), &info) != 0) return SystemError("cannot read the audit log");
  return info.st_size;
}

StatusOr<AuditPosition> ReadHead(const fs::path& folder) {
  AuditPosition head;
  RETURN_IF_ERROR(ReadRecord(folder / kHeadFile, [&](const Json& record) {
    head = {record.at("records"), record.at("hash"), record.at("bytes")};
    const bool fits = head.records >= 0 && head.records <= kMostRecords && head.bytes >= 0 &&
                      head.hash.size() == kHashSize;
    return fits ? OkStatus() : Error(StatusCode::kDataLoss, "it is damaged");
  }));
  return head;
}

std::string HeadText(const AuditPosition& head) {
  const Json record = {{"version", kStateVersion},
                       {"records", head.records},
                       {"hash", head.hash},
                       {"bytes", head.bytes}};
  return fmt::format("{:<{}}\n", Dump(record), kHeadBytes - 1);
}

class Verifier {
 public:
  Verifier(StatusOr<AuditPosition> head, const AuditAnchors& anchors)
      : head_(std::move(head)),
        expected_(anchors.expected),
        met_expected_(expected_.empty()),
        follows_archive_(!anchors.after.empty()) {
    if (!follows_archive_) return;
    verdict_.end.hash = anchors.after;
    if (head_.ok() && head_->hash == anchors.after) verdict_.end.records = head_->records;
  }

  std::optional<Entry> Take(const std::string& line) {
    ++line_;
    std::optional<Entry> entry = ParseLine(line);
    if (!entry) {
      if (unreadable_.empty()) first_unreadable_ = line_;
      unreadable_ += line;
      return entry;
    }
    if (!unreadable_.empty()) ExplainUnreadable(entry->record);
    AuditPosition& end = verdict_.end;
    if (std::exchange(follows_archive_, false)) {
      if (entry->hash != HashOf(end.hash, entry->text)) {
        Fault("line {}: record {} does not follow the archived record {}", line_, entry->number,
              end.hash);
      }
    } else if (entry->number > end.records + 1) {
      Fault("line {}: records {} to {} are missing", line_, end.records + 1, entry->number - 1);
    } else if (entry->number <= end.records) {
      Fault("line {}: record {} comes after record {}", line_, entry->number, end.records);
    } else if (entry->hash != HashOf(end.hash, entry->text)) {
      Fault("line {}: record {} does not match its hash: it, or the one before, was changed", line_,
            entry->number);
    }
    if (entry->record["event"] == "head_lost") {
      Fault("line {}: the head was missing or damaged, so records before may be too", line_);
    }
    if (head_.ok() && entry->number == head_->records && entry->hash != head_->hash) {
      Fault("line {}: record {} is not the one that the head names", line_, entry->number);
    }
    met_expected_ |= entry->hash == expected_;
    end.records = entry->number;
    end.hash = entry->hash;
    return entry;
  }

  AuditVerdict Finish(int64_t size) && {
    verdict_.end.bytes = size;
    if (!head_.ok()) {
      Fault("without a head, the end may have been cut off unseen: {}", Message(head_.status()));
    } else if (verdict_.end.records < head_->records) {
      Fault("the log is cut short: it ends with record {}, but had {}", verdict_.end.records,
            head_->records);
    } else if (!unreadable_.empty()) {
      NoteTorn();
    }
    if (!met_expected_) Fault("no record has the hash {}: the log was cut or replaced", expected_);
    return std::move(verdict_);
  }

 private:
  template <typename... Args>
  void Fault(fmt::format_string<Args...> format, const Args&... args) {
    if (verdict_.faults.size() == kMostFindings) return;
    verdict_.faults.push_back(fmt::vformat(format, fmt::make_format_args(args...)));
  }

  void NoteTorn() {
    if (verdict_.notes.size() == kMostFindings) return;
    verdict_.notes.push_back(fmt::format(
        "line {}: a record is torn, as after a crash or on a full disk", first_unreadable_));
  }

  void ExplainUnreadable(const Json& next) {
    if (next.value("unreadable", Json()) == HashOf("", unreadable_)) {
      NoteTorn();
    } else {
      Fault("line {}: this is not a record", first_unreadable_);
    }
    unreadable_.clear();
  }

  const StatusOr<AuditPosition> head_;
  const std::string_view expected_;
  bool met_expected_;
  bool follows_archive_;  // Until the first record.
  AuditVerdict verdict_;
  int64_t line_ = 0, first_unreadable_ = 0;
  std::string unreadable_;
};

}  // namespace

Status AuditLog::Append(Json record) {
  const std::lock_guard lock(mutex_);
  if (end_.records == 0) RETURN_IF_ERROR(MakeFolder(folder_));
  ASSIGN_OR_RETURN(const Descriptor log,
                   OpenLocked(folder_ / kLogFile, O_WRONLY | O_APPEND | O_CREAT));
  ASSIGN_OR_RETURN(const int64_t size, SizeOf(log));
  if (end_.records == 0 || size != end_.bytes) RETURN_IF_ERROR(CatchUp(log, size));
  return Write(log, std::move(record), "");
}

// The chain goes on from the latest record that is known to have been there, so a cut stays
// visible.
Status AuditLog::CatchUp(const Descriptor& log, int64_t size) {
  const StatusOr<AuditPosition> head = ReadHead(folder_);
  const bool head_is_lost = absl::IsNotFound(head.status()) || absl::IsDataLoss(head.status());
  if (!head.ok() && !head_is_lost) return head.status();
  if (head.ok() && head->records > end_.records) end_ = *head;

  std::string unreadable;
  RETURN_IF_ERROR(ForEachLine(folder_ / kLogFile, end_.bytes <= size ? end_.bytes : 0, size,
                              [&](const std::string& line) {
                                const std::optional<Entry> entry = ParseLine(line);
                                entry ? unreadable.clear() : void(unreadable += line);
                                if (entry && entry->number > end_.records) {
                                  end_.records = entry->number;
                                  end_.hash = entry->hash;
                                }
                                return OkStatus();
                              }));
  // Until all is on record, the next Append must come here again.
  AuditPosition before = std::exchange(end_, {end_.records, end_.hash, size});
  Status status;
  if (!unreadable.empty()) {
    // A bare line break could make a whole record of one that lacks nothing else.
    const std::string close = unreadable.ends_with('\n') ? "" : " torn\n";
    status = Write(log, {{"event", "torn"}, {"unreadable", HashOf("", unreadable + close)}}, close);
  }
  if (status.ok() && head_is_lost) {
    if (end_.records > 0) status = Write(log, {{"event", "head_lost"}}, "");
    if (status.ok()) status = ReplaceFile(folder_ / kHeadFile, HeadText({}));
  }
  if (!status.ok()) end_.bytes = std::min(before.bytes, size - std::ssize(unreadable));
  return status;
}

Status AuditLog::Write(const Descriptor& log, Json record, std::string text) {
  record["version"] = kStateVersion;
  record["number"] = end_.records + 1;
  record["time"] = TimeText(absl::Now());
  const std::string body = Dump(record);
  std::string hash = HashOf(end_.hash, body);
  text += fmt::format("{}{}{}{}}}\n", kBeforeHash, hash, kBeforeRecord, body);
  if (const Status status = WriteAll(log, std::array{Buffer::CopyOf(text)}); !status.ok()) {
    return At((folder_ / kLogFile).string(), status);
  }
  end_ = {end_.records + 1, std::move(hash), end_.bytes + std::ssize(text)};
  return OkStatus();
}

Status AuditLog::Sync() {
  AuditPosition target;
  {
    const std::lock_guard lock(mutex_);
    if (synced_records_ >= end_.records) return OkStatus();
    target = end_;
  }
  // Under no lock, so that other sessions do not wait for the disk.
  const fs::path path = folder_ / kLogFile;
  const Descriptor unlocked(open(path.c_str(), O_WRONLY | O_CLOEXEC));
  if (!unlocked.valid() || fdatasync(unlocked.get()) != 0) {
    return SystemError("cannot write " + path.string());
  }
  const std::lock_guard lock(mutex_);
  ASSIGN_OR_RETURN(const Descriptor log, OpenLocked(path, O_RDONLY));
  const StatusOr<AuditPosition> head = ReadHead(folder_);
  // A lost head is left for the next writer that starts to put on record.
  if (head.ok() && head->records < target.records) {
    const Descriptor file(open((folder_ / kHeadFile).c_str(), O_WRONLY | O_CLOEXEC));
    if (!file.valid()) return SystemError("cannot write the audit log's head");
    RETURN_IF_ERROR(WriteAll(file, std::array{Buffer::CopyOf(HeadText(target))}));
  }
  synced_records_ = std::max(synced_records_, target.records);
  return OkStatus();
}

AuditPosition AuditLog::position() const {
  const std::lock_guard lock(mutex_);
  return end_;
}

StatusOr<AuditVerdict> VerifyAuditLog(
    const fs::path& state, const AuditAnchors& anchors,
    absl::FunctionRef<void(const Json& record, std::string_view hash)> visit) {
  const fs::path folder = state / "audit";
  StatusOr<AuditPosition> head;
  int64_t size = 0;
  {
    const StatusOr<Descriptor> log = OpenLocked(folder / kLogFile, O_RDONLY);
    head = ReadHead(folder);
    if (log.ok()) {
      ASSIGN_OR_RETURN(size, SizeOf(*log));
    } else if (!absl::IsNotFound(log.status()) || !head.ok()) {
      return log.status();
    }
  }
  Verifier verifier(std::move(head), anchors);
  RETURN_IF_ERROR(ForEachLine(folder / kLogFile, 0, size, [&](const std::string& line) {
    std::optional<Entry> entry = verifier.Take(line);
    if (!entry) return OkStatus();
    if (const Json& version = entry->record["version"]; version > kStateVersion) {
      return Error(StatusCode::kFailedPrecondition,
                   "record {} is of format version {}, but this release reads version {}",
                   entry->number, Dump(version), kStateVersion);
    }
    visit(entry->record, entry->hash);
    return OkStatus();
  }));
  return std::move(verifier).Finish(size);
}

}  // namespace moose
