#include "tests/programs/relay.h"

#include <absl/time/clock.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "ir/status.h"

namespace moose {
namespace {

sockaddr_in Loopback(int port) {
  return {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

bool Ready(int socket, short event) {
  pollfd waiting{socket, event};
  return poll(&waiting, 1, 20) > 0;
}

}  // namespace

int ConnectToLoopback(int port) {
  const int connection = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  const sockaddr_in address = Loopback(port);
  if (connect(connection, reinterpret_cast<const sockaddr*>(&address), sizeof(address)) == 0)
    return connection;
  close(connection);
  return -1;
}

int PortOf(const std::string& endpoint) {
  return std::stoi(endpoint.substr(endpoint.rfind(':') + 1));
}

Relay::Relay(const std::string& target, Link link)
    : target_port_(PortOf(target)),
      link_(link),
      listener_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  const sockaddr_in address = Loopback(0);
  MOOSE_CHECK(bind(listener_, reinterpret_cast<const sockaddr*>(&address), sizeof(address)) == 0 &&
              listen(listener_, 16) == 0);
  acceptor_ = std::jthread([this](const std::stop_token& stop) { Accept(stop); });
}

Relay::~Relay() {
  acceptor_ = {};
  close(listener_);
}

std::string Relay::endpoint() const {
  sockaddr_in address{};
  socklen_t size = sizeof(address);
  getsockname(listener_, reinterpret_cast<sockaddr*>(&address), &size);
  return fmt::format("127.0.0.1:{}", ntohs(address.sin_port));
}

void Relay::Accept(const std::stop_token& stop) {
  std::vector<int> sockets;
  std::vector<std::jthread> forwarders;
  while (!stop.stop_requested()) {
    if (!Ready(listener_, POLLIN)) continue;
    const int near = sockets.emplace_back(accept4(listener_, nullptr, nullptr, SOCK_CLOEXEC));
    const int far = sockets.emplace_back(ConnectToLoopback(target_port_));
    const int era = era_;
    forwarders.emplace_back([=, this] { Forward(stop, near, far, era); });
    forwarders.emplace_back([=, this] { Forward(stop, far, near, era); });
  }
  for (const int socket : sockets) shutdown(socket, SHUT_RDWR);
  forwarders.clear();
  for (const int socket : sockets) close(socket);
}

void Relay::Forward(const std::stop_token& stop, int from, int to, int era) const {
  char piece[16384];
  while (!stop.stop_requested()) {
    if (silent_) absl::SleepFor(absl::Milliseconds(20));
    if (silent_ || !Ready(from, POLLIN) || silent_) continue;
    const ssize_t size = read(from, piece, sizeof(piece));
    if (era != era_) return void(shutdown(from, SHUT_RDWR));
    if (size <= 0) break;
    absl::SleepFor(link_.delay + absl::Seconds(static_cast<double>(size) / link_.bytes_per_second));
    if (send(to, piece, size, MSG_NOSIGNAL) != size) break;
  }
  shutdown(to, SHUT_WR);
}

}  // namespace moose
