// Three parties in one process, each with its own TLS server on loopback.
#pragma once

#include <absl/time/clock.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "certs/issue.h"
#include "networking/endpoint.h"
#include "networking/grpc_network.h"
#include "tests/temp_folder.h"

namespace moose {

constexpr int kAlice = 0, kBob = 1, kCarole = 2;

struct Node {
  explicit Node(TransportOptions options)
      : transport(Transport::Create(std::move(options)).value()),
        network(GrpcNetwork::Create(*transport)) {
    transport->Start();
  }

  std::string endpoint() const { return JoinHostPort("127.0.0.1", transport->port()); }

  std::unique_ptr<Transport> transport;
  std::unique_ptr<GrpcNetwork> network;
};

class PartiesTest : public testing::Test {
 protected:
  PartiesTest() {
    const std::vector<std::string> names = {"alice", "bob", "carole", "dave"};
    MOOSE_CHECK(InitCertificates(certs_.path(), names).ok());
    for (int i = 0; i < 3; ++i) members_.push_back({names[i], names[i]});
  }

  TransportOptions OptionsOf(const std::string& name, int port = 0) const {
    return {name, LoadCredentials(certs_.path(), name).value(), "127.0.0.1", port, limits_};
  }

  void StartNodes() {
    for (Member& member : members_) {
      member.endpoint = nodes_.emplace_back(new Node(OptionsOf(member.identity)))->endpoint();
    }
  }

  static std::unique_ptr<Rendezvous> Join(Network& network, std::string_view run,
                                          const std::vector<Member>& members, int self) {
    return network.Join(run, members, self, absl::Now() + absl::Seconds(20)).value();
  }

  Network& NetworkOf(int party) { return local_ ? *local_ : *nodes_[party]->network; }

  std::unique_ptr<Rendezvous> Join(std::string_view run, int self) {
    return Join(NetworkOf(self), run, members_, self);
  }

  static void Say(Rendezvous& run, int peer, uint64_t key, std::string_view text) {
    run.Send(peer, key, Buffer::CopyOf(text));
    run.Flush();
  }

  // The payload, or the error.
  static std::string Hear(Rendezvous& run, int peer, uint64_t key) {
    const StatusOr<Buffer> payload = run.Receive(peer, key);
    return payload.ok() ? std::string(payload->view()) : Message(payload.status());
  }

  TempFolder certs_;
  NetworkLimits limits_;
  std::vector<Member> members_;
  std::vector<std::unique_ptr<Node>> nodes_;
  std::unique_ptr<Network> local_;  // Serves all parties in place of the nodes, if set.
};

}  // namespace moose
