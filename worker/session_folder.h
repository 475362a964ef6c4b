// Sessions that come as `*.session` files in a folder, as Moose's rudolph takes them.
#pragma once

#include <filesystem>
#include <map>
#include <stop_token>
#include <string>
#include <utility>

#include "worker/session_runner.h"

namespace moose {

// Runs one session at a time, in the order of the files' names. A failure is logged.
class SessionFolder {
 public:
  SessionFolder(std::filesystem::path dir, std::string identity, SessionRunner& runner);

  // Those that were directly in the folder at the start. Returns whether all succeeded.
  bool RunExisting(const std::stop_token& stop);

  // Those that appear or change anywhere beneath it, until stopped.
  void Watch(const std::stop_token& stop);

 private:
  using Stamp = std::pair<std::filesystem::file_time_type, uintmax_t>;
  using Listing = std::map<std::filesystem::path, Stamp>;

  Listing List() const;
  bool Run(const std::filesystem::path& file, const std::stop_token& stop);
  StatusOr<std::vector<Job>> ReadJobs(const std::filesystem::path& file);

  const std::filesystem::path dir_;
  const std::string identity_;
  SessionRunner& runner_;
  Listing handled_;
  std::map<std::string, int> runs_;  // By session id.
};

}  // namespace moose
