#include <gmock/gmock.h>

#include "tests/support/program_text.h"

namespace moose::test {
namespace {

using testing::ElementsAre;

TEST(Select, ItsCountIsAnnouncedAndTheRestIsCompiledThen) {
  ProgramText p;
  const auto x = p.Input(Reals({1, -2, 3, -4, 5}), "alice", kWide);
  const auto y = p.Input(Reals({2, 2, 2, 2, 2}), "bob", kWide);
  const auto positive = p.Add("Greater", {p.Add("Mul", {x, y}), p.Public({0}, kWide)}, kBool);
  const auto kept = p.Add("Select{axis = 0}", {positive, x}, "", Host("alice"));
  const auto large = p.Add("Greater", {kept, p.Public({2}, kWide)}, kBool);
  const auto twice_kept = p.Add("Select{axis = 0}", {large, kept}, "", Host("alice"));
  p.Output(p.Add("Mul", {twice_kept, twice_kept}));
  p.Output(p.Add("Select{axis = 0}", {positive, y}, "", Host("bob")), "same mask");

  const StatusOr<RunResult> result = p.Run();
  ASSERT_TRUE(result.ok()) << result.status();
  EXPECT_THAT(AsDoubles(result->outputs.at("y")), ElementsAre(9, 25));
  EXPECT_THAT(AsDoubles(result->outputs.at("same mask")), ElementsAre(2, 2, 2));
}

}  // namespace
}  // namespace moose::test
