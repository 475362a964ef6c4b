#include "choreographer/runtime.h"

#include <absl/time/clock.h>

#include <algorithm>
#include <set>

#include "ir/crypto.h"
#include "worker/players.h"

namespace moose {

Status CheckArgumentName(const Program& program, const std::string& name) {
  if (std::ranges::count(program.parameters, name, &Parameter::name) > 0 ||
      std::ranges::count(program.unused_parameters, name) > 0) {
    return OkStatus();
  }
  std::set<std::string> names(program.unused_parameters.begin(), program.unused_parameters.end());
  for (const Parameter& parameter : program.parameters) names.insert(parameter.name);
  return InvalidArgument(
      "{} has no Input named {:?}; it has {}", program.file.name, name,
      names.empty() ? "none" : fmt::format("\"{}\"", fmt::join(names, "\", \"")));
}

std::optional<double> Runtime::Progress(std::string_view session_id) {
  std::optional<double> slowest;
  for (const SessionState& state : Running()) {
    if (state.id == session_id) slowest = std::min(slowest.value_or(1), state.progress);
  }
  return slowest;
}

StatusOr<std::vector<Job>> SplitIntoJobs(const Submission& submission,
                                         const std::vector<Member>& members) {
  const Program& program = *submission.program;
  Job common{.session_id = submission.session_id,
             .program = submission.program,
             .options = submission.options,
             .deadline = absl::Now() + submission.timeout,
             .trace = submission.trace};
  if (common.session_id.empty()) common.session_id = ToHex(RandomBytes(16));
  ASSIGN_OR_RETURN(common.members, PlayersOf(program, members));
  std::vector<Job> jobs(common.members.size(), common);
  for (size_t role = 0; role < jobs.size(); ++role) jobs[role].role = common.members[role].role;

  for (const auto& [name, value] : submission.arguments) {
    RETURN_IF_ERROR(CheckArgumentName(program, name));
  }
  for (const Parameter& parameter : program.parameters) {
    Job& job = jobs[parameter.role];
    const auto argument = submission.arguments.find(parameter.name);
    if (argument == submission.arguments.end()) {
      return InvalidArgument("the argument {:?} is missing: {} takes it as {} on {}",
                             parameter.name, program.file.name, Name(parameter.dtype), job.role);
    }
    if (argument->second.dtype() != parameter.dtype) {
      return InvalidArgument("the argument {:?} is {}, but {} takes it as {} on {}", parameter.name,
                             Name(argument->second.dtype()), program.file.name,
                             Name(parameter.dtype), job.role);
    }
    job.arguments.insert(*argument);
  }
  return jobs;
}

}  // namespace moose
