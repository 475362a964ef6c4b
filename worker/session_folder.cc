#include "worker/session_folder.h"

#include <absl/time/clock.h>

#include <algorithm>
#include <thread>

#include "worker/files.h"
#include "worker/log.h"
#include "worker/session_file.h"

namespace moose {
namespace {

namespace fs = std::filesystem;

// Looking, unlike inotify, also works on network file systems and mounted volumes.
constexpr absl::Duration kLookInterval = absl::Milliseconds(250);
constexpr char kSubmitter[] = "--sessions";

}  // namespace

SessionFolder::SessionFolder(fs::path dir, std::string identity, SessionRunner& runner)
    : dir_(std::move(dir)), identity_(std::move(identity)), runner_(runner), handled_(List()) {}

bool SessionFolder::RunExisting(const std::stop_token& stop) {
  bool succeeded = true;
  for (const auto& [file, stamp] : handled_) {
    if (!file.has_parent_path() && !stop.stop_requested()) succeeded &= Run(dir_ / file, stop);
  }
  return succeeded;
}

void SessionFolder::Watch(const std::stop_token& stop) {
  for (Listing before = handled_; !stop.stop_requested(); absl::SleepFor(kLookInterval)) {
    Listing now = List();
    std::erase_if(handled_, [&](const auto& entry) { return !now.contains(entry.first); });
    for (const auto& [file, stamp] : now) {
      // A file that differs from the last look may still be being written.
      if (before[file] != stamp || handled_[file] == stamp || stop.stop_requested()) continue;
      handled_[file] = stamp;
      Run(dir_ / file, stop);
    }
    before = std::move(now);
  }
}

SessionFolder::Listing SessionFolder::List() const {
  Listing listing;
  std::error_code error, gone;
  for (fs::recursive_directory_iterator entry(dir_, fs::directory_options::skip_permission_denied,
                                              error);
       !error && entry != fs::end(entry); entry.increment(error)) {
    if (entry->path().extension() != ".session" || !entry->is_regular_file(gone)) continue;
    listing[entry->path().lexically_relative(dir_)] = {entry->last_write_time(gone),
                                                       entry->file_size(gone)};
  }
  return listing;
}

bool SessionFolder::Run(const fs::path& file, const std::stop_token& stop) {
  const StatusOr<std::vector<Job>> jobs = ReadJobs(file);
  if (!jobs.ok()) {
    Log(Severity::kError, "{} was not run: {}", file.string(), Message(jobs.status()));
    return false;
  }
  if (jobs->empty()) Log(Severity::kInfo, "{} has no role for '{}'", file.string(), identity_);
  std::atomic<bool> succeeded = true;
  std::vector<std::jthread> roles;
  for (const Job& job : *jobs) {
    roles.emplace_back([&] {
      const StatusOr<PartyResult> outcome = runner_.Run(job, stop);
      if (!outcome.ok()) {
        succeeded = false;
      } else if (!outcome->outputs.empty()) {
        Log(Severity::kWarning,
            "session '{}': nobody collects its Outputs, and logs hold no values: use Save",
            job.session_id);
      }
    });
  }
  roles.clear();
  return succeeded;
}

StatusOr<std::vector<Job>> SessionFolder::ReadJobs(const fs::path& file) {
  ASSIGN_OR_RETURN(const SessionFile session, ReadSessionFile(file));
  if (session.program.empty()) return InvalidArgument("it has no [computation] with a path");
  ASSIGN_OR_RETURN(const Buffer bytes, ReadFile(session.program));
  Job job{.session_id = session.default_session_id, .submitter = kSubmitter};
  ASSIGN_OR_RETURN(job.program, Program::Create({session.program.string(),
                                                 std::string(bytes.view()), session.format}));
  // No client looks at the certificates first, so the others are named as this worker is.
  const bool by_endpoint = std::ranges::count(session.members, identity_, &Member::endpoint) > 0;
  for (const std::string& role : job.program->graph.roles) {
    const auto found = std::ranges::find(session.members, role, &Member::role);
    if (found == session.members.end()) return InvalidArgument("nobody plays the role '{}'", role);
    Member& member = job.members.emplace_back(*found);
    if (member.identity.empty()) member.identity = by_endpoint ? member.endpoint : member.role;
  }
  if (const int run = ++runs_[job.session_id]; run > 1) job.session_id += fmt::format("#{}", run);

  std::vector<Job> jobs;
  for (const Member& member : job.members) {
    if (member.identity != identity_) continue;
    job.role = member.role;
    RETURN_IF_ERROR(runner_.Check(job));
    jobs.push_back(job);
  }
  return jobs;
}

}  // namespace moose
