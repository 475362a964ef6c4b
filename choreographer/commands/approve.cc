// approve, approvals and revoke.
#include <absl/strings/numbers.h>
#include <absl/time/clock.h>
#include <grp.h>
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#include <iostream>

#include "choreographer/commands/proposal.h"
#include "worker/consent/approvals.h"
#include "worker/consent/audit_log.h"
#include "worker/consent/records.h"
#include "worker/consent/refusals.h"

namespace moose {
namespace {

namespace fs = std::filesystem;

StatusOr<absl::Time> ParseExpiry(const std::string& text, absl::Time now) {
  absl::Time time = absl::InfiniteFuture();
  if (text.empty()) return time;
  absl::Duration length;
  if (int days = 0;
      text.ends_with('d') && absl::SimpleAtoi(text.substr(0, text.size() - 1), &days)) {
    time = now + days * absl::Hours(24);
  } else if (absl::ParseDuration(text, &length)) {
    time = now + length;
  } else if (!absl::ParseTime("%Y-%m-%d", text, &time, nullptr) &&
             !absl::ParseTime(absl::RFC3339_full, text, &time, nullptr)) {
    return InvalidArgument(
        "--expires {}: give a length such as 90m, 12h or 30d, a date such as 2030-01-31, or a time "
        "such as 2030-01-31T17:00:00+01:00",
        Shown(text));
  }
  if (time > now) return time;
  return InvalidArgument("--expires {}: that is not in the future", Shown(text));
}

std::string UserName() {
  const passwd* user = getpwuid(getuid());
  return user != nullptr ? user->pw_name : fmt::to_string(getuid());
}

// What root wrote in the worker's folder, the worker could not read. Returns who is acting.
StatusOr<std::string> ActAsOwnerOf(const std::string& state) {
  std::string user = UserName();
  struct stat info{};
  if (stat(state.c_str(), &info) != 0) return SystemError("--state " + state);
  if (!S_ISDIR(info.st_mode)) return InvalidArgument("--state {}: it is not a folder", state);
  if (info.st_uid == geteuid()) return user;
  if (setgroups(0, nullptr) == 0 && setgid(info.st_gid) == 0 && setuid(info.st_uid) == 0) {
    return user;
  }
  return Error(StatusCode::kPermissionDenied,
               "--state {} belongs to user {}; run this command as that user, or as root", state,
               info.st_uid);
}

Status Record(const fs::path& state, Json record) {
  AuditLog audit(state);
  RETURN_IF_ERROR(audit.Append(std::move(record)));
  return audit.Sync();
}

// So that the digest in the audit log can still be read as a program years later.
Status KeepCopy(const fs::path& state, const Proposal& proposal) {
  RETURN_IF_ERROR(MakeFolder(state / "programs"));
  return ReplaceFile(state / "programs" / (proposal.terms.digest + ".moose"),
                     proposal.program->file.bytes);
}

std::vector<std::string> DescribeFiles(const Proposal& proposal) {
  std::vector<std::string> lines;
  for (const FileUse& use : FileUses(*proposal.program)) {
    const std::string& role = proposal.program->graph.roles[use.role];
    if (!proposal.terms.role.empty() && role != proposal.terms.role) continue;
    lines.push_back(fmt::format("{} {} {}", Shown(role), use.query ? "reads" : "writes",
                                DescribeKey(use, proposal.terms)));
    if (use.query) lines.back() += fmt::format(" ({})", DescribeColumns(use, proposal.terms));
  }
  return lines;
}

// Without --as, the argument may be another party's, and none of this one's business.
Status CheckArgumentsAreListed(const Proposal& proposal) {
  for (const std::string& name : FileArguments(*proposal.program, proposal.terms.role)) {
    if (proposal.terms.arguments.contains(name)) continue;
    const std::string lack = fmt::format(
        "the argument {0} names a file or its columns, and the party that has the file refuses "
        "any value that is not listed with --allow {0}=VALUE",
        Shown(name));
    if (!proposal.terms.role.empty()) return InvalidArgument("{}", lack);
    std::cerr << "warning: " << lack << "\n";
  }
  return OkStatus();
}

std::string Field(std::string_view name, std::string_view value) {
  return fmt::format("  {:<11}{}\n", name, value);
}

std::string DescribeTerms(const std::string& program, const Terms& terms) {
  std::vector<std::string> players;
  for (const auto& [role, identities] : terms.players) {
    players.push_back(fmt::format("{} = {}", Shown(role), DescribeChoices(identities)));
  }
  return Field("program", fmt::format("{}, guard {}", Shown(program), Name(terms.guard))) +
         Field("digest", terms.digest) + Field("roles", fmt::to_string(fmt::join(players, ", "))) +
         (terms.role.empty() ? "" : Field("as", Shown(terms.role))) +
         Field("submitter",
               terms.submitter.empty() ? "any that the worker admits" : Shown(terms.submitter));
}

int64_t RunsOf(const Approval& approval) {
  int64_t most = 0;
  for (const auto& [role, runs] : approval.runs) most = std::max(most, runs);
  return most;
}

std::string_view StateOf(const Approval& approval) {
  if (absl::Now() >= approval.expires) return "expired";
  return approval.max_runs && RunsOf(approval) >= *approval.max_runs ? "used up" : "valid";
}

std::string Describe(const Approval& approval) {
  std::string text = fmt::format("Approval {}: {}\n", approval.terms.Id(), StateOf(approval)) +
                     DescribeTerms(approval.program, approval.terms);
  for (const std::string& line : approval.files) {
    text += Field(&line == approval.files.data() ? "files" : "", line);
  }
  const bool expires = approval.expires != absl::InfiniteFuture();
  return text + Field("expires", expires ? TimeText(approval.expires) : "never") +
         Field("runs", approval.max_runs
                           ? fmt::format("{} of {} used", RunsOf(approval), *approval.max_runs)
                           : "no limit");
}

Json Summary(const Approval& approval) {
  Json json = ToJson(approval.terms);
  const bool expires = approval.expires != absl::InfiniteFuture();
  json.update({{"approval", approval.terms.Id()},
               {"program", approval.program},
               {"files", approval.files},
               {"expires", expires ? Json(TimeText(approval.expires)) : Json()},
               {"max_runs", approval.max_runs ? Json(*approval.max_runs) : Json()}});
  return json;
}

}  // namespace

Status ApproveCommand(const ConsentFlags& flags) {
  ASSIGN_OR_RETURN(const Proposal proposal, ReadProposal(flags.proposal));
  RETURN_IF_ERROR(CheckArgumentsAreListed(proposal));
  Approval approval{proposal.terms, proposal.name, DescribeFiles(proposal), absl::Now()};
  ASSIGN_OR_RETURN(approval.expires, ParseExpiry(flags.expires, approval.granted));
  approval.max_runs = flags.runs;

  if (std::error_code error; !fs::exists(flags.state, error)) {
    RETURN_IF_ERROR(MakeFolder(flags.state));
    std::cerr << fmt::format("note: created {0}; the worker needs --state {0}\n", flags.state);
  }
  ASSIGN_OR_RETURN(const std::string user, ActAsOwnerOf(flags.state));
  RETURN_IF_ERROR(KeepCopy(flags.state, proposal));
  // In the log first, so that no run is ever under an approval that the log lacks.
  Json record = Summary(approval);
  record.update({{"event", "approved"}, {"user", user}});
  RETURN_IF_ERROR(Record(flags.state, std::move(record)));
  RETURN_IF_ERROR(Approvals(flags.state).Add(approval));
  std::cout << Describe(approval);

  // Each approval stands alone, so a new and narrower one takes nothing back.
  std::vector<Status> unreadable;
  ASSIGN_OR_RETURN(const auto all, Approvals(flags.state).List(unreadable));
  for (const Approval& other : all) {
    if (other.terms.digest != approval.terms.digest || other.terms.Id() == approval.terms.Id() ||
        StateOf(other) != "valid") {
      continue;
    }
    std::cerr << fmt::format("note: approval {} of this program, on other terms, is valid too\n",
                             other.terms.Id());
  }
  return ForgetApproved(flags.state, approval.terms);
}

Status ApprovalsCommand(const ConsentFlags& flags) {
  if (std::error_code error; !fs::is_directory(flags.state, error)) {
    return InvalidArgument("--state {}: there is no such folder", flags.state);
  }
  std::vector<Status> faults;
  ASSIGN_OR_RETURN(const auto approvals, Approvals(flags.state).List(faults));
  ASSIGN_OR_RETURN(const auto refused, ListKept(flags.state));
  Json json = {{"approvals", Json::array()}, {"refused", Json::array()}};
  std::vector<std::string> paragraphs;
  for (const Approval& approval : approvals) {
    paragraphs.push_back(Describe(approval));
    json["approvals"]
        .emplace_back(Summary(approval))
        .update({{"state", StateOf(approval)},
                 {"granted", TimeText(approval.granted)},
                 {"runs", approval.max_runs ? Json(RunsOf(approval)) : Json()}});
  }
  if (approvals.empty()) paragraphs.emplace_back("There are no approvals.\n");
  for (const KeptProgram& kept : refused) {
    paragraphs.push_back(
        fmt::format("Refused at {}, and kept for review\n", TimeText(kept.refused)) +
        DescribeTerms(kept.name, kept.asked) + Field("folder", kept.folder.string()));
    json["refused"]
        .emplace_back(ToJson(kept.asked))
        .update(
            {{"program", kept.name}, {"folder", kept.folder}, {"refused", TimeText(kept.refused)}});
  }
  std::cout << (flags.json ? Dump(json, 2) + "\n" : fmt::to_string(fmt::join(paragraphs, "\n")));
  return faults.empty() ? OkStatus() : faults.front();
}

Status RevokeCommand(const ConsentFlags& flags) {
  ASSIGN_OR_RETURN(const std::string user, ActAsOwnerOf(flags.state));
  // Before the log, so that revoking works on a full disk.
  ASSIGN_OR_RETURN(const auto ids, Approvals(flags.state).Revoke(flags.revoked));
  for (const std::string& id : ids) std::cout << fmt::format("Revoked approval {}.\n", id);
  for (const std::string& id : ids) {
    RETURN_IF_ERROR(Record(flags.state, {{"event", "revoked"}, {"approval", id}, {"user", user}}));
  }
  return OkStatus();
}

}  // namespace moose
