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

}  // namespace
}  // namespace moose::fuzz
