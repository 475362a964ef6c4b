// Mock peers and clients with good certificates and bad manners, against a real worker.
#include <absl/time/clock.h>

#include <future>
#include <list>

#include "networking/transport.h"
#include "tests/programs/limited_cluster.h"
#include "worker/messages.h"

namespace moose {
namespace {

constexpr int64_t kBudget = 32 * kMiB;
constexpr int64_t kWindow = 8 * kMiB;
constexpr char kPeerMethod[] = "/moose.v1.Networking/Exchange";

// One link to a worker, which sends whatever it is told to.
class Mock {
 public:
  Mock(const Cluster& cluster, const std::string& name, const char* method, bool reads = true)
      : transport_(Transport::Create({name, cluster.CredentialsOf(name)}).value()) {
    std::promise<void> linked;
    {
      const EventLoop::Guard guard(transport_->loop());
      transport_->Dial(
          {method, cluster.members()[0].endpoint, "alice", "127.0.0.1:1"},
          [&](const std::shared_ptr<Link>& link) {
            link_ = link;
            if (reads) link->Start([this](Parcel parcel) { return Note(parcel); }, nullptr);
            linked.set_value();
          },
          [](const Status&) { return true; });
    }
    linked.get_future().wait();
  }
  ~Mock() { transport_->Shutdown(); }

  void Send(Parcel parcel) {
    const EventLoop::Guard guard(transport_->loop());
    link_->Send(std::move(parcel));
    link_->Flush();
  }

  void Ask(uint64_t lane, const Request& request) {
    const EventLoop::Guard guard(transport_->loop());
    SendMessage(*link_, lane, request.message, request.attachments);
  }

  size_t queued_bytes() {
    const EventLoop::Guard guard(transport_->loop());
    return link_->queued_bytes();
  }

  bool Hears(std::string_view text) {
    return Eventually([&] { return heard_.find(text) != std::string::npos; });
  }
  bool IsDropped() {
    return Eventually([&] { return !link_->is_open(); });
  }
  bool HasSentAll() {
    return Eventually([&] { return link_->queued_bytes() == 0; });
  }

 private:
  Status Note(const Parcel& parcel) {
    heard_ += parcel.header;
    return OkStatus();
  }

  bool Eventually(absl::FunctionRef<bool()> holds) {
    for (const absl::Time end = absl::Now() + absl::Seconds(60); absl::Now() < end;) {
      absl::SleepFor(absl::Milliseconds(5));
      const EventLoop::Guard guard(transport_->loop());
      if (holds()) return true;
    }
    return false;
  }

  const std::unique_ptr<Transport> transport_;
  std::shared_ptr<Link> link_;
  std::string heard_;
};

Parcel LetterFromDave(const std::string& run, uint64_t key, Buffer payload) {
  wire::Letter letter;
  letter.set_run_id(run);
  letter.set_from_role("bob");
  letter.set_to_role("alice");
  letter.set_key(key);
  return {1, letter.SerializeAsString(), std::move(payload)};
}

Buffer Junk(size_t size) { return Buffer::CopyOf(std::string(size, 'j')); }

class BadNeighboursTest : public LimitedClusterTest {
 protected:
  BadNeighboursTest() { Limit("alice", kBudget); }

  // Alice's part of a session in which the mock dave plays bob.
  Job AlicesJob(const Submission& submission) {
    std::vector<Member> members = cluster_.members();
    for (Member& member : members) member.identity = member.role;
    members[1] = {"bob", "dave", "127.0.0.1:1"};
    return SplitIntoJobs(submission, members).value()[0];
  }
};

TEST_F(BadNeighboursTest, APeerCannotFloodSessionsThatAreNotThere) {
  Mock dave(cluster_, "dave", kPeerMethod);
  const Buffer junk = Junk(20'000);
  for (int i = 0; i < 30'000; ++i) dave.Send(LetterFromDave(std::to_string(i), 0, junk));
  EXPECT_TRUE(dave.Hears("has not been given the session"));
  EXPECT_TRUE(dave.HasSentAll());
  ExpectAliceStayedWithin(4 * kWindow);
}

TEST_F(BadNeighboursTest, ASenderWaitsUntilItHearsThatItsWindowWasTaken) {
  Mock dave(cluster_, "dave", kPeerMethod, /*reads=*/false);
  dave.Send(LetterFromDave("id", 0, Junk(kWindow / 2)));
  EXPECT_TRUE(dave.HasSentAll());
  dave.Send(LetterFromDave("id", 1, Junk(kWindow)));
  absl::SleepFor(absl::Milliseconds(500));
  EXPECT_GT(dave.queued_bytes(), 0);
}

TEST_F(BadNeighboursTest, ARepeatedMessageEndsTheSession) {
  Mock analyst(cluster_, "analyst", kChoreographyMethod), dave(cluster_, "dave", kPeerMethod);
  for (int i = 0; i < 2; ++i) dave.Send(LetterFromDave("id", 7, Junk(8)));
  analyst.Ask(1, ToRequest(wire::Request::RUN, AlicesJob(Product(2, 3, "id")), ""));
  EXPECT_TRUE(analyst.Hears("bob sent alice the same message twice"));
  ExpectTheNextSessionWorks();
}

TEST_F(BadNeighboursTest, APeerCannotSendMoreThanTheSessionWasAdmittedFor) {
  Mock dave(cluster_, "dave", kPeerMethod), analyst(cluster_, "analyst", kChoreographyMethod);
  analyst.Ask(1, ToRequest(wire::Request::RUN, AlicesJob(Product(1, 2, "id")), ""));
  ASSERT_TRUE(dave.Hears("id"));
  const Buffer junk = Junk(20'000);
  for (int key = 0; key < 400; ++key) dave.Send(LetterFromDave("id", key, junk));
  EXPECT_TRUE(analyst.Hears("bob ran ahead of alice"));
  ExpectAliceStayedWithin(0);
}

TEST_F(BadNeighboursTest, AValueWithoutRoomEndsOnlyItsSession) {
  Mock dave(cluster_, "dave", kPeerMethod), analyst(cluster_, "analyst", kChoreographyMethod);
  analyst.Ask(1, ToRequest(wire::Request::RUN, AlicesJob(Product(1, 2, "id")), ""));
  dave.Send(LetterFromDave("id", 0, Junk(2 * kBudget)));
  EXPECT_TRUE(analyst.Hears("alice: there is no room to receive 64.0 MiB"));
  ExpectAliceStayedWithin(0);
}

TEST_F(BadNeighboursTest, WhoeverSendsNonsenseIsDropped) {
  for (const auto& [name, method] :
       {std::pair("dave", kPeerMethod), {"analyst", kChoreographyMethod}}) {
    Mock mock(cluster_, name, method);
    mock.Send({1, "\xff\xff\xff"});
    EXPECT_TRUE(mock.IsDropped()) << name;
  }
  ExpectAliceStayedWithin(0);
}

TEST_F(BadNeighboursTest, AMessageThatWouldSwellIsNotParsed) {
  wire::Request request;
  for (int i = 0; i < 1'000'000; ++i) request.mutable_job()->add_arguments();
  Mock analyst(cluster_, "analyst", kChoreographyMethod);
  analyst.Ask(1, {request});
  EXPECT_TRUE(analyst.IsDropped());
  ExpectAliceStayedWithin(0);
}

TEST_F(BadNeighboursTest, AttachmentsWithoutARequestAreBoundedOverAllLinks) {
  const Buffer junk = Junk(20'000);
  {
    std::list<Mock> mocks;
    for (int link = 0; link < 8; ++link) {
      Mock& analyst = mocks.emplace_back(cluster_, "analyst", kChoreographyMethod);
      for (int i = 0; i < 700; ++i) analyst.Send({1, "", junk});
      analyst.Ask(2, {});
      EXPECT_TRUE(analyst.HasSentAll());
    }
    wire::Request request;
    request.set_session_id("id");
    mocks.back().Ask(1, {request});
    EXPECT_TRUE(mocks.back().Hears("there is no room to receive"));
  }
  absl::SleepFor(absl::Milliseconds(200));  // For the worker to see them go.
  ExpectAliceStayedWithin(kBudget);
}

TEST_F(BadNeighboursTest, AClientThatReadsNoRepliesIsDropped) {
  Mock analyst(cluster_, "analyst", kChoreographyMethod, /*reads=*/false);
  wire::Request request;
  request.set_kind(wire::Request::RESULTS);
  const Submission echo = SubmissionOf(R"(
x = Input{arg_name = "x"}: () -> Tensor<Float64> () @Host(alice)
y = Output{tag = "y"}: (Tensor<Float64>) -> Tensor<Float64> (x) @Host(alice))",
                                       {{"x", Vector(std::vector(20'000, 0.0))}});
  request.set_session_id(client_->Launch(echo).value());
  request.set_role("alice");
  ASSERT_EQ(client_->Results(request.session_id()).status(), OkStatus());
  for (int lane = 0; lane < 600; ++lane) analyst.Ask(lane, {request});
  EXPECT_TRUE(AwaitLog(cluster_.worker("alice"), "it does not read its replies"));
  ExpectAliceStayedWithin(kBudget);
}

TEST_F(BadNeighboursTest, NamesInARequestAreBounded) {
  Mock analyst(cluster_, "analyst", kChoreographyMethod);
  Job job = AlicesJob(Product(1, 2, std::string(2000, 's')));
  analyst.Ask(1, ToRequest(wire::Request::LAUNCH, job, ""));
  EXPECT_TRUE(analyst.Hears("a session id has 1 to 1024 bytes"));
  job.session_id = "id";
  job.role = std::string(2000, 'r');
  analyst.Ask(2, ToRequest(wire::Request::LAUNCH, job, ""));
  EXPECT_TRUE(analyst.Hears("has at most 1024 bytes"));
  job.role = "alice";
  job.members.resize(1025, job.members[0]);
  analyst.Ask(3, ToRequest(wire::Request::LAUNCH, job, ""));
  EXPECT_TRUE(analyst.Hears("a session has at most 1024 roles"));
}

TEST_F(BadNeighboursTest, RequestsThatWaitForASessionAreBounded) {
  Mock analyst(cluster_, "analyst", kChoreographyMethod);
  analyst.Ask(1, ToRequest(wire::Request::RUN, AlicesJob(Product(1, 2, "id")), ""));
  wire::Request request;
  request.set_kind(wire::Request::RESULTS);
  request.set_session_id("id");
  request.set_role("alice");
  for (int lane = 2; lane < 1100; ++lane) analyst.Ask(lane, {request});
  EXPECT_TRUE(analyst.Hears("1024 requests already wait for this session"));
  ExpectAliceStayedWithin(0);
}

}  // namespace
}  // namespace moose
