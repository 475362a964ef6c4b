// Mutual TLS in which our Trust, and not a fixed list of roots, decides whom to accept. It does so
// within the handshake, so a stranger never reaches HTTP/2.
#pragma once

#include <grpcpp/grpcpp.h>

#include <memory>
#include <mutex>
#include <string>

#include "certs/keyring.h"

namespace moose {

// Why a handshake refused the other end, which gRPC would not pass on whole. Thread-safe.
class RefusalNote {
 public:
  void Set(const Status& refusal);
  Status Get() const;

 private:
  mutable std::mutex mutex_;
  Status refusal_;
};

class GrpcTls {
 public:
  GrpcTls(Credentials credentials, Keyring::Warn warn);
  GrpcTls(const GrpcTls&) = delete;
  ~GrpcTls();

  // For one attempt, with the certificate that is in use now. The caller compares the name.
  std::shared_ptr<grpc::ChannelCredentials> ForChannel(std::shared_ptr<RefusalNote> note) const;
  // Takes up a new certificate within a second of Refresh. The server must not outlive this.
  std::shared_ptr<grpc::ServerCredentials> ForServer();

  // As Keyring's.
  bool Refresh();
  StatusOr<Vouched> Identify(std::string_view chain) { return keyring_->Identify(chain); }
  absl::Time expiry() const { return keyring_->current()->expiry; }

 private:
  void Publish();

  const std::shared_ptr<Keyring> keyring_;
  int published_ = -1;  // A file in memory with the server's key and certificate.
};

// The other end's certificates, its own first.
std::string PeerChain(const std::shared_ptr<const grpc::AuthContext>& context);

}  // namespace moose
