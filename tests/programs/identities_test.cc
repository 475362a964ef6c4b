// Workers whose organisations each made their own key.
#include <absl/time/clock.h>
#include <gmock/gmock.h>

#include "certs/pem.h"
#include "tests/programs/cluster.h"

namespace moose {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

const std::vector<std::string> kWorkers = {"alice", "bob", "carole"};
const std::vector<std::string> kEveryone = {"alice", "bob", "carole", "analyst"};

// Each party's certificate folder bears its name.
class IdentitiesTest : public testing::Test {
 protected:
  void SetUp() override {
    for (const std::string& name : kEveryone) Moose({"certs", "new", name, name});
    for (const std::string& name : kEveryone) PinEverywhere(name + "/" + name + ".crt", name);
  }

  Finished Run(std::vector<std::string> command) {
    const Finished finished = RunCommand(std::move(command), {.folder = folder_.path()});
    EXPECT_EQ(finished.status, 0) << finished.err;
    return finished;
  }

  std::string Moose(std::vector<std::string> arguments) {
    arguments.insert(arguments.begin(), ProgramPath("moose"));
    return Run(std::move(arguments)).out;
  }

  void PinEverywhere(const std::string& file, const std::string& owner) {
    for (const std::string& name : kEveryone) {
      if (name != owner) Moose({"certs", "pin", name, file});
    }
  }

  void Start(const std::string& name, const std::vector<std::string>& more = {}) {
    std::vector<std::string> command = {ProgramPath("moose-worker"),
                                        "--identity",
                                        name,
                                        "--listen",
                                        "127.0.0.1",
                                        "--port",
                                        "0",
                                        "--certs",
                                        folder_ / name,
                                        "--choreographer",
                                        "analyst"};
    command.insert(command.end(), more.begin(), more.end());
    workers_[name] = std::make_unique<Process>(command);
    std::erase_if(members_, [&](const Member& member) { return member.role == name; });
    members_.push_back({.role = name, .endpoint = AwaitEndpoint(*workers_[name])});
  }

  void StartAll() {
    for (const std::string& name : kWorkers) Start(name);
  }

  std::unique_ptr<RemoteRuntime> Connect() {
    return RemoteRuntime::Create(members_, LoadCredentials(folder_ / "analyst", "analyst").value())
        .value();
  }

  std::string Failure() { return Message(Connect()->Run(Product(2, 3)).status()); }

  // Workers look at their folders once a second.
  template <typename Predicate>
  static bool Soon(Predicate holds) {
    const absl::Time deadline = absl::Now() + absl::Seconds(20);
    while (!holds()) {
      if (absl::Now() > deadline) return false;
      absl::SleepFor(absl::Milliseconds(100));
    }
    return true;
  }

  // Signs the party's certificate anew, with that long to live.
  void Redate(const std::string& name, long seconds, long valid_in = 0) {
    const auto chain = ReadCertificates(folder_ / (name + "/" + name + ".crt")).value();
    const auto key = ReadPrivateKey(folder_ / (name + "/" + name + ".key"), *chain[0]).value();
    X509_gmtime_adj(X509_getm_notAfter(chain[0].get()), seconds);
    if (valid_in > 0) X509_gmtime_adj(X509_getm_notBefore(chain[0].get()), valid_in);
    X509_sign(chain[0].get(), key.get(), EVP_sha256());
    folder_.Write(name + "/" + name + ".crt", ToPem(chain));
  }

  // As an existing authority would, with OpenSSL's own command.
  void SignRequest(const std::string& name) {
    Run({"/usr/bin/openssl", "x509", "-req", "-in", name + "/" + name + ".csr", "-CA", "ca/ca.crt",
         "-CAkey", "ca/ca.key", "-days", "90", "-out", name + "/" + name + ".crt"});
  }

  TempFolder folder_;
  std::map<std::string, std::unique_ptr<Process>> workers_;
  std::vector<Member> members_;
};

TEST_F(IdentitiesTest, PinnedPartiesComputeWithoutAnyAuthority) {
  StartAll();
  EXPECT_EQ(ProductIn(Connect()->Run(Product(2, 3))), 6);
  EXPECT_THAT(Moose({"certs", "show", "alice"}),
              AllOf(HasSubstr("own: \"alice\""), HasSubstr("pinned: \"bob\"")));
  EXPECT_EQ(fs::status(folder_ / "alice/alice.key").permissions(),
            fs::perms::owner_read | fs::perms::owner_write);
}

TEST_F(IdentitiesTest, AnAuthorityVouchesOnlyForItsNames) {
  Moose({"certs", "init", "ca", "nobody"});
  SignRequest("bob");
  SignRequest("carole");
  for (const char* name : {"alice", "carole", "analyst"}) Moose({"certs", "unpin", name, "bob"});
  for (const char* name : {"alice", "bob", "analyst"}) Moose({"certs", "unpin", name, "carole"});
  for (const std::string& name : kEveryone) Moose({"certs", "trust", name, "ca/ca.crt", "bob"});
  StartAll();
  EXPECT_THAT(Failure(), AllOf(HasSubstr("\"carole\""), HasSubstr("not trusted for that name")));

  for (const std::string& name : kEveryone) Moose({"certs", "trust", name, "ca/ca.crt", "carole"});
  EXPECT_TRUE(Soon([&] { return Failure().empty(); }));

  Moose({"certs", "unpin", "analyst", "bob"});
  EXPECT_THAT(Failure(), AllOf(HasSubstr("\"bob\""), HasSubstr("not trusted for that name")));
}

TEST_F(IdentitiesTest, APinVouchesForItsOwnNameOnly) {
  // Bob's key signs a certificate in Carole's name.
  Run({"/usr/bin/openssl", "x509", "-req", "-in", "carole/carole.csr", "-CA", "bob/bob.crt",
       "-CAkey", "bob/bob.key", "-days", "90", "-out", "carole/carole.crt"});
  Moose({"certs", "unpin", "analyst", "carole"});
  StartAll();
  EXPECT_THAT(Failure(),
              HasSubstr("\"carole\" is neither pinned nor signed by a trusted authority"));
}

TEST_F(IdentitiesTest, NoAuthorityCanClaimAPinnedName) {
  Moose({"certs", "init", "ca", "nobody"});
  fs::copy(folder_ / "ca/ca.crt", folder_ / "analyst/ca.crt");
  SignRequest("carole");
  StartAll();
  EXPECT_THAT(Failure(), HasSubstr("\"carole\" is not the one that is pinned for that name"));
}

TEST_F(IdentitiesTest, ADamagedPinDoesNotHandItsNameToTheCommonAuthority) {
  Moose({"certs", "init", "ca", "bob"});
  fs::copy(folder_ / "ca/ca.crt", folder_ / "alice/ca.crt");
  for (const fs::path& pin : CertificatesIn(folder_ / "alice/pinned")) {
    folder_.Write("alice/pinned/" + pin.filename().string(), "junk");
  }
  EXPECT_THAT(Message(Trust::Load(folder_ / "alice").Identify(folder_.Read("ca/bob.crt")).status()),
              HasSubstr("cannot be checked"));
}

TEST_F(IdentitiesTest, ACertificateIsTakenOnceItsFirstDayComes) {
  Start("bob");
  Redate("bob", 100 * 24 * 3600, 3);
  ASSERT_TRUE(AwaitLog(*workers_["bob"], "the certificate from before stays in use"));
  EXPECT_TRUE(AwaitLog(*workers_["bob"], "now using a new certificate"));
}

TEST_F(IdentitiesTest, AWronglyNamedWorkerIsNamed) {
  StartAll();
  std::swap(members_[0].endpoint, members_[1].endpoint);
  EXPECT_THAT(Failure(), AllOf(HasSubstr("'alice'"), HasSubstr("'bob'")));
}

TEST_F(IdentitiesTest, ACertificateIsReplacedWithoutARestart) {
  StartAll();
  const auto client = Connect();
  EXPECT_EQ(ProductIn(client->Run(Product(2, 3))), 6);

  Moose({"certs", "new", "next", "bob"});
  fs::rename(folder_ / "next/bob.key", folder_ / "bob/bob.key");
  ASSERT_TRUE(AwaitLog(*workers_["bob"], "the certificate from before stays in use"));
  EXPECT_EQ(ProductIn(Connect()->Run(Product(2, 3))), 6);

  for (const char* name : {"alice", "carole", "analyst"}) Moose({"certs", "unpin", name, "bob"});
  PinEverywhere("next/bob.crt", "bob");
  fs::rename(folder_ / "next/bob.crt", folder_ / "bob/bob.crt");
  ASSERT_TRUE(AwaitLog(*workers_["bob"], "now using a new certificate"));
  EXPECT_TRUE(Soon([&] { return Failure().empty(); }));
  EXPECT_TRUE(Soon([&] { return client->Run(Product(2, 3)).ok(); }));
}

TEST_F(IdentitiesTest, UnpinningClosesOpenStreams) {
  StartAll();
  const auto client = Connect();
  EXPECT_EQ(ProductIn(client->Run(Product(2, 3))), 6);
  Moose({"certs", "unpin", "alice", "analyst"});
  ASSERT_TRUE(AwaitLog(*workers_["alice"], "\"analyst\" is neither pinned nor signed"));
  EXPECT_TRUE(Soon([&] {
    return Message(client->Run(Product(2, 3)).status()).find("refused our certificate") !=
           std::string::npos;
  }));
}

TEST_F(IdentitiesTest, UnpinningAPeerEndsItsRunningSession) {
  StartAll();
  const auto client = Connect();
  EXPECT_EQ(ProductIn(client->Run(Product(2, 3))), 6);
  const std::string id = client->Launch(LongJob()).value();
  Moose({"certs", "unpin", "alice", "bob"});
  EXPECT_TRUE(AwaitLog(*workers_["alice"], id + "': failed"));
  EXPECT_FALSE(client->Results(id).ok());
}

TEST_F(IdentitiesTest, ExpiryIsWarnedOfAndThenClosesOpenStreams) {
  Start("alice");
  Start("carole");
  Redate("bob", 5);
  PinEverywhere("bob/bob.crt", "bob");
  Start("bob");
  EXPECT_TRUE(AwaitLog(*workers_["bob"], "the certificate of 'bob' expires on"));
  const auto client = Connect();
  ASSERT_TRUE(Soon([&] { return client->Run(Product(2, 3)).ok(); }));
  EXPECT_TRUE(AwaitLog(*workers_["alice"], "\"bob\" expired on"));
  EXPECT_THAT(Failure(), HasSubstr("\"bob\" expired on"));
  EXPECT_FALSE(client->Run(Product(2, 3)).ok());
}

TEST_F(IdentitiesTest, EachFaultOfItsOwnFilesHasItsOwnMessageAtStartUp) {
  const auto refusal = [&](const std::string& name) {
    const Finished worker =
        RunCommand({ProgramPath("moose-worker"), "--identity", name, "--listen", "127.0.0.1",
                    "--port", "0", "--certs", folder_ / name, "--choreographer", "analyst"});
    EXPECT_EQ(worker.status, 1);
    return worker.err;
  };
  Redate("alice", -60);
  EXPECT_THAT(refusal("alice"), HasSubstr("expired on"));
  folder_.Write("bob/bob.key", folder_.Read("carole/carole.key"));
  EXPECT_THAT(refusal("bob"), HasSubstr("is not the key of the certificate"));
  folder_.Write("bob/bob.crt", folder_.Read("carole/carole.crt"));
  EXPECT_THAT(refusal("bob"), HasSubstr("bears the common name 'carole', not 'bob'"));
  Moose({"certs", "init", "ca", "nobody"});
  fs::remove_all(folder_ / "carole/pinned");
  fs::copy(folder_ / "ca/ca.crt", folder_ / "carole/ca.crt");
  EXPECT_THAT(refusal("carole"), HasSubstr("is not signed by the authority"));
}

TEST_F(IdentitiesTest, UnknownNamesAndAnExposedKeyAreWarnedOfAtStartUp) {
  Start("bob", {"--peer", "alice=127.0.0.1:1"});
  EXPECT_THAT(workers_["bob"]->err(), Not(HasSubstr("warn")));

  Moose({"certs", "unpin", "alice", "analyst"});
  fs::permissions(folder_ / "alice/alice.key", fs::perms::others_read, fs::perm_options::add);
  Start("alice", {"--peer", "bobb=127.0.0.1:1"});
  EXPECT_THAT(workers_["alice"]->err(),
              AllOf(HasSubstr("warn"), HasSubstr("--choreographer names 'analyst', whom"),
                    HasSubstr("--peer names 'bobb', whom"), HasSubstr("chmod 600")));
}

TEST_F(IdentitiesTest, AnAuthorityIsNotShownAsAnIdentity) {
  Moose({"certs", "init", "common", "dave"});
  const std::string shown = Moose({"certs", "show", "common"});
  EXPECT_THAT(shown, AllOf(HasSubstr("own: \"dave\""), HasSubstr("ca.crt, for any other name")));
  EXPECT_EQ(shown.find("own: "), shown.rfind("own: "));
}

TEST_F(IdentitiesTest, AFolderThatTrustsNobodyIsRefusedAtStartUp) {
  Moose({"certs", "new", "lonely", "dave"});
  const Finished worker =
      RunCommand({ProgramPath("moose-worker"), "--identity", "dave", "--port", "0", "--certs",
                  folder_ / "lonely", "--choreographer", "analyst"});
  EXPECT_EQ(worker.status, 1);
  EXPECT_THAT(worker.err, HasSubstr("moose certs pin"));
}

}  // namespace
}  // namespace moose
