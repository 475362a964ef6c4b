#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>

#include "certs/credentials.h"
#include "certs/issue.h"
#include "certs/pem.h"
#include "networking/endpoint.h"
#include "tests/temp_folder.h"

namespace moose {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

class CertsTest : public testing::Test {
 protected:
  static Status Init(const TempFolder& folder, const std::vector<std::string>& names) {
    return InitCertificates(folder.path(), names);
  }
  std::string Fault(std::string_view identity) {
    return Message(LoadCredentials(dir_.path(), identity).status());
  }
  void SetUp() override { ASSERT_EQ(Init(dir_, {"alice", "bob", "node1:50000"}), OkStatus()); }

  void RedateAlice(long from_days, long to_days) {
    const auto alice = ReadCertificates(dir_ / "alice.crt").value();
    const auto authority = ReadCertificates(dir_ / "ca.crt").value();
    const auto key = ReadPrivateKey(dir_ / "ca.key", *authority[0]).value();
    X509_gmtime_adj(X509_getm_notBefore(alice[0].get()), from_days * 86400);
    X509_gmtime_adj(X509_getm_notAfter(alice[0].get()), to_days * 86400);
    X509_sign(alice[0].get(), key.get(), EVP_sha256());
    dir_.Write("alice.crt", ToPem(*alice[0]));
  }

  TempFolder dir_;
};

TEST_F(CertsTest, IssuesFilesThatLoadWithPrivateKeys) {
  EXPECT_EQ(LoadCredentials(dir_.path(), "alice").value().identity, "alice");
  EXPECT_EQ(LoadCredentials(dir_.path(), "node1:50000").value().identity, "node1:50000");
  for (const char* key : {"alice.key", "node1_50000.key", "ca.key"}) {
    EXPECT_EQ(fs::status(dir_ / key).permissions(), fs::perms::owner_read | fs::perms::owner_write);
  }
}

TEST_F(CertsTest, FindsFilesWithAColonInTheirName) {
  fs::rename(dir_ / "node1_50000.crt", dir_ / "node1:50000.crt");
  fs::rename(dir_ / "node1_50000.key", dir_ / "node1:50000.key");
  EXPECT_EQ(Fault("node1:50000"), "");
}

TEST_F(CertsTest, AddsNamesUnderTheSameAuthority) {
  const std::string authority = dir_.Read("ca.crt");
  ASSERT_EQ(Init(dir_, {"carole"}), OkStatus());
  EXPECT_EQ(dir_.Read("ca.crt"), authority);
  EXPECT_EQ(Fault("carole"), "");
  fs::remove(dir_ / "ca.key");
  EXPECT_THAT(Message(Init(dir_, {"dave"})), HasSubstr("not ca.key"));
}

TEST_F(CertsTest, NeverOverwritesAndLeavesNothingBehind) {
  const std::string key = dir_.Read("bob.key");
  EXPECT_THAT(Message(Init(dir_, {"carole", "bob"})), HasSubstr("bob.crt exists"));
  EXPECT_EQ(dir_.Read("bob.key"), key);
  EXPECT_FALSE(fs::exists(dir_ / "carole.crt"));
}

TEST_F(CertsTest, RefusesNamesThatAreNotPlain) {
  const TempFolder empty;
  for (const std::string& name : std::vector<std::string>{"", "ca", "../x", "a/b", ".x", "-x",
                                                          "a,DNS:b", "a\n", std::string(65, 'x')}) {
    EXPECT_FALSE(Init(empty, {name}).ok()) << name;
  }
  EXPECT_THAT(Message(Init(empty, {"a:1", "a_1"})), HasSubstr("share the file"));
  EXPECT_TRUE(fs::is_empty(empty.path()));
}

TEST_F(CertsTest, NamesEachFaultOfItsOwnFiles) {
  EXPECT_THAT(Fault("nobody"), HasSubstr("moose certs init"));
  RedateAlice(-10, -1);
  EXPECT_THAT(Fault("alice"), HasSubstr("alice.crt expired on"));
  RedateAlice(1, 10);
  EXPECT_THAT(Fault("alice"), HasSubstr("not valid until"));
  dir_.Write("alice.key", dir_.Read("bob.key"));
  EXPECT_THAT(Fault("alice"), HasSubstr("alice.key is not the key"));
  dir_.Write("alice.key", "junk");
  EXPECT_THAT(Fault("alice"), HasSubstr("no PEM private key"));
  dir_.Write("alice.crt", dir_.Read("bob.crt"));
  EXPECT_THAT(Fault("alice"), HasSubstr("bears the common name 'bob', not 'alice'"));
  dir_.Write("alice.crt", dir_.Read("bob.crt").substr(0, 200));
  EXPECT_THAT(Fault("alice"), HasSubstr("damaged certificate"));

  const TempFolder foreign;
  ASSERT_EQ(Init(foreign, {"bob"}), OkStatus());
  dir_.Write("ca.crt", foreign.Read("ca.crt"));
  EXPECT_THAT(Fault("bob"),
              HasSubstr("bob.crt: the certificate of \"bob\" is not signed by the authority"));
}

TEST(EndpointTest, TakesOnlyHostAndPort) {
  for (const char* good : {"a:1", "node-1.example:65535", "10.0.0.5:50000", "[::1]:80"}) {
    EXPECT_EQ(CheckEndpoint(good, true), OkStatus());
  }
  for (const char* bad : {"", "a", "a:", ":1", "a:0", "a:65536", "a:1x", "a:-1", "::1:80",
                          "unix:/a:1", "http://a:1", "a/b:1", "[a]:1"}) {
    EXPECT_FALSE(CheckEndpoint(bad, true).ok()) << bad;
  }
}

TEST(EndpointTest, TakesOnlyLoopbackWithoutEncryption) {
  for (const char* good : {"localhost:1", "127.0.0.1:1", "127.8.8.8:1", "[::1]:1"}) {
    EXPECT_EQ(CheckEndpoint(good, false), OkStatus());
  }
  for (const char* bad : {"0.0.0.0:1", "192.0.2.1:1", "127.0.0.1.example:1", "[::]:1"}) {
    EXPECT_THAT(Message(CheckEndpoint(bad, false)), HasSubstr("--certs")) << bad;
  }
}

}  // namespace
}  // namespace moose
