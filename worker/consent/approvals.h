// The approvals in a state folder. Nothing is cached, so a change takes effect at once. Any number
// of threads and processes may use one folder.
#pragma once

#include <absl/time/time.h>

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "worker/consent/terms.h"

namespace moose {

struct Approval {
  Terms terms;
  std::string program;             // Its file's name, for people.
  std::vector<std::string> files;  // For people too: the digest and the arguments settle them.
  absl::Time granted;
  absl::Time expires = absl::InfiniteFuture();
  std::optional<int64_t> max_runs;
  std::map<std::string, int64_t> runs;  // By role. Counted only under a limit.

  // Why it allows the role no run at this time; empty if it does.
  std::string Lapse(const std::string& role, absl::Time now) const;
};

class Approvals {
 public:
  explicit Approvals(const std::filesystem::path& state) : folder_(state / "approvals") {}

  // Replaces an approval of the same terms, and with it its count of runs.
  Status Add(const Approval& approval) const;

  // Those that cannot be read allow nothing, and are reported in `faults`.
  StatusOr<std::vector<Approval>> List(std::vector<Status>& faults) const;

  // Removes the approval with this id, or all those of this digest, and returns their ids.
  // The start of either will do if it is unambiguous.
  StatusOr<std::vector<std::string>> Revoke(std::string_view id_or_digest) const;

  // An approval that allows the run, one without a limit if there is any. Otherwise
  // kPermissionDenied, with what is wrong with the nearest approval, or no message.
  StatusOr<Approval> Find(const Terms& asked) const;

  // The same, and under a limit the run is on disk by then. Only then may such a run start.
  StatusOr<Approval> Claim(const Terms& asked) const;

 private:
  StatusOr<std::vector<std::filesystem::path>> AllFiles() const;
  Status Write(const Approval& approval) const;

  std::filesystem::path folder_;  // Holds DIGEST/ID.json.
};

}  // namespace moose
