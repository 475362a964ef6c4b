#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <sstream>

#include "compiler/passes.h"
#include "tests/compiler/graph_text.h"

namespace moose {
namespace {

using ::testing::HasSubstr;

constexpr std::string_view kProgram = R"(
o = Output{tag = "y"}: (Unknown) -> HostPrfKey (k) @Host(a)
k = PrfKeyGen: () -> HostPrfKey () @Host(a)
)";

StatusOr<Graph> Apply(const std::vector<std::string>& names, std::ostream& out) {
  return RunPasses(FromText(kProgram), names, {}, {}, out);
}

TEST(RunPasses, RunsThemInTheOrderGiven) {
  std::ostringstream out;
  const StatusOr<Graph> graph = Apply({"dump", "typing", "toposort", "wellformed", "print"}, out);
  EXPECT_EQ(ToText(graph), R"(
k = PrfKeyGen: () -> HostPrfKey () @Host(a)
o = Output{tag = "y"}: (HostPrfKey) -> HostPrfKey (k) @Host(a)
)");
  EXPECT_EQ(out.str(), std::string(kProgram.substr(1)) + ToDot(*graph));
  EXPECT_THAT(ToText(Apply({"wellformed", "toposort"}, out)), HasSubstr("before its use"));
}

TEST(RunPasses, ChecksAllNamesFirst) {
  std::ostringstream out;
  EXPECT_THAT(ToText(Apply({"dump", "Prune"}, out)), HasSubstr("unknown pass \"Prune\""));
  EXPECT_EQ(out.str(), "");
}

}  // namespace
}  // namespace moose
