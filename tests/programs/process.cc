#include "tests/programs/process.h"

#include <absl/time/clock.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "ir/status.h"

namespace moose {
namespace {

std::vector<char*> Pointers(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  for (std::string& text : strings) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

int64_t StatusBytes(pid_t id, std::string_view field) {
  std::ifstream status(fmt::format("/proc/{}/status", id));
  for (std::string word; status >> word && word != field;) {
  }
  int64_t kibibytes = 0;
  status >> kibibytes;
  return kibibytes << 10;
}

}  // namespace

std::string ProgramPath(const std::string& name) {
  // Test programs land in tests/, beside bin/.
  return std::filesystem::canonical("/proc/self/exe").parent_path().parent_path() / "bin" / name;
}

Process::Process(std::vector<std::string> command, ProcessOptions options) {
  // The first entry for a name is the one that counts.
  for (char** entry = environ; *entry != nullptr; ++entry) options.environment.emplace_back(*entry);
  // The test has other threads, so the child must not allocate.
  const std::vector<char*> arguments = Pointers(command);
  const std::vector<char*> environment = Pointers(options.environment);
  const std::string out = logs_.Write("out", "");
  const std::string err = logs_.Write("err", "");
  id_ = fork();
  MOOSE_CHECK(id_ >= 0);
  if (id_ > 0) return;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  std::signal(SIGINT, SIG_DFL);  // Shells ignore it in background jobs.
  dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
  dup2(open(out.c_str(), O_WRONLY | O_CLOEXEC), STDOUT_FILENO);
  dup2(open(err.c_str(), O_WRONLY | O_CLOEXEC), STDERR_FILENO);
  if (options.folder.empty() || chdir(options.folder.c_str()) == 0) {
    execvpe(arguments[0], arguments.data(), environment.data());
  }
  _exit(127);
}

Process::~Process() { Wait(absl::ZeroDuration()); }

void Process::Signal(int signal) const {
  if (!status_) kill(id_, signal);
}

Finished Process::Wait(absl::Duration limit) {
  const absl::Time deadline = absl::Now() + limit;
  while (!status_) {
    int status = 0;
    if (waitpid(id_, &status, WNOHANG) == id_) {
      status_ = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    } else {
      if (absl::Now() >= deadline) Signal(SIGKILL);
      absl::SleepFor(absl::Milliseconds(2));
    }
  }
  return {*status_, out(), err()};
}

int64_t ResidentBytes(pid_t id) { return StatusBytes(id, "VmRSS:"); }
int64_t PeakResidentBytes(pid_t id) { return StatusBytes(id, "VmHWM:"); }

Finished RunCommand(std::vector<std::string> command, ProcessOptions options) {
  return Process(std::move(command), std::move(options)).Wait();
}

}  // namespace moose
