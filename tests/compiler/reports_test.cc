#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "compiler/passes.h"
#include "compiler/stats.h"
#include "tests/compiler/graph_text.h"

namespace moose {
namespace {

using ::testing::HasSubstr;

constexpr std::string_view kProgram = R"(
x = Input{arg_name = "x"}: () -> Unknown @Host(a)
s = Send{rendezvous_key = 0a, receiver = "b"}: (Unknown) -> Unit (x) @Host(a)
r = Receive{rendezvous_key = 0a, sender = "a"}: () -> Unknown @Host(b)
y = Add: (Unknown, Unknown) -> Unknown (r, r) @Replicated(a, b, c)
z = Add: (Unknown, Unknown) -> Unknown (y, elsewhere) @Host(b)
o = Output{tag = "z"}: (Unknown) -> Unknown (z) @Host(b)
)";

// What Graphviz draws.
std::string Svg(const std::string& dot) {
  const std::string path = fmt::format("{}moose-dot-{}", ::testing::TempDir(), getpid());
  std::ofstream(path) << dot;
  EXPECT_EQ(std::system(fmt::format("dot -Tsvg -o '{0}.svg' '{0}'", path).c_str()), 0);
  std::stringstream svg;
  svg << std::ifstream(path + ".svg").rdbuf();
  std::filesystem::remove(path);
  std::filesystem::remove(path + ".svg");
  return svg.str();
}

TEST(Dot, HasMoosesShapesColorsAndEdges) {
  const std::string dot = ToDot(FromText(kProgram));
  EXPECT_EQ(dot, R"m(digraph {
    0 [ label = "x = Input\l@Host(a)" shape = invhouse color = "#336699"]
    1 [ label = "s = Send\l@Host(a)" shape = rarrow color = "#336699"]
    2 [ label = "r = Receive\l@Host(b)" shape = larrow color = "#ff0000"]
    3 [ label = "y = Add\l@Replicated(a, b, c)" shape = rectangle color = "#ff6600"]
    4 [ label = "z = Add\l@Host(b)" shape = rectangle color = "#ff0000"]
    5 [ label = "o = Output\l@Host(b)" shape = house color = "#ff0000"]
    0 -> 1 [ ]
    1 -> 2 [ label = "0A000000000000000000000000000000" style = dotted]
    2 -> 3 [ ]
    2 -> 3 [ ]
    3 -> 4 [ ]
    4 -> 5 [ ]
}
)m");
  EXPECT_THAT(Svg(dot), HasSubstr(">0A000000000000000000000000000000<"));
}

TEST(Dot, UsersTextStaysText) {
  const std::string svg =
      Svg(ToDot(FromText(R"m("\\N\n" = Exp: () -> Unit @Host("\"];9[&lt;<b>é\\"))m")));
  EXPECT_THAT(svg, HasSubstr(R"(>&quot;\\N\n&quot; = Exp<)"));
  EXPECT_THAT(svg, HasSubstr(R"m(>@Host(&quot;\&quot;];9[&amp;lt;&lt;b&gt;é\\&quot;)<)m"));
}

TEST(Stats, TablesFallByCount) {
  const Graph graph = FromText(kProgram);
  EXPECT_EQ(OperatorCount(graph, false), "6\n");
  EXPECT_EQ(OperatorCount(graph, true),
            "     Count Placement\n"
            "         3 @Host(b)\n"
            "         2 @Host(a)\n"
            "         1 @Replicated(a, b, c)\n");
  EXPECT_THAT(OperatorHistogram(graph, false),
              HasSubstr("     Count Operator\n         2 Add\n         1 Input\n"));
  EXPECT_THAT(OperatorHistogram(graph, true), HasSubstr("         1 Add @Host(b)\n"));
  EXPECT_EQ(OutDegrees(graph, false),
            "     Count Out degree\n"
            "         3          1 \n"
            "         1          2 \n");
  EXPECT_EQ(OutDegrees(graph, true),
            "     Count Out degree\n"
            "         2          1 Add\n"
            "         1          1 Input\n"
            "         1          2 Receive\n");
}

}  // namespace
}  // namespace moose
