// Whom real workers and their client believe.
#include <absl/strings/str_replace.h>
#include <absl/time/clock.h>
#include <gmock/gmock.h>
#include <openssl/ssl.h>

#include <csignal>
#include <list>

#include "certs/issue.h"
#include "certs/pem.h"
#include "choreographer/gathering.h"
#include "networking/endpoint.h"
#include "tests/programs/cluster.h"

namespace moose {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::StartsWith;

// Hands jobs to single workers, as no honest choreographer would.
class Dealer {
 public:
  Dealer(const Cluster& cluster, const std::string& name)
      : transport_(Transport::Create({name, cluster.CredentialsOf(name)}).value()) {}
  ~Dealer() {
    gatherings_.clear();
    transport_->Shutdown();
  }

  // Returns what waits for the worker's answer.
  std::function<Status()> Give(const Job& job, const Member& to,
                               wire::Request::Kind kind = wire::Request::RUN) {
    WorkerClient& worker = workers_.emplace_back(*transport_, to.endpoint);
    Gathering& gathering = gatherings_.emplace_back(
        transport_->loop(), std::vector<Party>{{to, &worker}}, std::stop_token());
    const EventLoop::Guard guard(transport_->loop());
    Party& party = gathering.parties()[0];
    gathering.Reach(party,
                    [&, request = ToRequest(kind, job, "")] { gathering.Ask(party, request); });
    return [&] {
      return gathering.Await(absl::Now() + absl::Seconds(20),
                             [&] { return gathering.AllOrFirstError(); });
    };
  }

  void Vanish() { transport_->Shutdown(); }

 private:
  std::unique_ptr<Transport> transport_;
  std::list<WorkerClient> workers_;
  std::list<Gathering> gatherings_;
};

class TrustTest : public testing::Test {
 protected:
  TrustTest() {
    for (Member& member : members_) member.identity = member.role;
    jobs_ = SplitIntoJobs(Product(2, 3, "id"), members_).value();
  }

  std::string ErrorWith(std::vector<Member> members, std::optional<Credentials> credentials) {
    const auto client = RemoteRuntime::Create(std::move(members), std::move(credentials)).value();
    return Message(client->Run(Product(1, 1)).status());
  }

  // Whether alice's worker says anything at all after a TLS handshake with these files.
  bool SpeaksTo(const std::string& certificate, const std::string& key) {
    std::signal(SIGPIPE, SIG_IGN);
    const Owned<SSL_CTX, SSL_CTX_free> context(SSL_CTX_new(TLS_client_method()));
    const unsigned char http2[] = {2, 'h', '2'};
    SSL_CTX_set_alpn_protos(context.get(), http2, sizeof(http2));
    if (!certificate.empty()) {
      EXPECT_EQ(SSL_CTX_use_certificate_chain_file(context.get(), certificate.c_str()), 1);
      EXPECT_EQ(SSL_CTX_use_PrivateKey_file(context.get(), key.c_str(), SSL_FILETYPE_PEM), 1);
    }
    const Owned<BIO, BIO_free_all> connection(BIO_new_ssl_connect(context.get()));
    BIO_set_conn_hostname(connection.get(), members_[0].endpoint.c_str());
    char byte = 0;
    return BIO_read(connection.get(), &byte, 1) == 1;
  }

  // Every party must refuse, although only carole is told another story.
  void ExpectAllRefuse(std::string_view why, const std::string& caroles_submitter = "analyst") {
    Dealer analyst(cluster_, "analyst"), other(cluster_, caroles_submitter);
    for (const auto& answer :
         {analyst.Give(jobs_[0], members_[0]), analyst.Give(jobs_[1], members_[1]),
          other.Give(jobs_[2], members_[2])}) {
      EXPECT_THAT(Message(answer()), HasSubstr(why));
    }
  }

  void ExpectTheNextSessionWorks() {
    EXPECT_NEAR(ProductIn(cluster_.Connect()->Run(Product(2, 3))), 6, 1e-9);
  }

  Cluster cluster_;
  std::vector<Member> members_ = cluster_.members();
  std::vector<Job> jobs_;
};

TEST_F(TrustTest, AClientWithoutACertificateIsRefused) {
  const TempFolder& folder = cluster_.folder();
  EXPECT_TRUE(SpeaksTo(folder / "certs/analyst.crt", folder / "certs/analyst.key"));
  EXPECT_FALSE(SpeaksTo("", ""));
  EXPECT_THAT(ErrorWith(members_, std::nullopt), HasSubstr("requires a certificate"));
  ExpectTheNextSessionWorks();
}

TEST_F(TrustTest, AForeignCertificateIsRefused) {
  const TempFolder other;
  ASSERT_EQ(InitCertificates(other.path(), std::vector<std::string>{"analyst"}), OkStatus());
  EXPECT_FALSE(SpeaksTo(other / "analyst.crt", other / "analyst.key"));
  Credentials foreign = LoadCredentials(other.path(), "analyst").value();
  EXPECT_THAT(ErrorWith(members_, foreign), HasSubstr("not signed by the authority in ca.crt"));
  foreign.trust = cluster_.CredentialsOf("analyst").trust;
  foreign.dir.clear();
  EXPECT_THAT(ErrorWith(members_, foreign), HasSubstr("it refused our certificate"));
  ExpectTheNextSessionWorks();
}

TEST_F(TrustTest, OnlyTheChoreographerMaySubmit) {
  Credentials bobs = cluster_.CredentialsOf("bob");
  EXPECT_THAT(ErrorWith(members_, bobs), HasSubstr("'bob' is not its choreographer"));
  bobs.identity = "analyst";
  bobs.dir.clear();  // This folder has the analyst's real key too.
  EXPECT_THAT(ErrorWith(members_, bobs), HasSubstr("'bob' is not its choreographer"));
}

TEST_F(TrustTest, AWorkerMustBearItsRolesName) {
  std::vector<Member> members = cluster_.members();
  members[1].endpoint = members[2].endpoint;
  EXPECT_THAT(ErrorWith(members, cluster_.CredentialsOf("analyst")),
              AllOf(StartsWith("bob: "), HasSubstr("is 'carole', not 'bob'")));
  EXPECT_THAT(cluster_.worker("carole").err(), testing::Not(HasSubstr("session")));

  std::swap(members_[0].role, members_[1].role);
  EXPECT_EQ(ErrorWith(members_, cluster_.CredentialsOf("analyst")), "");
}

TEST_F(TrustTest, AWorkerPlaysOnlyItsOwnRole) {
  EXPECT_THAT(Message(Dealer(cluster_, "analyst").Give(jobs_[1], members_[0])()),
              HasSubstr("the role is for 'bob', but this worker is 'alice'"));
}

TEST_F(TrustTest, AWorkerChecksItsPeersCertificate) {
  jobs_[0].members[1].endpoint = members_[2].endpoint;
  EXPECT_THAT(Message(Dealer(cluster_, "analyst").Give(jobs_[0], members_[0])()),
              AllOf(StartsWith("bob: "), HasSubstr("it is 'carole', not 'bob'")));
  ExpectTheNextSessionWorks();
}

TEST_F(TrustTest, PartiesToldDifferentProgramsRefuse) {
  jobs_[2].program = SubmissionOf(absl::StrReplaceAll(kProductProgram, {{"Mul", "Add"}})).program;
  ExpectAllRefuse("another program");
}

TEST_F(TrustTest, PartiesToldDifferentRolesRefuse) {
  std::swap(jobs_[2].members[0].role, jobs_[2].members[1].role);
  ExpectAllRefuse("roles");
}

TEST_F(TrustTest, PartiesWithDifferentSubmittersRefuse) {
  cluster_.Start("carole", {"--choreographer", "dave"});
  ExpectAllRefuse("another submitter", "dave");
}

TEST_F(TrustTest, AClientThatVanishesEndsItsSession) {
  Dealer dealer(cluster_, "analyst");
  dealer.Give(jobs_[0], members_[0]);
  ASSERT_TRUE(AwaitLog(cluster_.worker("alice"), "'id': running"));
  dealer.Vanish();
  EXPECT_TRUE(AwaitLog(cluster_.worker("alice"), "the session was cancelled"));
}

TEST_F(TrustTest, ALaunchedSessionCanBeAborted) {
  const auto client = cluster_.Connect();
  const std::string id = client->Launch(LongJob()).value();
  EXPECT_TRUE(absl::IsDeadlineExceeded(client->Results(id, absl::Milliseconds(200)).status()));
  EXPECT_EQ(client->Abort(id), OkStatus());
  for (const Member& member : members_) {
    EXPECT_TRUE(AwaitLog(cluster_.worker(member.role), "the session was cancelled"));
  }
  EXPECT_TRUE(absl::IsCancelled(client->Results(id).status()));
}

TEST_F(TrustTest, APartlyLaunchedSessionIsReportedAtOnceAndCanBeAborted) {
  for (const int party : {0, 2}) {
    ASSERT_EQ(
        Dealer(cluster_, "analyst").Give(jobs_[party], members_[party], wire::Request::LAUNCH)(),
        OkStatus());
  }
  const auto client = cluster_.Connect();
  EXPECT_THAT(Message(client->Results("id", absl::Seconds(20)).status()),
              StartsWith("bob has no session 'id'"));
  EXPECT_EQ(client->Abort("id"), OkStatus());
  for (const char* role : {"alice", "carole"}) {
    EXPECT_TRUE(AwaitLog(cluster_.worker(role), "the session was cancelled"));
  }
}

TEST_F(TrustTest, AConfiguredAddressWinsOverTheSessions) {
  cluster_.Start("alice", {"--choreographer", "analyst", "--peer", "bob=" + members_[1].endpoint});
  jobs_[0].members[1].endpoint = members_[2].endpoint;
  Dealer analyst(cluster_, "analyst");
  for (const auto& answer :
       {analyst.Give(jobs_[0], members_[0]), analyst.Give(jobs_[1], members_[1]),
        analyst.Give(jobs_[2], members_[2])}) {
    EXPECT_EQ(answer(), OkStatus());
  }
}

TEST_F(TrustTest, AWorkerDialsOnlyAPlainHostAndPort) {
  for (const std::string& endpoint : {"unix:" + cluster_.folder().path().string() + "/socket",
                                      "dns:///" + members_[1].endpoint}) {
    jobs_[0].session_id += "+";
    jobs_[0].members[1].endpoint = endpoint;
    EXPECT_THAT(Message(Dealer(cluster_, "analyst").Give(jobs_[0], members_[0])()),
                HasSubstr("host:port"));
  }
}

TEST_F(TrustTest, OneSessionsAddressNeverReplacesAnothersStream) {
  Dealer analyst(cluster_, "analyst");
  const auto at_alice = analyst.Give(jobs_[0], members_[0]);
  const auto at_bob = analyst.Give(jobs_[1], members_[1]);
  ASSERT_TRUE(AwaitLog(cluster_.worker("alice"), "'id': running"));
  Job misled = jobs_[0];
  misled.session_id = "misled";
  misled.members[1].endpoint = members_[2].endpoint;
  EXPECT_THAT(Message(analyst.Give(misled, members_[0])()), HasSubstr("it is 'carole', not 'bob'"));
  for (const auto& answer : {analyst.Give(jobs_[2], members_[2]), at_alice, at_bob}) {
    EXPECT_EQ(answer(), OkStatus());
  }
}

TEST_F(TrustTest, AWorkerIsSentOnlyItsOwnArgumentsAndAProgramOnce) {
  std::vector<Request> requests;
  AttachmentCollector collector;
  const auto bob = Transport::Create({"bob", cluster_.CredentialsOf("bob"), "127.0.0.1"}).value();
  bob->Serve(kChoreographyMethod, [&](const std::shared_ptr<Link>& link) {
    const auto on_parcel = [&, &to = *link](const Parcel& parcel) {
      const auto request = collector.Add<wire::Request>(parcel).value();
      if (request && request->message.kind() == wire::Request::RUN) {
        requests.push_back(*request);
        SendMessage(to, parcel.lane, ToReply(InvalidArgument("only listening")).message, {});
      }
      return OkStatus();
    };
    link->Start(on_parcel, nullptr);
    return OkStatus();
  });
  bob->Start();
  members_[1].endpoint = JoinHostPort("127.0.0.1", bob->port());
  const Submission submission =
      SubmissionOf(kProductProgram, {{"x", Vector({1})}, {"y", Vector({2})}});
  const auto client = RemoteRuntime::Create(members_, cluster_.CredentialsOf("analyst")).value();
  for (int i = 0; i < 2; ++i) EXPECT_FALSE(client->Run(submission).ok());
  bob->CloseLinks(absl::Seconds(20));

  ASSERT_EQ(requests.size(), 2);
  for (const Request& request : requests) {
    EXPECT_TRUE(ToJob(request).value().arguments == (NamedTensors{{"y", Vector({2})}}));
  }
  EXPECT_EQ(ToProgramFile(requests[0]).value().bytes, kProductProgram);
  EXPECT_EQ(requests[1].attachments.size(), 1);
}

}  // namespace
}  // namespace moose
