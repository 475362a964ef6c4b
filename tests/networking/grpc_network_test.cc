// Identities, lost peers and limits, through real TLS.
#include "tests/networking/parties.h"

namespace moose {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::StartsWith;

class GrpcNetworkTest : public PartiesTest {
 protected:
  // Returns the port that it had.
  int Crash(int party) {
    const int port = nodes_[party]->transport->port();
    nodes_[party]->transport->Shutdown();
    nodes_[party].reset();
    return port;
  }

  void ExpectARoundWorks(std::string_view run) {
    const auto alice = Join(run, kAlice), bob = Join(run, kBob);
    Say(*alice, kBob, 0, "ping");
    Say(*bob, kAlice, 0, "pong");
    EXPECT_EQ(Hear(*bob, kAlice, 0), "ping");
    EXPECT_EQ(Hear(*alice, kBob, 0), "pong");
  }

  // What alice hears when this node stands at bob's endpoint.
  std::string DialAsBob(TransportOptions options) {
    StartNodes();
    const Node stranger(std::move(options));
    members_[kBob].endpoint = stranger.endpoint();
    return Hear(*Join("run", kAlice), kBob, 0);
  }
};

TEST_F(GrpcNetworkTest, WaitsForAPeerThatStartsLater) {
  StartNodes();
  const int port = Crash(kBob);
  const auto alice = Join("run", kAlice);
  Say(*alice, kBob, 0, "early");
  absl::SleepFor(absl::Milliseconds(100));
  nodes_[kBob] = std::make_unique<Node>(OptionsOf("bob", port));
  EXPECT_EQ(Hear(*Join("run", kBob), kAlice, 0), "early");
}

TEST_F(GrpcNetworkTest, GivesUpOnAPeerThatNeverStarts) {
  limits_.patience = absl::Milliseconds(300);
  StartNodes();
  Crash(kBob);
  EXPECT_THAT(Hear(*Join("run", kAlice), kCarole, 0),
              StartsWith("bob: cannot reach a worker at " + members_[kBob].endpoint));
}

TEST_F(GrpcNetworkTest, ALostPeerEndsItsRunsAndTheNextRunReconnects) {
  StartNodes();
  ExpectARoundWorks("first");
  const auto alice = Join("run", kAlice), carole = Join("run", kCarole);
  const auto without_bob =
      Join(NetworkOf(kAlice), "pair", {members_[kAlice], members_[kCarole]}, 0);
  Say(*Join("run", kBob), kAlice, 0, "here");
  EXPECT_EQ(Hear(*alice, kBob, 0), "here");
  const int port = Crash(kBob);
  EXPECT_THAT(Hear(*alice, kCarole, 0), AllOf(StartsWith("bob: "), HasSubstr("was lost")));
  EXPECT_THAT(Hear(*carole, kAlice, 0), StartsWith("bob: "));
  EXPECT_EQ(without_bob->status(), OkStatus());
  nodes_[kBob] = std::make_unique<Node>(OptionsOf("bob", port));
  ExpectARoundWorks("next");
}

TEST_F(GrpcNetworkTest, APeerThatIsLostBeforeItsFirstLetterEndsTheRunToo) {
  StartNodes();
  ExpectARoundWorks("first");
  const auto alice = Join("run", kAlice);
  absl::SleepFor(absl::Milliseconds(500));  // For the probe to be answered.
  Crash(kBob);
  EXPECT_THAT(Hear(*alice, kBob, 0), AllOf(StartsWith("bob: "), HasSubstr("was lost")));
}

TEST_F(GrpcNetworkTest, ARunWorksHoweverSoonAfterARestart) {
  StartNodes();
  for (int i = 0; i < 20; ++i) {
    ExpectARoundWorks(std::to_string(i));
    const int party = i % 2 == 0 ? kBob : kAlice;
    const int port = Crash(party);
    nodes_[party] = std::make_unique<Node>(OptionsOf(members_[party].identity, port));
  }
}

TEST_F(GrpcNetworkTest, APeerThatLeavesInOrderStillDelivers) {
  StartNodes();
  ExpectARoundWorks("first");
  const std::string large(8'000'000, 'x');
  const auto alice = Join("run", kAlice);
  Say(*Join("run", kBob), kAlice, 0, large);
  nodes_[kBob].reset();
  EXPECT_TRUE(Hear(*alice, kBob, 0) == large);
  EXPECT_EQ(Hear(*alice, kBob, 1), "bob: its worker has shut down");
}

TEST_F(GrpcNetworkTest, AConfiguredAddressWinsOverTheRuns) {
  StartNodes();
  TransportOptions options = OptionsOf("alice");
  options.addresses = {{"bob", members_[kBob].endpoint}, {"carole", members_[kCarole].endpoint}};
  nodes_[kAlice] = std::make_unique<Node>(options);
  members_[kAlice].endpoint = nodes_[kAlice]->endpoint();
  members_[kBob].endpoint = members_[kCarole].endpoint;
  const auto alice = Join(NetworkOf(kAlice), "pair", {members_[kAlice], members_[kBob]}, 0);
  Say(*alice, 1, 0, "ping");
  absl::SleepFor(absl::Milliseconds(200));  // So that it is Alice who dials.
  EXPECT_EQ(Hear(*Join(NetworkOf(kBob), "pair", {members_[kAlice], members_[kBob]}, 1), 0, 0),
            "ping");
  EXPECT_EQ(alice->status(), OkStatus());
}

TEST_F(GrpcNetworkTest, RefusesAnotherPartyAtThePeersAddress) {
  EXPECT_THAT(DialAsBob(OptionsOf("dave")),
              AllOf(StartsWith("bob: "), HasSubstr("it is 'dave', not 'bob'")));
}

TEST_F(GrpcNetworkTest, BelievesTheCertificateAndNotTheWord) {
  TransportOptions liar = OptionsOf("dave");
  liar.identity = "bob";
  EXPECT_THAT(DialAsBob(liar), HasSubstr("has the certificate of 'dave', not of 'bob'"));
}

TEST_F(GrpcNetworkTest, RefusesAPeerFromAnotherAuthority) {
  const TempFolder foreign;
  ASSERT_EQ(InitCertificates(foreign.path(), std::vector<std::string>{"bob"}), OkStatus());
  TransportOptions options = OptionsOf("bob");
  const Trust ours = options.credentials->trust;
  options.credentials = LoadCredentials(foreign.path(), "bob").value();
  options.credentials->trust = ours;
  options.credentials->dir.clear();
  EXPECT_THAT(DialAsBob(options), HasSubstr("not signed by the authority in ca.crt"));
}

TEST_F(GrpcNetworkTest, RefusesAPeerWithoutTls) {
  EXPECT_THAT(DialAsBob({"bob", std::nullopt, "127.0.0.1"}), HasSubstr("--insecure"));
}

TEST_F(GrpcNetworkTest, AnOutsiderCanNeitherSpeakForAPartyNorEndItsRun) {
  StartNodes();
  const auto alice = Join("run", kAlice), bob = Join("run", kBob);
  TransportOptions liar = OptionsOf("dave");
  liar.identity = "bob";
  const Node dave(liar);
  const auto forged = Join(*dave.network, "run", members_, kBob);
  Say(*forged, kAlice, 0, "forged");
  EXPECT_THAT(Hear(*forged, kAlice, 0), HasSubstr("disagree on who plays 'bob'"));
  Say(*bob, kAlice, 0, "real");
  EXPECT_EQ(Hear(*alice, kBob, 0), "real");
  const auto carole = Join("run", kCarole);
  Say(*bob, kCarole, 0, "real");
  EXPECT_EQ(Hear(*carole, kBob, 0), "real");
}

TEST_F(GrpcNetworkTest, AMemberThatSpeaksForAnotherEndsTheRun) {
  StartNodes();
  std::vector<Member> swapped = members_;
  std::swap(swapped[kBob].role, swapped[kCarole].role);
  const auto alice = Join("run", kAlice);
  const auto carole = Join(NetworkOf(kCarole), "run", swapped, kCarole);
  Say(*carole, kAlice, 0, "as bob");
  EXPECT_THAT(Hear(*alice, kBob, 0), HasSubstr("not told the same roles"));
  EXPECT_THAT(Hear(*carole, kAlice, 0), HasSubstr("not told the same roles"));
}

TEST_F(GrpcNetworkTest, AWrongAddressLeavesOtherRunsAlone) {
  StartNodes();
  const auto alice = Join("run", kAlice), carole = Join("run", kCarole);
  std::vector<Member> mistaken = members_;
  mistaken[kBob].endpoint = members_[kCarole].endpoint;
  EXPECT_THAT(Hear(*Join(NetworkOf(kAlice), "mistaken", mistaken, kAlice), kBob, 0),
              HasSubstr("it is 'carole', not 'bob'"));
  Say(*alice, kCarole, 0, "still here");
  EXPECT_EQ(Hear(*carole, kAlice, 0), "still here");
}

TEST_F(GrpcNetworkTest, EarlyMessagesAreBounded) {
  limits_.early_bytes = 100'000;
  StartNodes();
  const auto alice = Join("run", kAlice);
  for (uint64_t key = 0; key < 1000; ++key) alice->Send(kBob, key, {});
  EXPECT_THAT(Hear(*alice, kBob, 0), HasSubstr("holds at most 100000 bytes from 'alice'"));
  ExpectARoundWorks("next");
}

TEST_F(GrpcNetworkTest, EarlyMessagesExpire) {
  limits_.early_lifetime = absl::Milliseconds(200);
  StartNodes();
  const auto alice = Join("run", kAlice);
  Say(*alice, kBob, 0, "unheard");
  EXPECT_THAT(Hear(*alice, kBob, 0), HasSubstr("bob was not given session 'run'"));
}

TEST_F(GrpcNetworkTest, APeerCannotRunAheadWithoutBound) {
  limits_.unread_bytes = 1'000'000;
  StartNodes();
  const auto alice = Join("run", kAlice), stalled = Join("run", kBob);
  for (uint64_t key = 0; key < 20; ++key) Say(*alice, kBob, key, std::string(100'000, 'x'));
  EXPECT_THAT(Hear(*alice, kBob, 0), HasSubstr("alice ran ahead of bob"));
}

TEST_F(GrpcNetworkTest, TwoWorkersCannotShareAPort) {
  StartNodes();
  EXPECT_THAT(Message(Transport::Create(OptionsOf("dave", nodes_[0]->transport->port())).status()),
              HasSubstr("cannot listen on " + members_[0].endpoint));
}

}  // namespace
}  // namespace moose
