// A link between test processes on loopback that can be slow, or go silent.
#pragma once

#include <absl/time/time.h>

#include <atomic>
#include <string>
#include <thread>
#include <vector>

namespace moose {

// A connected socket, or -1.
int ConnectToLoopback(int port);
int PortOf(const std::string& endpoint);

class Relay {
 public:
  struct Link {
    absl::Duration delay;  // Of each piece, in each direction.
    double bytes_per_second = 1e12;
  };

  Relay(const std::string& target, Link link);
  ~Relay();

  std::string endpoint() const;
  // While silent it passes nothing on, and closes nothing.
  void set_silent(bool silent) { silent_ = silent; }
  // As a firewall that has lost its state: each end of a connection that is open now learns that
  // it is dead only when it next sends.
  void ForgetConnections() { ++era_; }

 private:
  void Accept(const std::stop_token& stop);
  void Forward(const std::stop_token& stop, int from, int to, int era) const;

  const int target_port_;
  const Link link_;
  const int listener_;
  std::atomic<bool> silent_ = false;
  std::atomic<int> era_ = 0;
  std::jthread acceptor_;
};

}  // namespace moose
