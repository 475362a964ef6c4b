// What shuffles, sorts, joins and groups show to each party.
#include <gtest/gtest.h>

#include <cmath>
#include <map>

#include "protocols/rows/sort.h"
#include "tests/protocols/bench.h"
#include "tests/support/cluster.h"
#include "tests/support/disclosure_check.h"

namespace moose::test {
namespace {

// With 23 degrees of freedom, chance passes this once in 10^6 times. The seeds are fixed.
constexpr double kMostChiSquare = 71;

template <typename Order>
double ChiSquare(const std::map<Order, int>& counts) {
  EXPECT_EQ(counts.size(), 24);
  double all = 0, sum = 0;
  for (const auto& [order, count] : counts) all += count;
  for (const auto& [order, count] : counts) sum += std::pow(count - all / 24, 2) / (all / 24);
  return sum;
}

// Even with all of one party's draws fixed, so that party cannot know the order.
TEST(Shuffle, GivesAllOrdersOfFourRowsEquallyOften) {
  Bench bench;
  const int kept = bench.Keep(Masked(Shuffle(bench.Given(DType::kRing64, {0, 1, 2, 3}))));
  const Schedule schedule = bench.Finish();
  const Simulator simulator(schedule);
  for (const RoleId party : {kAlice, kBob, kCarole}) {
    std::map<std::vector<int128>, int> counts;
    for (int seed = 0; seed < 2400; ++seed) {
      const Trace trace = simulator.Run(bench.arguments, seed, [&](const Node& draw) {
        const RoleId with = schedule.graph.FindRole(draw.Get<std::string>("with"));
        return draw.host() == party || with == party ? Words(4, 77) : Words();
      });
      ++counts[bench.Read(trace.outputs, kept)];
    }
    EXPECT_LT(ChiSquare(counts), kMostChiSquare) << "role " << party;
  }
}

TEST(Sort, ShowsEachEvaluatorUniformPositionsWhateverTheKeys) {
  constexpr int64_t kLines = 2400;
  for (const Words& line : {Words{5, 5, 5, 5}, Words{1, 9, 20, 31}, Words{31, 2, 2, 0}}) {
    Words keys;
    for (int i = 0; i < kLines; ++i) keys.insert(keys.end(), line.begin(), line.end());
    Bench bench;
    const Number x = bench.GivenFixed(DType::kRing64, keys, 6, 0, Dims{kLines, 4});
    bench.Keep(SortedOrder(bench.trio, SortKeys(x), x.shares.dims).Apply(x.shares));
    const Schedule schedule = bench.Finish();
    for (const RoleId party : {kAlice, kBob}) {
      const Trace trace = Simulator(schedule).Run(bench.arguments, 1, [&](const Node& draw) {
        const RoleId with = schedule.graph.FindRole(draw.Get<std::string>("with"));
        return draw.host() == party || with == party ? Words(draw.value.count(), 77) : Words();
      });
      int seen = 0;
      for (NodeId id = 0; id < schedule.graph.size(); ++id) {
        if (schedule.graph[id].op != Op::kPositions || schedule.graph[id].host() != party) continue;
        const Words positions = WordsOf(trace.values[id]);
        std::map<Words, int> counts;
        for (auto at = positions.begin(); at != positions.end(); at += 4) ++counts[{at, at + 4}];
        EXPECT_LT(ChiSquare(counts), kMostChiSquare);
        ++seen;
      }
      EXPECT_EQ(seen, 3);  // Two passes, and the move of the values.
      EXPECT_TRUE(trace.views[kCarole].empty());
    }
  }
}

ProgramText OnTables(const std::string& op, const Words& left, const Words& right) {
  ProgramText p;
  std::vector<ProgramText::Value> tables;
  for (const auto& [owner, ids] : {std::pair("alice", left), std::pair("bob", right)}) {
    const auto rows = static_cast<int64_t>(ids.size());
    tables.push_back(p.Input(TensorOf({DType::kUint64, {rows}}, ids), owner, "Tensor<Uint64>"));
    tables.push_back(p.Input(Reals({ids.begin(), ids.end()}, Dims{rows, 1}), owner, kWide));
  }
  if (op.starts_with("Join")) {
    p.Output(p.Add(op, tables));
  } else if (op.starts_with("GroupBy")) {
    p.Output(p.Add(op, {p.Add("Less", {tables[0], tables[2]}, kBool), tables[1], tables[3]}));
  } else if (op.starts_with("SortBy") || op.starts_with("Gather")) {
    p.Output(p.Add(op, {tables[0], tables[3]}));
  } else {
    p.Output(p.Add(op, {tables[1]}, op.starts_with("Argsort") ? "Tensor<Uint64>" : ""));
  }
  return p;
}

const std::string kOperations[] = {"Shuffle{axis = 0}",
                                   "Sort{axis = 0}",
                                   "Argsort{axis = 0}",
                                   "SortBy{axis = 0}",
                                   "Gather{axis = 0}",
                                   "Join",
                                   "Join{by_tags = true}",
                                   "GroupBy{minima = 0, maxima = 1, min_count = 2}",
                                   R"(AddNoise{distribution = "gaussian", scale = Float64(2.0)})"};

TEST(OperationsOnRows, SendOnlyWhatIsHiddenOrDeclared) {
  for (const std::string& op : kOperations) {
    for (const Guard guard : {Guard::kFast, Guard::kCareful}) {
      const ProgramText p = OnTables(op, {0, 1, 2, 3, 4}, {4, 3, 9, 8, 7});
      const auto program = p.Parse().value();
      const Schedule schedule = Compile(program->graph, p.shapes(), {guard}).value();
      EXPECT_EQ(CheckDisclosures(program->graph, schedule), OkStatus()) << op;
      for (const ClassifiedSend& message : ClassifySends(program->graph, schedule)) {
        if (message.kind != ClassifiedSend::Kind::kShuffled) continue;
        EXPECT_NE(program->graph.roles[message.receiver], "carole") << op;
      }
    }
  }
}

TEST(OperationsOnRows, SendTheSameSizesWhateverTheData) {
  for (const std::string& op : kOperations) {
    const auto sizes = [&](const Words& left, const Words& right) {
      const Outcome run = Cluster().Run(Cluster::Jobs(OnTables(op, left, right)));
      EXPECT_EQ(run.status(), OkStatus()) << op;
      std::map<std::string, std::vector<std::pair<uint64_t, size_t>>> by_link;
      for (const Sent& sent : run.OfPlans())
        by_link[sent.from + sent.to].emplace_back(sent.key, sent.size);
      return by_link;
    };
    EXPECT_EQ(sizes({0, 1, 2, 3}, {0, 1, 2, 3}), sizes({3, 1, 0, 2}, {7, 6, 5, 4})) << op;
  }
}

TEST(Sort, APermutationThatHidesTwoOrdersIsFound) {
  const ProgramText p = OnTables("Sort{axis = 0}", {0, 1, 2}, {0, 1, 2});
  const auto program = p.Parse().value();
  Schedule schedule = Compile(program->graph, p.shapes(), {}).value();
  for (const Node& node : schedule.graph.nodes) {
    if (node.op == Op::kPermutation) schedule.graph.nodes[node.operands[0]].attributes[1] = -1;
  }
  EXPECT_NE(CheckDisclosures(program->graph, schedule), OkStatus());
}

}  // namespace
}  // namespace moose::test
