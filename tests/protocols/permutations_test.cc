// What shuffles, sorts, joins and groups show to each party.
#include <gtest/gtest.h>

#include <cmath>
#include <map>
#include <numeric>

#include "protocols/rows/short_sort.h"
#include "protocols/rows/sort.h"
#include "tests/protocols/bench.h"
#include "tests/support/disclosure_check.h"
#include "tests/support/in_memory_cluster.h"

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

// Sorts many copies of a line of four keys, which are taken to fit six bits.
void ExpectUniformPositions(const Words& line, Ordering (*order)(const Number&), int shuffles) {
  constexpr int64_t kLines = 2400;
  Words keys;
  for (int i = 0; i < kLines; ++i) keys.insert(keys.end(), line.begin(), line.end());
  Bench bench;
  const Number x = bench.GivenFixed(DType::kRing64, keys, 6, 0, Dims{kLines, 4});
  bench.Keep(order(x).Apply(x.shares));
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
    EXPECT_EQ(seen, shuffles);
    EXPECT_TRUE(trace.views[kCarole].empty());
  }
}

TEST(Sort, ShowsEachEvaluatorUniformPositionsWhateverTheKeys) {
  // The last two have overflowed, and go once round the eight or ten bits that are looked at.
  for (const Words& line : {Words{5, 5, 5, 5}, Words{1, 9, 20, 31}, Words{31, 2, 2, 0},
                            Words{0, 70, 140, 210}, Words{0, 260, 520, 780}}) {
    // Two passes, and the move of the values.
    ExpectUniformPositions(
        line,
        [](const Number& x) { return SortedOrder(*x.shares.trio, SortKeys(x), x.shares.dims); }, 3);
    ExpectUniformPositions(line, [](const Number& x) { return OrderByAllPairs(x, false); }, 1);
  }
}

TEST(Sort, ByAllPairsIsStableUpToTheKeysBounds) {
  std::mt19937_64 random(5);
  for (const auto& [ring, bits] :
       {std::pair(DType::kRing64, 2), std::pair(DType::kRing64, 60), std::pair(DType::kRing128, 64),
        std::pair(DType::kRing128, 124)}) {
    for (const bool descending : {false, true}) {
      constexpr int64_t kLines = 40, kLength = 7;
      const int128 top = Power(bits - 1);
      const int128 choices[] = {-top, 1 - top, -1, 0, top - 2, top - 1};
      Words keys(kLines * kLength);
      std::ranges::generate(keys, [&] { return choices[random() % std::size(choices)]; });
      std::vector<int128> expected(keys.size());
      for (int64_t first = 0; first < std::ssize(keys); first += kLength) {
        const auto line = std::span(expected).subspan(first, kLength);
        std::iota(line.begin(), line.end(), 0);
        std::ranges::stable_sort(line, {}, [&](int128 i) {
          return Signed(keys[first + i], 128) * (descending ? -1 : 1);
        });
      }
      Bench bench;
      const Number x = bench.GivenFixed(ring, keys, bits, 0, Dims{kLines, kLength});
      ASSERT_TRUE(PaysToCompareAllPairs(x));
      const int kept =
          bench.Keep(Masked(Sources(bench.trio, OrderByAllPairs(x, descending), x.shares.dims)));
      const Schedule schedule = bench.Finish();
      EXPECT_EQ(bench.Read(Simulator(schedule).Run(bench.arguments, bits).outputs, kept), expected);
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
  const ProgramText p = OnTables("SortBy{axis = 0}", {0, 1, 2}, {0, 1, 2});
  const auto program = p.Parse().value();
  Schedule schedule = Compile(program->graph, p.shapes(), {}).value();
  for (const Node& node : schedule.graph.nodes) {
    if (node.op == Op::kPermutation) schedule.graph.nodes[node.operands[0]].attributes[1] = -1;
  }
  EXPECT_NE(CheckDisclosures(program->graph, schedule), OkStatus());
}

}  // namespace
}  // namespace moose::test
