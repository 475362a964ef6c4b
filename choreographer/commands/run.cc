// run, and its parts for sessions that outlive the command: launch, results and abort.
#include "certs/credentials.h"
#include "choreographer/commands/commands.h"
#include "choreographer/commands/inputs.h"
#include "choreographer/commands/interrupt.h"
#include "choreographer/commands/progress_line.h"
#include "choreographer/commands/report.h"
#include "choreographer/local_runtime.h"
#include "choreographer/remote_runtime.h"
#include "ir/crypto.h"
#include "worker/session_file.h"

namespace moose {
namespace {

struct Session {
  SessionFile file;
  std::string id;  // The one to launch, await or abort.
  std::unique_ptr<RemoteRuntime> workers;
};

StatusOr<Session> OpenSession(const SessionFlags& flags) {
  Session session;
  ASSIGN_OR_RETURN(session.file, ReadSessionFile(flags.path));
  session.id = flags.id.empty() ? session.file.default_session_id : flags.id;
  ASSIGN_OR_RETURN(session.workers, ConnectTo(session.file.members, flags));
  return session;
}

absl::Duration Timeout(const RunFlags& flags) {
  return flags.timeout_seconds ? absl::Seconds(*flags.timeout_seconds) : absl::InfiniteDuration();
}

StatusOr<Submission> ReadSubmission(const RunFlags& flags, const SessionFile& session) {
  Submission submission{
      .options = {flags.program.options.guard, session.links},
      .session_id = flags.session.id.empty() ? ToHex(RandomBytes(16)) : flags.session.id,
      .timeout = Timeout(flags),
      .trace = !flags.report.trace.empty()};
  ASSIGN_OR_RETURN(submission.program, ReadProgram(flags.program, session, flags.session.path));
  ASSIGN_OR_RETURN(submission.arguments, ReadArguments(*submission.program, flags.inputs));
  return submission;
}

// Ctrl-C stops the wait, and with it a run. While printing it ends the process as usual.
Status AwaitAndReport(const ReportFlags& flags, std::span<const std::string> tags,
                      const std::function<StatusOr<RunResult>(std::stop_token)>& await) {
  RunResult result;
  {
    const Interrupt interrupt;
    RETURN_IF_ERROR(PrepareReport(flags));
    ASSIGN_OR_RETURN(result, await(interrupt.token()));
  }
  return Report(flags, result, tags);
}

}  // namespace

StatusOr<std::unique_ptr<RemoteRuntime>> ConnectTo(std::vector<Member> members,
                                                   const SessionFlags& flags) {
  std::optional<Credentials> credentials;
  if (!flags.certs.empty()) {
    ASSIGN_OR_RETURN(credentials, LoadCredentials(flags.certs, flags.identity));
  } else if (!flags.insecure) {
    return InvalidArgument(
        "workers need --certs DIR --identity NAME (`moose certs init` makes the folder), or "
        "--insecure for plaintext on this machine");
  }
  return RemoteRuntime::Create(std::move(members), std::move(credentials));
}

Status RunCommand(const RunFlags& flags) {
  Session session;
  if (!flags.session.path.empty()) {
    ASSIGN_OR_RETURN(session, OpenSession(flags.session));
  }
  ASSIGN_OR_RETURN(const Submission submission, ReadSubmission(flags, session.file));
  std::unique_ptr<Runtime> runtime = std::move(session.workers);
  if (runtime == nullptr) {
    ASSIGN_OR_RETURN(auto folders, OpenFolders(*submission.program, flags.storage));
    if (flags.clear) {
      ASSIGN_OR_RETURN(const Rehearsal rehearsal, Rehearse(submission, folders));
      return Report(flags.report, submission.program->graph, rehearsal);
    }
    runtime = std::make_unique<LocalRuntime>(std::move(folders));
  }
  return AwaitAndReport(flags.report, submission.program->output_tags,
                        [&](const std::stop_token& stop) {
                          const ProgressLine progress(*runtime, submission.session_id);
                          return runtime->Run(submission, stop);
                        });
}

Status LaunchCommand(const RunFlags& flags) {
  ASSIGN_OR_RETURN(const Session session, OpenSession(flags.session));
  ASSIGN_OR_RETURN(Submission submission, ReadSubmission(flags, session.file));
  submission.session_id = session.id;
  return session.workers->Launch(submission, Interrupt().token()).status();
}

Status ResultsCommand(const RunFlags& flags) {
  ASSIGN_OR_RETURN(const Session session, OpenSession(flags.session));
  return AwaitAndReport(flags.report, {}, [&](const std::stop_token& stop) {
    const ProgressLine progress(*session.workers, session.id);
    return session.workers->Results(session.id, Timeout(flags), stop);
  });
}

Status AbortCommand(const SessionFlags& flags) {
  ASSIGN_OR_RETURN(const Session session, OpenSession(flags));
  return session.workers->Abort(session.id);
}

}  // namespace moose
