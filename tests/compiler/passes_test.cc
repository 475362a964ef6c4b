#include "compiler/passes.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>

#include "compiler/edges.h"
#include "tests/compiler/graph_text.h"

namespace moose {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

std::vector<std::string> NamesOf(const StatusOr<Graph>& graph) {
  std::vector<std::string> names;
  for (const Node& node : graph.value().nodes) names.push_back(node.name);
  return names;
}

TEST(Typing, FillsPlaceholdersFromProducers) {
  EXPECT_EQ(ToText(FillTypes(FromText(R"(
n = AddN: [Unknown] -> Unknown (x, x) @Host(a)
x = Input{arg_name = "x"}: () -> Tensor<Float64> () @Host(a)
s = Shape: (Tensor<Unknown>) -> Shape<Host> (x) @Host(a)
r = Reshape: (Float32Tensor, Shape<Unknown>) -> Tensor<Unknown> (x, s) @Host(a)
)"))),
            R"(
n = AddN: [Tensor<Float64>] -> Unknown (x, x) @Host(a)
x = Input{arg_name = "x"}: () -> Tensor<Float64> () @Host(a)
s = Shape: (Tensor<Float64>) -> Shape<Host> (x) @Host(a)
r = Reshape: (Float32Tensor, Shape<Host>) -> Tensor<Unknown> (x, s) @Host(a)
)");
}

TEST(Typing, RefusesWhatItCannotFill) {
  const auto error = [](const std::string& line) {
    return ToText(FillTypes(FromText("k = PrfKeyGen: () -> HostPrfKey @Host(a)\n" + line)));
  };
  EXPECT_EQ(error("y = Exp: (Unknown) -> Unit (x) @Host(a)"),
            "f:2:1: y = Exp(x) @Host(a): the operand x is not defined");
  EXPECT_THAT(error("y = Add: (Unknown) -> Unit (k, k) @Host(a)"), HasSubstr("one type for each"));
  EXPECT_THAT(error("y = AddN: [Unknown] -> Unit (k, y) @Host(a)"),
              HasSubstr("have HostPrfKey and HostUnit"));
}

TEST(DeprecatedShape, UpgradesAFragment) {
  EXPECT_EQ(ToText(UpgradeShapes(FromText(R"(
s = Shape: (Tensor<Float64>) -> HostShape (x) @Host(a)
t = Slice{slice = {start = 1}}: (HostShape) -> HostShape (s) @Host(a)
o = Ones: (HostShape) -> Tensor<Float64> (t) @Host(a)
u = Shape: (HostRing64Tensor) -> HostShape (y) @Host(a)
v = Ones: (HostShape) -> HostFloat64Tensor (u) @Host(a)
)"))),
            R"(
s = Shape: (Tensor<Float64>) -> Shape<Host> (x) @Host(a)
t = Slice{slice = {start = 1}}: (Shape<Host>) -> Shape<Host> (s) @Host(a)
o = Ones: (Shape<Host>) -> Tensor<Float64> (t) @Host(a)
u = Shape: (HostRing64Tensor) -> HostShape (y) @Host(a)
v = Ones: (HostShape) -> HostFloat64Tensor (u) @Host(a)
)");
}

constexpr std::string_view kUnordered = R"(
out = Output{tag = "y"}: (Unit) -> Unit (got) @Host(b)
unused = Identity: (Unit) -> Unit (x) @Host(a)
got = Receive{rendezvous_key = 01, sender = "a"}: () -> Unit () @Host(b)
sent = Send{rendezvous_key = 01, receiver = "b"}: (Unit) -> Unit (x) @Host(a)
lost = Send{rendezvous_key = 02, receiver = "b"}: (Unit) -> Unit (x) @Host(a)
x = Input{arg_name = "x"}: () -> Unit () @Host(a)
key = Constant{value = "k"}: () -> HostString () @Host(a)
save = Save: (HostString, Unit) -> Unit (key, x) @Host(a)
)";

TEST(Prune, KeepsWhatOutputsAndSavesNeedInOrder) {
  const StatusOr<Graph> pruned = Prune(FromText(kUnordered));
  EXPECT_THAT(NamesOf(pruned), ElementsAre("out", "got", "sent", "x", "key", "save"));
  EXPECT_THAT(ToText(pruned), HasSubstr("(key, x)"));
}

TEST(Toposort, OrdersThroughSendAndReceive) {
  const StatusOr<Graph> sorted = SortTopologically(FromText(kUnordered));
  EXPECT_THAT(NamesOf(sorted),
              ElementsAre("x", "sent", "got", "out", "unused", "lost", "key", "save"));
  EXPECT_EQ(ToText(SortTopologically(*sorted)), ToText(sorted));
}

TEST(Toposort, NamesAnOperationOnTheCycle) {
  EXPECT_THAT(ToText(SortTopologically(FromText(R"(
out = Output{tag = "y"}: (Unit) -> Unit (got) @Host(b)
got = Receive{rendezvous_key = 01, sender = "b"}: () -> Unit () @Host(b)
sent = Send{rendezvous_key = 01, receiver = "b"}: (Unit) -> Unit (got) @Host(b)
)"))),
              HasSubstr("f:4:1: sent = Send(got) @Host(b): the operation is on a cycle"));
}

TEST(Edges, MatchSendsPairsByKey) {
  EXPECT_THAT(MatchSends(FromText(kUnordered)).value(), ElementsAre(-1, -1, 3, -1, -1, -1, -1, -1));
  const auto error = [](std::string_view op) {
    const Graph graph = FromText(fmt::format("{}more = {}: () -> Unit @Host(a)", kUnordered, op));
    return Message(MatchSends(graph).status());
  };
  EXPECT_THAT(error(R"(Receive{rendezvous_key = 03, sender = "a"})"), HasSubstr("no Send has its"));
  EXPECT_THAT(error(R"(Receive{rendezvous_key = 01, sender = "a"})"), HasSubstr("taken by f:4:1"));
  EXPECT_THAT(error(R"(Send{rendezvous_key = 01, receiver = "b"})"), HasSubstr("taken by f:5:1"));
}

TEST(Networking, SendsEachValueOnceToEachHost) {
  const Graph once = InsertTransfers(FromText(R"(
x = Input{arg_name = "x"}: () -> Tensor<Bool> () @Host(a)
send_0 = And: (Unknown, Unknown) -> Tensor<Bool> (x, x) @Host(c)
s = Send{rendezvous_key = 02, receiver = "a"}: (Unknown) -> HostUnit (x) @Host(b)
r = And: (Unknown, Unknown) -> Tensor<Bool> (x, elsewhere) @Replicated(b, a, c)
)"));
  EXPECT_EQ(ToText(once), R"(
x = Input{arg_name = "x"}: () -> Tensor<Bool> () @Host(a)
send_1 = Send{rendezvous_key = 01000000000000000000000000000000, receiver = "c"}: (Tensor<Bool>) -> HostUnit (x) @Host(a)
receive_1 = Receive{rendezvous_key = 01000000000000000000000000000000, sender = "a"}: () -> Tensor<Bool> () @Host(c)
send_3 = Send{rendezvous_key = 03000000000000000000000000000000, receiver = "b"}: (Tensor<Bool>) -> HostUnit (x) @Host(a)
receive_3 = Receive{rendezvous_key = 03000000000000000000000000000000, sender = "a"}: () -> Tensor<Bool> () @Host(b)
send_0 = And: (Unknown, Unknown) -> Tensor<Bool> (receive_1, receive_1) @Host(c)
s = Send{rendezvous_key = 02000000000000000000000000000000, receiver = "a"}: (Unknown) -> HostUnit (receive_3) @Host(b)
r = And: (Unknown, Unknown) -> Tensor<Bool> (x, elsewhere) @Replicated(b, a, c)
)");
  EXPECT_EQ(ToText(InsertTransfers(once)), ToText(once));
}

// Like a lowered graph: unnamed, deep, and with each node's position as its origin and its shape.
Graph RandomLowered(NodeId size, std::mt19937& random) {
  Graph graph{.roles = {"a", "b", "c"}};
  for (NodeId id = 0; id < size; ++id) {
    Node& node = graph.nodes.emplace_back();
    node.op = id == 0 ? Op::kInput : id == size - 1 ? Op::kOutput : Op::kAdd;
    if (node.op != Op::kAdd) node.attributes = {std::string("x")};
    if (id > 0) node.operands.push_back(std::max<NodeId>(0, id - 1 - random() % 2));
    if (node.op == Op::kAdd) node.operands.push_back(random() % id);
    node.placement = Placement::Host(random() % 3);
    node.result = Type::Host(DType::kRing64);
    node.value = {DType::kRing64, {id}};
    node.origin = id;
  }
  return graph;
}

Graph Reversed(Graph graph) {
  std::ranges::reverse(graph.nodes);
  for (Node& node : graph.nodes) {
    for (NodeId& operand : node.operands) operand = graph.size() - 1 - operand;
  }
  return graph;
}

// Each operation is ordered, local, and still computes on the values that it had in `source`.
void ExpectSameFlow(const Graph& source, const Graph& graph) {
  ASSERT_EQ(CheckWellFormed(graph), OkStatus());
  const std::vector<NodeId> sends = MatchSends(graph).value();
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    ASSERT_TRUE(node.name.empty());
    ASSERT_LT(sends[id], id);
    ASSERT_EQ(node.value.dtype, node.op == Op::kSend ? DType::kUnit : DType::kRing64);
    if (node.op == Op::kReceive) {
      ASSERT_EQ(node.value, graph[graph[sends[id]].operands[0]].value);
      ASSERT_EQ(source[node.origin].placement, node.placement);
    }
    for (size_t i = 0; i < node.operands.size(); ++i) {
      const Node& operand = graph[node.operands[i]];
      ASSERT_EQ(operand.placement, node.placement);
      if (node.op == Op::kSend) continue;
      ASSERT_EQ(operand.value.dims[0], source[node.origin].operands[i]);
    }
  }
}

TEST(Passes, KeepTheFlowOfRandomLoweredGraphs) {
  std::mt19937 random(1);
  for (const NodeId size : {2, 3, 10, 100, 1000, 100'000}) {
    const Graph source = RandomLowered(size, random);
    ExpectSameFlow(source, InsertTransfers(Prune(source).value()));
    ExpectSameFlow(source,
                   SortTopologically(Prune(InsertTransfers(Reversed(source))).value()).value());
  }
}

}  // namespace
}  // namespace moose
