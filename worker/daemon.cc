#include "worker/daemon.h"

#include <absl/time/clock.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <thread>

#include "ir/version.h"
#include "networking/endpoint.h"
#include "networking/grpc_network.h"
#include "worker/log.h"
#include "worker/metrics.h"
#include "worker/service.h"
#include "worker/session_folder.h"
#include "worker/status_service.h"

namespace moose {
namespace {

namespace fs = std::filesystem;

constexpr absl::Duration kGoodbyeGrace = absl::Seconds(1);
constexpr absl::Duration kExitDeadline = absl::Seconds(3);

StatusOr<TransportOptions> ChooseTransport(const WorkerFlags& flags) {
  TransportOptions options{
      .identity = flags.identity, .listen_host = flags.listen, .listen_port = flags.port};
  options.warn = [](const std::string& text) { LogLine(Severity::kWarning, text); };
  for (const std::string& peer : flags.peers) {
    const size_t equals = peer.find('=');
    if (equals == std::string::npos)
      return InvalidArgument("--peer {} is not NAME=HOST:PORT", peer);
    RETURN_IF_ERROR(At("--peer", CheckEndpoint(peer.substr(equals + 1), !flags.insecure)));
    options.addresses[peer.substr(0, equals)] = peer.substr(equals + 1);
  }
  if (flags.insecure) {
    if (flags.listen.empty()) options.listen_host = "127.0.0.1";
    if (IsLoopback(options.listen_host)) return options;
    return InvalidArgument(
        "--insecure listens on loopback only, not on {}: to serve other machines, issue "
        "certificates with `moose certs init` and pass --certs",
        flags.listen);
  }
  if (flags.certs.empty()) {
    return InvalidArgument(
        "a worker needs certificates: issue them with `moose certs init DIR {} ...` and pass "
        "--certs DIR, or pass --insecure to try it out on this machine without encryption",
        flags.identity);
  }
  if (flags.choreographer.empty() && flags.sessions.empty()) {
    return InvalidArgument(
        "nobody could submit a program: pass --choreographer with the name in the submitter's "
        "certificate, or --sessions DIR");
  }
  if (flags.listen.empty()) options.listen_host = "0.0.0.0";
  ASSIGN_OR_RETURN(options.credentials, LoadCredentials(flags.certs, flags.identity));
  return options;
}

// Not errors: a party may be pinned later, and a key's folder may shield it.
void WarnOfLikelyMistakes(const TransportOptions& options, const WorkerFlags& flags) {
  if (!options.credentials) return;
  const Credentials& own = *options.credentials;
  const auto check_name = [&](std::string_view flag, const std::string& name) {
    if (name == own.identity || own.trust.Admits(name)) return;
    Log(Severity::kWarning,
        "{0} names '{1}', whom {2} does not trust: correct the name, or pin its certificate. "
        "`moose certs show {2}` lists the names",
        flag, name, flags.certs);
  };
  if (!flags.choreographer.empty()) check_name("--choreographer", flags.choreographer);
  for (const auto& [name, address] : options.addresses) check_name("--peer", name);
  std::error_code error;
  const fs::perms permissions = fs::status(own.key_file, error).permissions();
  if (!error && (permissions & fs::perms::others_read) != fs::perms::none) {
    Log(Severity::kWarning, "every user may read the private key: run `chmod 600 {}`",
        own.key_file.string());
  }
}

// Through links, and whether or not the folders exist yet.
bool IsWithin(const fs::path& inner, const fs::path& outer) {
  const auto resolved = [](const fs::path& path) {
    std::error_code error;
    return fs::weakly_canonical(fs::absolute(path, error), error);
  };
  const fs::path relative = resolved(inner).lexically_relative(resolved(outer));
  return !relative.empty() && *relative.begin() != "..";
}

Status CheckFolders(const WorkerFlags& flags) {
  if (!flags.storage.empty() && !flags.certs.empty() && IsWithin(flags.certs, flags.storage)) {
    LogLine(Severity::kWarning, "--certs is beneath --storage: keep keys apart from data");
  }
  if (flags.state.empty()) return OkStatus();
  if (!flags.storage.empty() &&
      (IsWithin(flags.state, flags.storage) || IsWithin(flags.storage, flags.state))) {
    return InvalidArgument(
        "--state {} and --storage {} overlap, and programs must not reach the worker's state: "
        "choose two separate folders",
        flags.state, flags.storage);
  }
  return OkStatus();
}

StatusOr<std::unique_ptr<Storage>> OpenStorage(const WorkerFlags& flags) {
  if (flags.storage.empty()) return std::unique_ptr<Storage>();
  return OpenFolderStorage(flags.storage);
}

// Threads inherit the mask, so that the signals reach only the one that waits for them.
sigset_t BlockStopSignals() {
  // A failed write reports itself, and certificates are reloaded without being asked.
  for (const int ignored : {SIGPIPE, SIGXFSZ, SIGHUP}) std::signal(ignored, SIG_IGN);
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTERM);
  sigaddset(&signals, SIGINT);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  return signals;
}

// A long kernel cannot be interrupted. Leaving it loses nothing, because Save is atomic.
void ExitAtTheLatestAfter(absl::Duration delay) {
  std::thread([delay] {
    absl::SleepFor(delay);
    std::_Exit(0);
  }).detach();
}

}  // namespace

Status RunWorker(const WorkerFlags& flags) {
  const sigset_t stop_signals = BlockStopSignals();
  if (flags.log_format == "json") LogAsJson();
  ASSIGN_OR_RETURN(TransportOptions options, ChooseTransport(flags));
  WarnOfLikelyMistakes(options, flags);
  ASSIGN_OR_RETURN(auto storage, OpenStorage(flags));
  RETURN_IF_ERROR(CheckFolders(flags));
  ASSIGN_OR_RETURN(const auto gate, ConsentGate::Create(std::move(storage), flags.state));
  ASSIGN_OR_RETURN(const auto transport, Transport::Create(std::move(options)));
  const auto network = GrpcNetwork::Create(*transport);
  SessionRunner runner(*transport, *network, *gate);
  std::unique_ptr<MetricsServer> metrics;
  if (!flags.metrics.empty()) {
    ASSIGN_OR_RETURN(metrics, MetricsServer::Create(flags.metrics, *transport, runner));
    Log(Severity::kInfo, "serving /metrics on port {}", metrics->port());
  }
  ServeStatus(*transport, runner, flags.choreographer);
  std::unique_ptr<Service> service;
  if (flags.sessions.empty() || !flags.choreographer.empty()) {
    service = Service::Create(
        *transport, runner,
        {flags.choreographer, flags.max_sessions, absl::Seconds(flags.keep_results_seconds)});
  }
  std::optional<SessionFolder> folder;
  if (!flags.sessions.empty()) folder.emplace(flags.sessions, flags.identity, runner);
  transport->Start();
  if (flags.telemetry) Log(Severity::kWarning, "--telemetry has no effect: no traces are exported");
  Log(Severity::kInfo, "moose-worker {} '{}' is listening on {} ({})", Version(), flags.identity,
      JoinHostPort(transport->options().listen_host, transport->port()),
      flags.insecure ? "not encrypted: any user of this machine can submit" : "mutual TLS");

  Status status;
  std::jthread sessions([&](const std::stop_token& stop) {
    if (!folder) return;
    const bool succeeded = flags.ignore_existing || folder->RunExisting(stop);
    if (!flags.no_listen) return folder->Watch(stop);
    if (stop.stop_requested()) return;
    if (!succeeded) status = Error(StatusCode::kAborted, "a session failed; the log says why");
    // The peers may still be waiting for what was sent last.
    transport->CloseLinks(absl::InfiniteDuration());
    kill(getpid(), SIGTERM);
  });
  int signal = 0;
  sigwait(&stop_signals, &signal);

  Log(Severity::kInfo, "shutting down");
  ExitAtTheLatestAfter(kExitDeadline);
  network->Leave();
  sessions.request_stop();
  if (service) service->Drain();
  transport->CloseLinks(kGoodbyeGrace);
  sessions.join();
  transport->Shutdown();
  return status;
}

}  // namespace moose
