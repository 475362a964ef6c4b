#include <gmock/gmock.h>

#include "ir/memory.h"
#include "tests/support/in_memory_cluster.h"

namespace moose::test {
namespace {

// A cached plan is confirmed in the first message, which must not outrun its admission.
TEST(AdmissionTest, NoShareMovesForASessionThatOtherWorkLeavesNoRoomFor) {
  ProgramText p;
  const auto x = p.Input(Reals(std::vector<double>(1000, 1), Dims{1000, 1}), "alice", kWide);
  const auto y = p.Input(Reals(std::vector<double>(1000, 1), Dims{1, 1000}), "bob", kWide);
  p.Output(p.Add("Mul", {x, y}));
  Cluster cluster;
  for (const char* plan : {"new", "cached"}) {
    Reservation other_work;
    ASSERT_TRUE(other_work.Resize(FreeMemory() - (size_t{16} << 20)));
    const Outcome outcome = cluster.Run(Cluster::Jobs(p));
    EXPECT_THAT(Message(outcome.status()), testing::HasSubstr("other work leaves")) << plan;
    EXPECT_THAT(outcome.OfPlans(), testing::IsEmpty()) << plan;
    other_work = {};
    EXPECT_EQ(cluster.Run(Cluster::Jobs(p)).status(), OkStatus());
  }
}

TEST(AdmissionTest, APeerCannotChooseTheFileThatIsSaved) {
  ProgramText p;
  const auto key =
      p.Add("Constant{value = HostString(\"good.npy\")}", {}, "HostString", Host("bob"));
  p.Add("Save", {key, p.Input(Reals({1}), "alice", kReal)}, "HostUnit", Host("alice"));
  const auto swap_key = [](const Sent& sent, Rendezvous&, int) {
    if (sent.payload.view() == "good.npy")
      std::ranges::copy_n("evil", 4, reinterpret_cast<char*>(sent.payload.data()));
  };
  // Bob has his own copy of the program, which the hook changes under him.
  std::vector<Job> jobs = Cluster::Jobs(p);
  jobs[1].program = p.Parse().value();
  const Outcome outcome = Cluster().Run(jobs, {.before_send = swap_key});
  ASSERT_EQ(outcome.status(), OkStatus());
  EXPECT_THAT(outcome.saved.at("alice"), testing::ElementsAre(testing::Key("good.npy")));
}

}  // namespace
}  // namespace moose::test
