// A process's links: mutual TLS over gRPC, with the identity checked at both ends.
#pragma once

#include <absl/time/time.h>

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "certs/credentials.h"
#include "networking/event_loop.h"
#include "networking/limits.h"
#include "networking/link.h"

namespace moose {

struct TransportOptions {
  std::string identity;
  std::optional<Credentials> credentials;  // Without them: plaintext, and on loopback only.
  std::string listen_host;                 // Empty for a process that only dials.
  int listen_port = 0;                     // 0 for any free one.
  NetworkLimits limits;
  // Where to dial an identity, whatever a session says.
  std::map<std::string, std::string> addresses;
  // Hears of refused connections, faulty or replaced certificates, and a coming expiry.
  std::function<void(const std::string&)> warn;
};

struct DialTarget {
  std::string method;
  std::string endpoint;
  std::string identity;  // Empty if the caller checks the link's identity itself.
  std::string own_endpoint;
};

class Transport {
 public:
  // Starts the link, or refuses it with a reason that the other end is told.
  using OnAccept = std::function<Status(const std::shared_ptr<Link>&)>;
  using OnLink = std::function<void(const std::shared_ptr<Link>&)>;
  // kUnavailable says that the process may just not have started yet. Returns whether to try again.
  using OnFailure = std::function<bool(const Status&)>;

  static StatusOr<std::unique_ptr<Transport>> Create(TransportOptions options);
  virtual ~Transport() = default;

  virtual const TransportOptions& options() const = 0;
  virtual int port() const = 0;
  // Of the certificate now in use; the infinite future without one.
  virtual absl::Time certificate_expiry() const = 0;
  virtual EventLoop& loop() = 0;

  // Callers wait until Start, so that every method can be added first.
  virtual void Serve(std::string_view method, OnAccept on_accept) = 0;
  virtual void Start() = 0;

  // Needs the guard. Calls back later, and tries again after a short and growing pause.
  virtual void Dial(DialTarget target, OnLink on_link, OnFailure on_failure) = 0;

  // Takes no more links, and waits up to `grace` for the others to send what they hold and end.
  virtual void CloseLinks(absl::Duration grace) = 0;

  // Breaks the links that are left, and waits for the loop's tasks. No callback runs after it.
  virtual void Shutdown() = 0;
};

}  // namespace moose
