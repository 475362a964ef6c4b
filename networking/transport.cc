#include "networking/transport.h"

#include <absl/cleanup/cleanup.h>
#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#include <absl/time/clock.h>

#include <algorithm>

#include "ir/crypto.h"
#include "networking/endpoint.h"
#include "networking/grpc_settings.h"
#include "networking/grpc_stream.h"
#include "networking/grpc_tls.h"

namespace moose {
namespace {

constexpr char kHealthMethod[] = "/grpc.health.v1.Health/Check";

// The greetings, in each end's initial metadata.
constexpr char kInstance[] = "moose-instance";
constexpr char kIdentity[] = "moose-identity-bin";  // Counts only without TLS.
constexpr char kWantedIdentity[] = "moose-wanted-identity-bin";
constexpr char kFromEndpoint[] = "moose-from-bin";
constexpr char kToEndpoint[] = "moose-to-bin";

constexpr absl::Duration kAttemptTimeout = absl::Seconds(10);
constexpr absl::Duration kFirstPause = absl::Milliseconds(20);
constexpr absl::Duration kLongestPause = absl::Milliseconds(500);
constexpr absl::Duration kCertificatePoll = absl::Seconds(1);
constexpr int kMaxLinksPerIdentity = 1024;

using Metadata = std::multimap<grpc::string_ref, grpc::string_ref>;

std::string Find(const Metadata& metadata, const char* key) {
  const auto found = metadata.find(key);
  return found == metadata.end() ? "" : std::string(found->second.data(), found->second.size());
}

// gRPC's standard check. Its built-in service would bring threads that poll, and cost each round a
// hand-off. Whatever service is named, the answer is that of the process.
void AnswerHealthCheck(const std::shared_ptr<AcceptedStream>& stream) {
  stream->Read([stream](bool, Stream::Slices) {
    constexpr std::string_view kServing = "\x08\x01";  // HealthCheckResponse{status: SERVING}
    stream->Write({Buffer::CopyOf(kServing)}, [stream](bool) { stream->Finish(); });
  });
}

class GrpcTransport final : public Transport {
 public:
  explicit GrpcTransport(TransportOptions options) : options_(std::move(options)) {
    if (options_.credentials) tls_.emplace(*options_.credentials, options_.warn);
    if (options_.listen_host.empty()) {
      queue_ = std::make_unique<grpc::CompletionQueue>();
    } else {
      grpc::ServerBuilder builder;
      ConfigureServer(builder, JoinHostPort(options_.listen_host, options_.listen_port),
                      tls_ ? tls_->ForServer() : grpc::InsecureServerCredentials(), &port_);
      builder.RegisterAsyncGenericService(&service_);
      queue_ = builder.AddCompletionQueue();
      server_ = builder.BuildAndStart();
    }
    loop_.emplace(*queue_);
    const EventLoop::Guard guard(*loop_);
    if (tls_) WatchCertificates();
  }

  ~GrpcTransport() override { Shutdown(); }

  const TransportOptions& options() const override { return options_; }
  int port() const override { return server_ ? port_ : 0; }
  absl::Time certificate_expiry() const override {
    return tls_ ? tls_->expiry() : absl::InfiniteFuture();
  }
  EventLoop& loop() override { return *loop_; }

  void Serve(std::string_view method, OnAccept on_accept) override {
    const EventLoop::Guard guard(*loop_);
    methods_.emplace(method, std::move(on_accept));
  }

  void Start() override {
    const EventLoop::Guard guard(*loop_);
    if (server_) AwaitCall();
  }

  void Dial(DialTarget target, OnLink on_link, OnFailure on_failure) override {
    Attempt(std::make_shared<Dialling>(
        Dialling{std::move(target), std::move(on_link), std::move(on_failure)}));
  }

  void CloseLinks(absl::Duration grace) override {
    const std::unique_ptr<Signal> all_gone = loop_->NewSignal();
    {
      const EventLoop::Guard guard(*loop_);
      closing_ = true;
      if (links_.empty() && attempts_.empty()) return;
      awaiting_no_links_.push_back(all_gone.get());
      for (const auto& link : std::vector(links_)) link->Close();
    }
    all_gone->Wait(absl::Now() + grace);
    const EventLoop::Guard guard(*loop_);
    std::erase(awaiting_no_links_, all_gone.get());
    BreakLinks();
  }

  void Shutdown() override {
    {
      const EventLoop::Guard guard(*loop_);
      closing_ = true;
      if (std::exchange(shut_down_, true)) return;
      for (const auto& attempt : attempts_) attempt->Cancel();
      BreakLinks();
    }
    if (server_) server_->Shutdown(std::chrono::system_clock::now());
    loop_->Stop();
  }

 private:
  struct Dialling {
    DialTarget target;
    OnLink on_link;
    OnFailure on_failure;
    absl::Duration pause = kFirstPause;
    bool refused = false;
    std::shared_ptr<RefusalNote> refusal;
  };

  bool encrypted() const { return options_.credentials.has_value(); }

  // Without TLS, the other end's word is all that there is.
  Status Identify(const std::shared_ptr<const grpc::AuthContext>& context, const Metadata& greeting,
                  Remote& remote) {
    if (!tls_) {
      remote.identity = Find(greeting, kIdentity);
      return remote.identity.empty() ? Error(StatusCode::kUnauthenticated, "it gave no name")
                                     : OkStatus();
    }
    remote.chain = PeerChain(context);
    ASSIGN_OR_RETURN(const Vouched vouched, tls_->Identify(remote.chain));
    remote.identity = vouched.identity;
    remote.trusted_until = vouched.until;
    return OkStatus();
  }

  // A link lasts only as long as its certificate would be accepted anew.
  void WatchCertificates() {
    const bool changed = tls_->Refresh();
    for (const auto& link : std::vector(links_)) {
      if (!changed && absl::Now() <= link->remote().trusted_until) continue;
      if (const auto vouched = tls_->Identify(link->remote().chain); !vouched.ok())
        link->Break(vouched.status());
    }
    if (!shut_down_) loop_->After(kCertificatePoll, [this] { WatchCertificates(); });
  }

  std::shared_ptr<Link> NewLink(std::shared_ptr<Stream> stream, Remote remote) {
    std::shared_ptr<size_t>& allowance = allowances_[remote.identity];
    if (!allowance) allowance = std::make_shared<size_t>(options_.limits.unread_bytes);
    return links_.emplace_back(std::make_shared<Link>(*loop_, std::move(stream), std::move(remote),
                                                      allowance,
                                                      [this](Link& gone) { Forget(gone); }));
  }

  void Forget(Link& gone) {
    std::erase_if(links_, [&](const auto& link) { return link.get() == &gone; });
    NotifyIfNoLinks();
  }

  // The other end may have accepted an attempt already, and would take its end for a crash.
  void NotifyIfNoLinks() {
    if (!links_.empty() || !attempts_.empty()) return;
    for (Signal* signal : awaiting_no_links_) signal->Notify();
  }

  void BreakLinks() {
    for (const auto& link : std::vector(links_)) {
      link->Break(Error(StatusCode::kUnavailable, "the connection was closed at shutdown"));
    }
  }

  void AwaitCall() {
    const auto stream = std::make_shared<AcceptedStream>(*loop_);
    // Only a server's transport gets here, and its queue came from the builder.
    auto* queue = static_cast<grpc::ServerCompletionQueue*>(queue_.get());
    service_.RequestCall(&stream->context, &stream->call, queue, queue,
                         loop_->Then([this, stream](bool ok) {
                           if (!ok) return;
                           if (closing_) return stream->Cancel();
                           AwaitCall();
                           if (stream->context.method() == kHealthMethod)
                             return AnswerHealthCheck(stream);
                           if (const Status status = Accept(stream); !status.ok()) {
                             stream->FinishWith(status);
                           }
                         }));
  }

  Status Accept(const std::shared_ptr<AcceptedStream>& stream) {
    grpc::GenericServerContext& context = stream->context;
    const Metadata& greeting = context.client_metadata();
    Remote remote{.instance = Find(greeting, kInstance),
                  .endpoint = Find(greeting, kFromEndpoint),
                  .own_endpoint = Find(greeting, kToEndpoint)};
    const auto method = methods_.find(context.method());
    if (method == methods_.end()) {
      return Error(StatusCode::kUnimplemented,
                   "it does not serve {}: it takes no clients, or is of another version",
                   context.method().substr(0, 100));
    }
    RETURN_IF_ERROR(Identify(context.auth_context(), greeting, remote));
    // The dialler checks this too. Refusing here keeps its mistake from looking like a lost peer.
    if (const std::string wanted = Find(greeting, kWantedIdentity);
        !wanted.empty() && wanted != options_.identity) {
      return Error(StatusCode::kPermissionDenied, "it is '{}', not '{}'", options_.identity,
                   wanted);
    }
    if (std::ranges::count(links_, remote.identity, [](const auto& link) {
          return link->remote().identity;
        }) >= kMaxLinksPerIdentity) {
      return Error(StatusCode::kResourceExhausted, "'{}' already has {} connections to it",
                   remote.identity, kMaxLinksPerIdentity);
    }
    const std::shared_ptr<Link> link = NewLink(stream, std::move(remote));
    context.AddInitialMetadata(kInstance, instance_);
    context.AddInitialMetadata(kIdentity, options_.identity);
    if (const Status status = method->second(link); !status.ok()) {
      Forget(*link);
      return status;
    }
    return OkStatus();
  }

  const std::string& AddressOf(const DialTarget& target) const {
    const auto configured = options_.addresses.find(target.identity);
    return configured == options_.addresses.end() ? target.endpoint : configured->second;
  }

  void Attempt(const std::shared_ptr<Dialling>& dialling) {
    if (closing_) return;
    const DialTarget& target = dialling->target;
    if (const Status status = CheckEndpoint(AddressOf(target), encrypted()); !status.ok()) {
      return loop_->After(absl::ZeroDuration(), [=, this] { Fail(dialling, status); });
    }
    const auto stream = std::make_shared<DialledStream>(*loop_);
    grpc::ClientContext& context = stream->context;
    context.AddMetadata(kInstance, instance_);
    context.AddMetadata(kIdentity, options_.identity);
    context.AddMetadata(kWantedIdentity, target.identity);
    context.AddMetadata(kFromEndpoint, target.own_endpoint);
    context.AddMetadata(kToEndpoint, target.endpoint);
    dialling->refusal = std::make_shared<RefusalNote>();
    const auto credentials =
        tls_ ? tls_->ForChannel(dialling->refusal) : grpc::InsecureChannelCredentials();
    stream->call = grpc::GenericStub(NewChannel(AddressOf(target), credentials))
                       .PrepareCall(&context, target.method, queue_.get());
    attempts_.insert(stream);
    loop_->After(std::min(kAttemptTimeout, options_.limits.patience),
                 [this, weak = std::weak_ptr(stream)] {
                   if (const auto slow = weak.lock(); attempts_.contains(slow)) slow->Cancel();
                 });
    stream->call->StartCall(loop_->Then([=, this](bool started) {
      if (!started) return Conclude(dialling, stream, false);
      // The other end opens with an empty frame once it has accepted the link.
      stream->Read([=, this](bool ok, Stream::Slices) { Conclude(dialling, stream, ok); });
    }));
  }

  void Conclude(const std::shared_ptr<Dialling>& dialling,
                const std::shared_ptr<DialledStream>& stream, bool accepted) {
    attempts_.erase(stream);
    const absl::Cleanup notify = [this] { NotifyIfNoLinks(); };
    if (shut_down_) return stream->Cancel();
    const DialTarget& target = dialling->target;
    if (!accepted) {
      return stream->call->Finish(&stream->status, loop_->Then([=, this](bool) {
        const std::string& address = AddressOf(dialling->target);
        const Status refusal = At("the worker at " + address, dialling->refusal->Get());
        Fail(dialling,
             refusal.ok() ? ExplainDialFailure(stream->status, address, encrypted()) : refusal);
      }));
    }
    const Metadata& greeting = stream->context.GetServerInitialMetadata();
    Remote remote{.instance = Find(greeting, kInstance),
                  .dialled = true,
                  .endpoint = target.endpoint,
                  .own_endpoint = target.own_endpoint};
    if (const Status status = Identify(stream->context.auth_context(), greeting, remote);
        !status.ok()) {
      stream->Cancel();
      return Fail(dialling, At("the worker at " + AddressOf(target), status));
    }
    if (!target.identity.empty() && remote.identity != target.identity) {
      stream->Cancel();
      return Fail(dialling, Error(StatusCode::kPermissionDenied,
                                  "the worker at {} has the certificate of '{}', not of '{}'",
                                  AddressOf(target), remote.identity, target.identity));
    }
    const std::shared_ptr<Link> link = NewLink(stream, std::move(remote));
    dialling->on_link(link);
    if (closing_) link->Close();
  }

  void Fail(const std::shared_ptr<Dialling>& dialling, const Status& status) {
    // A worker that dies while it is being dialled looks, once, as if it had refused us.
    const bool doubtful =
        absl::IsUnauthenticated(status) && !std::exchange(dialling->refused, true);
    if (closing_ || (!doubtful && !dialling->on_failure(status))) return;
    loop_->After(dialling->pause, [=, this] { Attempt(dialling); });
    dialling->pause = std::min(2 * dialling->pause, kLongestPause);
  }

  const TransportOptions options_;
  const std::string instance_ = ToHex(RandomBytes(8));
  std::optional<GrpcTls> tls_;
  int port_ = 0;
  grpc::AsyncGenericService service_;
  std::unique_ptr<grpc::CompletionQueue> queue_;
  std::unique_ptr<grpc::Server> server_;
  std::optional<EventLoop> loop_;

  absl::flat_hash_map<std::string, OnAccept> methods_;
  absl::flat_hash_map<std::string, std::shared_ptr<size_t>> allowances_;  // By identity.
  absl::flat_hash_set<std::shared_ptr<DialledStream>> attempts_;
  std::vector<std::shared_ptr<Link>> links_;
  bool closing_ = false;
  bool shut_down_ = false;
  std::vector<Signal*> awaiting_no_links_;
};

}  // namespace

StatusOr<std::unique_ptr<Transport>> Transport::Create(TransportOptions options) {
  PrepareProcessForGrpc();
  const bool listens = !options.listen_host.empty();
  // gRPC reads an address that is not a plain host:port as a URI.
  if (listens) {
    RETURN_IF_ERROR(
        CheckEndpoint(JoinHostPort(options.listen_host, std::max(options.listen_port, 1)),
                      options.credentials.has_value()));
  }
  const std::string address = JoinHostPort(options.listen_host, options.listen_port);
  auto transport = std::make_unique<GrpcTransport>(std::move(options));
  if (listens && transport->port() == 0) {
    return Error(StatusCode::kUnavailable,
                 "cannot listen on {}: the port is taken or privileged, or the address is not this "
                 "machine's",
                 address);
  }
  return transport;
}

}  // namespace moose
