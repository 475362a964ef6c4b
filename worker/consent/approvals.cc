#include "worker/consent/approvals.h"

#include <absl/time/clock.h>
#include <fcntl.h>
#include <unistd.h>

#include "ir/quoting.h"
#include "worker/consent/records.h"

namespace moose {
namespace {

namespace fs = std::filesystem;

constexpr size_t kShortestName = 6;

StatusOr<Approval> Read(const fs::path& path) {
  Approval approval;
  RETURN_IF_ERROR(ReadRecord(path, [&](const Json& record) -> Status {
    ASSIGN_OR_RETURN(approval.terms, TermsFrom(record.at("terms")));
    ASSIGN_OR_RETURN(approval.granted, TimeFrom(record.at("granted")));
    ASSIGN_OR_RETURN(approval.expires, TimeFrom(record.at("expires")));
    record.at("program").get_to(approval.program);
    record.at("files").get_to(approval.files);
    record.at("runs").get_to(approval.runs);
    if (!record.at("max_runs").is_null()) approval.max_runs = record.at("max_runs").get<int64_t>();
    // Under another name, a run would be counted in one file and looked up in another.
    if (path.filename() != approval.terms.Id() + ".json" ||
        path.parent_path().filename() != approval.terms.digest) {
      return Error(StatusCode::kDataLoss, "its terms do not match its name; revoke it");
    }
    return OkStatus();
  }));
  return approval;
}

}  // namespace

std::string Approval::Lapse(const std::string& role, absl::Time now) const {
  if (now >= expires) return fmt::format("it expired at {}", TimeText(expires));
  if (max_runs && (runs.contains(role) ? runs.at(role) : 0) >= *max_runs) {
    return fmt::format("its limit of {} run{} is used up", *max_runs, *max_runs == 1 ? "" : "s");
  }
  return "";
}

Status Approvals::Write(const Approval& approval) const {
  return WriteRecord(folder_ / approval.terms.digest / (approval.terms.Id() + ".json"),
                     {{"terms", ToJson(approval.terms)},
                      {"program", approval.program},
                      {"files", approval.files},
                      {"granted", TimeText(approval.granted)},
                      {"expires", TimeText(approval.expires)},
                      {"max_runs", approval.max_runs ? Json(*approval.max_runs) : Json()},
                      {"runs", approval.runs}});
}

Status Approvals::Add(const Approval& approval) const {
  const fs::path folder = folder_ / approval.terms.digest;
  RETURN_IF_ERROR(MakeFolder(folder));
  ASSIGN_OR_RETURN(const Descriptor lock, OpenLocked(folder, O_RDONLY));
  return Write(approval);
}

StatusOr<std::vector<fs::path>> Approvals::AllFiles() const {
  std::vector<fs::path> all;
  ASSIGN_OR_RETURN(const auto digests, ListFolder(folder_));
  for (const fs::path& digest : digests) {
    ASSIGN_OR_RETURN(const auto files, ListFolder(digest));
    all.insert(all.end(), files.begin(), files.end());
  }
  return all;
}

StatusOr<std::vector<Approval>> Approvals::List(std::vector<Status>& faults) const {
  std::vector<Approval> approvals;
  ASSIGN_OR_RETURN(const auto files, AllFiles());
  for (const fs::path& file : files) {
    StatusOr<Approval> approval = Read(file);
    approval.ok() ? approvals.push_back(*std::move(approval)) : faults.push_back(approval.status());
  }
  std::ranges::stable_sort(approvals, {}, &Approval::granted);
  return approvals;
}

StatusOr<std::vector<std::string>> Approvals::Revoke(std::string_view id_or_digest) const {
  if (id_or_digest.size() < kShortestName) {
    return InvalidArgument("give at least {} characters of an id or digest", kShortestName);
  }
  ASSIGN_OR_RETURN(const auto files, AllFiles());
  std::map<std::string, std::vector<fs::path>> matches;
  for (const fs::path& file : files) {
    for (const fs::path& name : {file.stem(), file.parent_path().filename()}) {
      if (name.native().starts_with(id_or_digest)) matches[name].push_back(file);
    }
  }
  if (matches.size() != 1) {
    return InvalidArgument("{} names {} in {}; `moose approvals` lists them", Excerpt(id_or_digest),
                           matches.empty() ? "no approval" : "several approvals", folder_.string());
  }
  std::vector<std::string> ids;
  for (const fs::path& file : matches.begin()->second) {
    // Or a run that is being counted would write the file again.
    ASSIGN_OR_RETURN(const Descriptor lock, OpenLocked(file.parent_path(), O_RDONLY));
    if (unlink(file.c_str()) != 0) return SystemError("cannot remove " + file.string());
    RETURN_IF_ERROR(SyncFolder(file.parent_path()));
    ids.push_back(file.stem());
  }
  return ids;
}

StatusOr<Approval> Approvals::Find(const Terms& asked) const {
  ASSIGN_OR_RETURN(const auto files, ListFolder(folder_ / asked.digest));
  std::optional<Approval> limited;
  std::string excess, lapse;
  Status fault;
  for (const fs::path& file : files) {
    StatusOr<Approval> approval = Read(file);
    if (!approval.ok()) {
      fault = approval.status();
    } else if (std::string why = approval->terms.Excess(asked); !why.empty()) {
      excess = why;
    } else if (why = approval->Lapse(asked.role, absl::Now()); !why.empty()) {
      lapse = why;
    } else if (!approval->max_runs) {
      return approval;
    } else if (!limited || approval->expires < limited->expires) {
      limited = *std::move(approval);
    }
  }
  if (!limited) {
    if (!fault.ok()) excess = "it cannot be read";
    return WithPrivateDetail(absl::PermissionDeniedError(lapse.empty() ? excess : lapse),
                             Message(fault));
  }
  return *std::move(limited);
}

StatusOr<Approval> Approvals::Claim(const Terms& asked) const {
  const StatusOr<Descriptor> lock = OpenLocked(folder_ / asked.digest, O_RDONLY);
  if (absl::IsNotFound(lock.status())) return absl::PermissionDeniedError("");
  // Whatever errno says, this is no refusal.
  if (!lock.ok()) return absl::FailedPreconditionError(lock.status().message());
  ASSIGN_OR_RETURN(Approval approval, Find(asked));
  if (!approval.max_runs) return approval;
  ++approval.runs[asked.role];
  const Status counted = Write(approval);
  if (!counted.ok()) return absl::FailedPreconditionError(counted.message());
  return approval;
}

}  // namespace moose
