#include "networking/grpc_tls.h"

#include <fcntl.h>
#include <grpc/grpc_security_constants.h>
#include <grpcpp/security/tls_credentials_options.h>
#include <sys/mman.h>
#include <unistd.h>

namespace moose {
namespace {

namespace tls = grpc::experimental;

std::string ToString(grpc::string_ref text) { return {text.begin(), text.end()}; }

class Verifier final : public tls::ExternalCertificateVerifier {
 public:
  Verifier(std::shared_ptr<Keyring> keyring, std::shared_ptr<RefusalNote> note)
      : keyring_(std::move(keyring)), note_(std::move(note)) {}

  bool Verify(tls::TlsCustomVerificationCheckRequest* request, std::function<void(grpc::Status)>,
              grpc::Status* verdict) override {
    // On a server, the "full" chain lacks the peer's own certificate.
    const Status status =
        keyring_
            ->Identify(ToString(request->peer_cert()) + ToString(request->peer_cert_full_chain()))
            .status();
    if (note_) note_->Set(status);
    *verdict =
        status.ok() ? grpc::Status::OK : grpc::Status(grpc::UNAUTHENTICATED, Message(status));
    return true;
  }

  void Cancel(tls::TlsCustomVerificationCheckRequest*) override {}

 private:
  const std::shared_ptr<Keyring> keyring_;
  const std::shared_ptr<RefusalNote> note_;
};

}  // namespace

void RefusalNote::Set(const Status& refusal) {
  const std::lock_guard lock(mutex_);
  refusal_ = refusal;
}

Status RefusalNote::Get() const {
  const std::lock_guard lock(mutex_);
  return refusal_;
}

GrpcTls::GrpcTls(Credentials credentials, Keyring::Warn warn)
    : keyring_(std::make_shared<Keyring>(std::move(credentials), std::move(warn))) {}

GrpcTls::~GrpcTls() {
  if (published_ >= 0) close(published_);
}

std::shared_ptr<grpc::ChannelCredentials> GrpcTls::ForChannel(
    std::shared_ptr<RefusalNote> note) const {
  const std::shared_ptr<const Credentials> own = keyring_->current();
  tls::TlsChannelCredentialsOptions options;
  // The roots decide nothing, but without any gRPC would load the system's.
  options.set_certificate_provider(std::make_shared<tls::StaticDataCertificateProvider>(
      own->certificate,
      std::vector<tls::IdentityKeyCertPair>{{own->private_key, own->certificate}}));
  options.watch_root_certs();
  options.watch_identity_key_cert_pairs();
  options.set_verify_server_certs(false);
  options.set_certificate_verifier(
      tls::ExternalCertificateVerifier::Create<Verifier>(keyring_, std::move(note)));
  options.set_check_call_host(false);
  return tls::TlsCredentials(options);
}

// gRPC changes a server's certificate only by watching a file. It watches one in memory, so that
// it never sees a key or certificate that we have not checked.
void GrpcTls::Publish() {
  const std::shared_ptr<const Credentials> own = keyring_->current();
  const std::string pem = own->certificate + own->private_key;
  const int file = memfd_create("moose-tls", MFD_CLOEXEC);
  if (file < 0) return;
  const bool written = write(file, pem.data(), pem.size()) == std::ssize(pem);
  if (written && published_ < 0) {
    published_ = file;
    return;
  }
  if (written) dup3(file, published_, O_CLOEXEC);
  close(file);
}

std::shared_ptr<grpc::ServerCredentials> GrpcTls::ForServer() {
  Publish();
  const std::string path = fmt::format("/proc/self/fd/{}", published_);
  tls::TlsServerCredentialsOptions options(std::make_shared<tls::FileWatcherCertificateProvider>(
      path, path, /*refresh_interval_sec=*/1));
  options.watch_identity_key_cert_pairs();
  options.set_cert_request_type(GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_BUT_DONT_VERIFY);
  options.set_certificate_verifier(
      tls::ExternalCertificateVerifier::Create<Verifier>(keyring_, nullptr));
  return tls::TlsServerCredentials(options);
}

bool GrpcTls::Refresh() {
  const bool changed = keyring_->Refresh();
  if (changed && published_ >= 0) Publish();
  return changed;
}

std::string PeerChain(const std::shared_ptr<const grpc::AuthContext>& context) {
  std::string chain;
  for (const char* property :
       {GRPC_X509_PEM_CERT_PROPERTY_NAME, GRPC_X509_PEM_CERT_CHAIN_PROPERTY_NAME}) {
    if (context == nullptr) break;
    for (const grpc::string_ref& pem : context->FindPropertyValues(property))
      chain += ToString(pem);
  }
  return chain;
}

}  // namespace moose
