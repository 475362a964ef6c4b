#include <gtest/gtest.h>

#include "tests/fuzz/targets.h"

namespace moose::fuzz {
namespace {

// A fuzzer whose seeds are all refused at the door would find nothing, and say nothing.
TEST(FuzzTest, EachTargetAcceptsItsSeeds) {
  for (const Target& target : Targets()) {
    const Seeds seeds = target.seeds(SeedPrograms());
    EXPECT_FALSE(seeds.empty()) << target.name;
    for (const std::string& seed : seeds) EXPECT_EQ(target.run(seed), OkStatus()) << target.name;
  }
}

TEST(FuzzTest, AFloatInAStateFileIsDamage) {
  std::string state = StateFolderSeeds({})[0];
  constexpr std::string_view kCount = R"("max_runs": 2)";
  state.insert(state.find(kCount) + kCount.size(), "e52");
  EXPECT_NE(Message(RunStateFolder(state)).find("cannot be read"), std::string::npos);
}

}  // namespace
}  // namespace moose::fuzz
