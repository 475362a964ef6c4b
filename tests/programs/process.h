// Runs the project's programs as a user would.
#pragma once

#include <absl/time/time.h>
#include <sys/types.h>

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "tests/temp_folder.h"

namespace moose {

// The path of a program in the build's bin folder, such as "moose".
std::string ProgramPath(const std::string& name);

struct Finished {
  int status = 0;  // The exit status, or 128 plus the signal that ended it.
  std::string out;
  std::string err;
};

struct ProcessOptions {
  std::filesystem::path folder;          // Where it runs; empty for the test's own folder.
  std::vector<std::string> environment;  // NAME=VALUE, on top of the test's own.
};

// A child process whose output is kept. It is killed when this object or the test program ends.
class Process {
 public:
  explicit Process(std::vector<std::string> command, ProcessOptions options = {});
  ~Process();

  pid_t id() const { return id_; }
  void Signal(int signal) const;

  // What it has written so far.
  std::string out() const { return logs_.Read("out"); }
  std::string err() const { return logs_.Read("err"); }

  // Kills the process if it takes longer.
  Finished Wait(absl::Duration limit = absl::Seconds(60));

 private:
  TempFolder logs_;
  pid_t id_;
  std::optional<int> status_;
};

// What a running process has in memory now, and the most that it has had.
int64_t ResidentBytes(pid_t id);
int64_t PeakResidentBytes(pid_t id);

Finished RunCommand(std::vector<std::string> command, ProcessOptions options = {});

}  // namespace moose
