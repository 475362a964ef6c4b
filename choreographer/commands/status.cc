#include <nlohmann/json.hpp>

#include <iostream>

#include "choreographer/commands/commands.h"
#include "choreographer/remote_runtime.h"
#include "ir/quoting.h"
#include "worker/session_file.h"

namespace moose {
namespace {

constexpr absl::Duration kTimeout = absl::Seconds(4);

std::string Utc(absl::Time time) {
  return absl::FormatTime("%Y-%m-%dT%H:%M:%SZ", time, absl::UTCTimeZone());
}

// A worker that answers, but as somebody else, could not play the role.
Status CheckIdentity(const Member& member, const WorkerStatus& worker) {
  const bool fits = member.identity.empty()
                        ? worker.identity == member.role || worker.identity == member.endpoint
                        : worker.identity == member.identity;
  if (fits || member.role.empty()) return OkStatus();
  return InvalidArgument("the worker there is {}, which is not this role's identity",
                         Excerpt(worker.identity));
}

void PrintReadably(const Member& member, const StatusOr<WorkerStatus>& worker) {
  std::cout << (member.role.empty() ? "" : SpellRole(member.role) + " at ") << member.endpoint
            << ": ";
  if (!worker.ok()) {
    std::cout << "NOT READY: " << Message(worker.status()) << "\n";
    return;
  }
  std::cout << fmt::format(
      "ready\n  identity {}, version {}, up for {}\n  {}\n  {} running\n",
      Excerpt(worker->identity), Excerpt(worker->version),
      absl::FormatDuration(absl::Ceil(worker->uptime + absl::Milliseconds(1), absl::Seconds(1))),
      worker->certificate_expiry ? "certificate valid until " + Utc(*worker->certificate_expiry)
                                 : "no certificate",
      worker->running == 1 ? "1 session" : fmt::format("{} sessions", worker->running));
  for (const SessionState& s : worker->sessions) {
    std::cout << fmt::format("    {}: {} as {} for {}, {:.0f}% after {:.0f} s\n", Excerpt(s.id),
                             Excerpt(s.program), SpellRole(s.role), Excerpt(s.submitter),
                             100 * s.progress, s.seconds);
  }
}

nlohmann::json ToJson(const Member& member, const StatusOr<WorkerStatus>& worker) {
  nlohmann::json json = {
      {"role", member.role}, {"endpoint", member.endpoint}, {"ready", worker.ok()}};
  if (!worker.ok()) {
    json["error"] = Message(worker.status());
    return json;
  }
  json.update({{"identity", worker->identity},
               {"version", worker->version},
               {"uptime_seconds", absl::ToDoubleSeconds(worker->uptime)},
               {"running", worker->running},
               {"sessions", nlohmann::json::array()}});
  if (worker->certificate_expiry) json["certificate_expiry"] = Utc(*worker->certificate_expiry);
  for (const SessionState& s : worker->sessions) {
    json["sessions"].push_back({{"id", s.id},
                                {"role", s.role},
                                {"submitter", s.submitter},
                                {"program", s.program},
                                {"seconds", s.seconds},
                                {"progress", s.progress}});
  }
  return json;
}

}  // namespace

Status StatusCommand(const StatusFlags& flags, const SessionFlags& session) {
  std::vector<Member> members;
  if (!session.path.empty()) {
    ASSIGN_OR_RETURN(SessionFile file, ReadSessionFile(session.path));
    members = std::move(file.members);
  }
  for (const std::string& endpoint : flags.endpoints) members.push_back({.endpoint = endpoint});
  ASSIGN_OR_RETURN(const auto workers, ConnectTo(members, session));

  nlohmann::json json = nlohmann::json::array();
  int faulty = 0;
  std::vector<StatusOr<WorkerStatus>> answers = workers->AskWorkers(kTimeout);
  for (size_t i = 0; i < members.size(); ++i) {
    if (const Status named = answers[i].ok() ? CheckIdentity(members[i], *answers[i]) : OkStatus();
        !named.ok()) {
      answers[i] = named;
    }
    faulty += !answers[i].ok();
    json.push_back(ToJson(members[i], answers[i]));
    if (!flags.json) PrintReadably(members[i], answers[i]);
  }
  if (flags.json) {
    std::cout << nlohmann::json{{"workers", json}}.dump(2, ' ', false,
                                                        nlohmann::json::error_handler_t::replace)
              << "\n";
  }
  if (faulty == 0) return OkStatus();
  return Error(StatusCode::kUnavailable, "{} of {} workers not ready", faulty, members.size());
}

}  // namespace moose
