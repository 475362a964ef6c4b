#include "worker/status_service.h"

#include "ir/version.h"
#include "proto/status.pb.h"

namespace moose {
namespace {

wire::WorkerStatus Describe(const Transport& transport, const SessionRunner& runner,
                            absl::Time started, bool with_sessions) {
  wire::WorkerStatus status;
  status.set_version(std::string(Version()));
  status.set_uptime_seconds(absl::ToDoubleSeconds(absl::Now() - started));
  if (transport.options().credentials) {
    status.set_certificate_expiry(absl::ToUnixSeconds(transport.certificate_expiry()));
  }
  const std::vector<SessionState> sessions = runner.Running();
  status.set_running(std::ssize(sessions));
  for (const SessionState& state : sessions) {
    if (!with_sessions) break;
    wire::WorkerStatus::Session& session = *status.add_sessions();
    session.set_id(state.id);
    session.set_role(state.role);
    session.set_submitter(state.submitter);
    session.set_program(state.program);
    session.set_seconds(state.seconds);
    session.set_progress(state.progress);
  }
  return status;
}

}  // namespace

void ServeStatus(Transport& transport, const SessionRunner& runner, std::string choreographer) {
  transport.Serve(kStatusMethod, [&transport, &runner, choreographer = std::move(choreographer),
                                  started = absl::Now()](const std::shared_ptr<Link>& link) {
    const TransportOptions& options = transport.options();
    const std::string& caller = link->remote().identity;
    const bool with_sessions =
        !options.credentials || caller == choreographer || caller == options.identity;
    link->Start([](Parcel) { return InvalidArgument("this method takes no message"); },
                [](const Status&) {});
    link->Send({.header = Describe(transport, runner, started, with_sessions).SerializeAsString()});
    link->Flush();
    link->Close();
    return OkStatus();
  });
}

}  // namespace moose
