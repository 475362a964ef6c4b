// The rounds and bits that docs/protocols.md states, from lowered graphs and from real runs.
#include <set>

#include "ir/formats.h"
#include "protocols/comparison.h"
#include "protocols/order.h"
#include "protocols/rows/join.h"
#include "protocols/rows/sort.h"
#include "protocols/sharing.h"
#include "tests/protocols/bench.h"
#include "tests/support/in_memory_cluster.h"

namespace moose::test {
namespace {

constexpr int64_t kCount = 1024;

struct Setting {
  DType ring;
  int k, range, f;
};
constexpr Setting kSettings[] = {{DType::kRing64, 64, 32, 16}, {DType::kRing128, 128, 64, 40}};

struct Cost {
  int rounds = 0;
  double bits = 0;  // For each element, over all parties.
};

// What the dealer sends depends on nothing that it receives, and so is there before it is needed.
Cost CostOf(const Schedule& schedule, int64_t count = kCount) {
  const Graph& graph = schedule.graph;
  std::vector<int> time(graph.size());
  Cost cost;
  for (NodeId id = 0; id < graph.size(); ++id) {
    for (const NodeId operand : graph[id].operands) time[id] = std::max(time[id], time[operand]);
    const NodeId send = schedule.sends[id];
    if (send < 0 || graph[send].host() == kStagehand || graph[id].host() == kStagehand) continue;
    time[id] = time[send] + (graph[send].host() != kCarole || time[send] > 0);
    cost.rounds = std::max(cost.rounds, time[id]);
    cost.bits += 8.0 * schedule.BytesOf(send) / count;
  }
  return cost;
}

// The inputs that a protocol may use. All are kept, so that every program pays for all of them.
struct Stage : Bench, Setting {
  explicit Stage(const Setting& setting, Guard mode = Guard::kOff) : Bench(mode), Setting(setting) {
    for (const Shared& input : {x.shares, y.shares, bit, other_bit, bits}) Keep(input);
    for (const RoleId owner : {kAlice, kBob, kCarole, kOutsider}) {
      Keep(clear.emplace_back(Input(owner, ring, zeros)));
    }
  }

  Words zeros = Words(kCount);
  Number x = GivenFixed(ring, zeros, range, f), y = GivenFixed(ring, zeros, range, f);
  Shared bit = Given(DType::kBit, zeros), other_bit = Given(DType::kBit, zeros);
  Shared bits = Given(DType::kBit, Words(range* kCount), 0, Dims{range, kCount});
  std::vector<Wire> clear;
};

int64_t BytesCountedInRun(const Stage& stage) {
  const std::string text = WriteGraph(stage.Finish().graph, Format::kTextual).value();
  const auto program = Program::Create({"lowered.moose", text}).value();
  return Cluster().Run(Cluster::Jobs({program, stage.arguments})).bytes_sent();
}

struct Budget {
  std::string name;
  std::array<Cost, 2> ceilings;  // For each of kSettings.
  void (*protocol)(Stage&);
};

void PrintTo(const Budget& budget, std::ostream* out) { *out << budget.name; }

Number Square(const Number& x) { return View(x, Layout::Dense({32, 32})); }

// Each of 8 rows has 128 candidates, so w = 7.
Largest LargestOfRows(const Stage& s) {
  return LargestAlong(View(s.x, Layout::Dense({8, 128})), 1);
}

Shared Sorted(const Number& x) {
  return Masked(SortedOrder(*x.shares.trio, SortKeys(x), x.shares.dims).Apply(x.shares));
}

template <int kBlock>
void Sign(Stage& s) {
  s.Keep(Masked(IsNegative(s.x.shares, s.range, Profile{kBlock, kBlock})));
}

template <RoleId kOwner>
void ShareFrom(Stage& s) {
  s.Keep(Share(s.trio, s.clear[kOwner]));
}

template <RoleId kReceiver>
void RevealTo(Stage& s) {
  s.Keep(Reveal(s.x.shares, kReceiver, s.k));
}

// clang-format off
const Budget kBudgets[] = {
  {"ShareFromAlice", {{{1, 64}, {1, 128}}}, ShareFrom<kAlice>},
  {"ShareFromBob", {{{1, 64}, {1, 128}}}, ShareFrom<kBob>},
  {"ShareFromDealer", {{{0, 64}, {0, 128}}}, ShareFrom<kCarole>},
  // Two seeds go to two holders each, which is half a bit for each of kCount elements.
  {"ShareFromOutsider", {{{1, 128.5}, {1, 256.5}}}, ShareFrom<kOutsider>},
  {"RevealToAlice", {{{0, 64}, {0, 128}}}, RevealTo<kAlice>},
  {"RevealToBob", {{{0, 64}, {0, 128}}}, RevealTo<kBob>},
  {"RevealToDealer", {{{1, 64}, {1, 128}}}, RevealTo<kCarole>},
  {"RevealToOutsider", {{{1, 128}, {1, 256}}}, RevealTo<kOutsider>},
  {"IntegerProduct", {{{1, 192}, {1, 384}}},
   [](Stage& s) { s.Keep(Masked(Product(s.x.shares, s.y.shares))); }},
  {"BitToArithmetic", {{{1, 192}, {1, 384}}},
   [](Stage& s) { s.Keep(Masked(ToInteger(s.bit, s.ring))); }},
  {"And", {{{1, 3}, {1, 3}}}, [](Stage& s) { s.Keep(Masked(Product(s.bit, s.other_bit))); }},
  {"FixedProduct", {{{2, 224}, {2, 464}}},
   [](Stage& s) { s.Keep(Masked(Multiply(s.x, s.y, s.f).shares)); }},
  {"EightChainedProducts", {{{8 + 1, 8 * 224}, {8 + 1, 8 * 464}}},
   [](Stage& s) {
     Number z = s.x;
     for (int i = 0; i < 8; ++i) z = Multiply(z, s.y, s.f);
     s.Keep(Masked(z.shares));
   }},
  {"MatrixProduct", {{{2, 226}, {2, 466}}},
   [](Stage& s) { s.Keep(Masked(Dot(Square(s.x), Square(s.y), s.f).shares)); }},
  {"Sign", {{{3, 183}, {3, 397}}}, Sign<kDefaultProfile.block>},
  {"SignLean", {{{4, 149}, {4, 315}}}, Sign<kLeanProfile.block>},
  {"SignFewRounds", {{{2, 922}, {2, 2310}}}, Sign<kFewRoundsProfile.block>},
  {"ZeroTest", {{{3, 165}, {3, 337}}}, [](Stage& s) { s.Keep(Masked(IsZero(s.x))); }},
  {"Mux", {{{1, 256}, {1, 512}}}, [](Stage& s) { s.Keep(Masked(Mux(s.bit, s.x, s.y).shares)); }},
  {"Relu", {{{4, 439}, {4, 909}}}, [](Stage& s) { s.Keep(Masked(Relu(s.x).shares)); }},
  {"Decompose", {{{4, 311}, {4, 718}}}, [](Stage& s) { s.Keep(Decompose(s.x.shares, s.range)); }},
  {"Compose", {{{1, 1680}, {1, 6432}}}, [](Stage& s) { s.Keep(Masked(Compose(s.bits, s.ring))); }},
  {"Maximum", {{{4, 450}, {4, 920}}},
   [](Stage& s) { s.Keep(Masked(Maximum({{s.x, s.y}}).shares)); }},
  {"Argmax", {{{4 * 7, 450 + 3 * 7}, {4 * 7, 920 + 3 * 7}}},
   [](Stage& s) { s.Keep(LargestOfRows(s).position); }},
  {"Shuffle", {{{2, 256}, {2, 512}}}, [](Stage& s) { s.Keep(Masked(Shuffle(s.x.shares))); }},
  {"Sort", {{{65, 9600}, {120, 20500}}}, [](Stage& s) { s.Keep(Sorted(s.x)); }},
};
// clang-format on

class Budgets : public testing::TestWithParam<Budget> {};

TEST_P(Budgets, HoldInTheGraphAndInTheCounters) {
  for (const int i : {0, 1}) {
    Stage stage(kSettings[i]);
    GetParam().protocol(stage);
    const Cost cost = CostOf(stage.Finish()), ceiling = GetParam().ceilings[i];
    RecordProperty(fmt::format("k{}", stage.k), fmt::format("{} / {}", cost.rounds, cost.bits));
    EXPECT_LE(cost.rounds, ceiling.rounds) << "k = " << stage.k;
    EXPECT_LE(cost.bits, ceiling.bits) << "k = " << stage.k;

    static const int64_t kIdle[] = {BytesCountedInRun(Stage(kSettings[0])),
                                    BytesCountedInRun(Stage(kSettings[1]))};
    EXPECT_EQ(8.0 * (BytesCountedInRun(stage) - kIdle[i]) / kCount, cost.bits) << "k = " << stage.k;
  }
}

INSTANTIATE_TEST_SUITE_P(Protocols, Budgets, testing::ValuesIn(kBudgets),
                         [](const auto& info) { return info.param.name; });

TEST(AMillionRows, AreSortedAndJoinedWithinTheirBudgets) {
  constexpr int64_t kRows = 1 << 20;
  const Cost sorts[] = {{65, 9600}, {120, 20500}}, joins[] = {{125, 21500}, {125, 22500}};
  for (const int i : {0, 1}) {
    const Setting& setting = kSettings[i];
    const auto expect = [&](const char* name, const Bench& bench, Cost ceiling) {
      const Cost cost = CostOf(bench.Finish(), kRows);
      RecordProperty(fmt::format("{}{}", name, setting.k),
                     fmt::format("{} / {}", cost.rounds, cost.bits));
      EXPECT_LE(cost.rounds, ceiling.rounds) << name << ", k = " << setting.k;
      EXPECT_LE(cost.bits, ceiling.bits) << name << ", k = " << setting.k;
    };
    Bench sort;
    sort.Keep(Sorted(sort.GivenFixed(setting.ring, Words(kRows), setting.range, setting.f)));
    expect("sort", sort, sorts[i]);

    Bench join;
    const auto table = [&] {
      const Words half(kRows / 2);
      return JoinedTable{
          {&join.guard, join.Given(DType::kRing64, half)},
          join.GivenFixed(setting.ring, half, setting.range, setting.f, Dims{1, kRows / 2})};
    };
    join.Keep(Masked(Join({{table(), table()}}).shares));
    expect("join", join, joins[i]);
  }
}

TEST(Sign, On128BitsKeepsToEachProfilesBudget) {
  const std::pair<Profile, Cost> budgets[] = {
      {kLeanProfile, {5, 656}}, {kDefaultProfile, {4, 822}}, {kFewRoundsProfile, {3, 4879}}};
  for (const auto& [profile, ceiling] : budgets) {
    Stage stage(kSettings[1]);
    stage.Keep(Masked(IsNegative(stage.x.shares, 128, profile)));
    const Cost cost = CostOf(stage.Finish());
    RecordProperty(profile.ToString(), fmt::format("{} / {}", cost.rounds, cost.bits));
    EXPECT_LE(cost.rounds, ceiling.rounds) << profile.ToString();
    EXPECT_LE(cost.bits, ceiling.bits) << profile.ToString();
  }
}

TEST(Sign, IsTensOfNodesAtEachParty) {
  const auto nodes = [](bool compare) {
    Stage stage(kSettings[1]);
    if (compare) stage.Keep(Masked(Less(stage.x, stage.y)));
    std::array<int, 5> counts{};
    for (const Node& node : stage.Finish().graph.nodes) ++counts[node.host()];
    return counts;
  };
  const auto with = nodes(true), without = nodes(false);
  for (const RoleId role : {kAlice, kBob, kCarole}) EXPECT_LT(with[role] - without[role], 60);
}

TEST(GuardBudget, ACheckedProductCostsAFewBitsAndNoRound) {
  for (const auto& [setting, most] : {std::pair(kSettings[0], 27), std::pair(kSettings[1], 35)}) {
    const auto cost = [&](Guard mode) {
      Stage stage(setting, mode);
      Number z = stage.x;
      z.bound = Bound::Within(Power(stage.k - 2 - stage.f));  // As any product's.
      stage.Keep(Masked(Multiply(z, z, stage.f).shares));
      if (const Wire permit = stage.guard.Permit()) stage.Keep(permit);
      return CostOf(stage.Finish());
    };
    const Cost guarded = cost(Guard::kFast), bare = cost(Guard::kOff);
    // The barrier's 384 bits, and 128 for the point at which the check is folded.
    const double check = guarded.bits - bare.bits - 512.0 / kCount;
    RecordProperty(fmt::format("k{}", setting.k), fmt::to_string(check));
    EXPECT_GT(check, 0);
    EXPECT_LE(check, most);
    EXPECT_EQ(guarded.rounds, bare.rounds);
  }
}

// A source program that applies `op` that many times in a row.
Outcome RunChain(const std::string& op, const std::string& type, int length, Guard guard) {
  ProgramText p;
  const Dims dims = {32, 32};
  const Tensor zeros = type.starts_with("Tensor<Fixed") ? Reals(std::vector(kCount, 0.0), dims)
                       : type == kBool ? TensorOf({DType::kBit, dims}, Words(kCount))
                                       : TensorOf({DType::kUint64, dims}, Words(kCount));
  auto x = p.Input(zeros, "alice", type);
  // A factor that one evaluator shared alone would spare it the wait for each product.
  const auto y = p.Add("Sub", {x, p.Input(zeros, "bob", type)});
  for (int i = 0; i < length; ++i) x = p.Add(op, {x, y});
  p.Output(x);
  return Cluster().Run(Cluster::Jobs(p, guard));
}

Cost CostOfOneMore(const std::string& op, const std::string& type, Guard guard = Guard::kOff) {
  const Outcome shorter = RunChain(op, type, 6, guard), longer = RunChain(op, type, 7, guard);
  const auto rounds = [](const Outcome& run) { return run.parties.at("carole")->stats.rounds; };
  return {static_cast<int>(rounds(longer) - rounds(shorter)),
          8.0 * (longer.bytes_sent() - shorter.bytes_sent()) / kCount};
}

TEST(SourcePrograms, OneMoreOperationCostsItsBudget) {
  const std::tuple<std::string, std::string, Cost> budgets[] = {
      {"And", kBool, {1, 3}},   {"Mul", "Tensor<Uint64>", {1, 192}}, {"Mul", kNarrow, {1, 224}},
      {"Mul", kWide, {1, 464}}, {"Dot", kNarrow, {2, 226}},          {"Dot", kWide, {2, 466}},
      {"Add", kNarrow, {0, 2}}};  // The revealed sum may be a bit wider.
  for (const auto& [op, type, ceiling] : budgets) {
    const Cost cost = CostOfOneMore(op, type);
    EXPECT_EQ(cost.rounds, ceiling.rounds) << op << " " << type;
    EXPECT_LE(cost.bits, ceiling.bits) << op << " " << type;
  }
}

TEST(SourcePrograms, TheGuardAddsLittleToAChainOfProducts) {
  for (const std::string op : {"Mul", "Dot"}) {
    for (const auto& [type, most] : {std::pair(kNarrow, 27), std::pair(kWide, 35)}) {
      const Cost guarded = CostOfOneMore(op, type, Guard::kFast), bare = CostOfOneMore(op, type);
      EXPECT_EQ(guarded.rounds, bare.rounds) << op << " " << type;
      EXPECT_LE(guarded.bits - bare.bits, most) << op << " " << type;
    }
  }
}

TEST(SourcePrograms, SendOneFrameForEachRoundAndPeer) {
  ProgramText p;
  std::vector<ProgramText::Value> branches;
  for (int i = 0; i < 8; ++i) {
    const auto x = p.Input(Reals({1, -2}), "alice", kWide),
               y = p.Input(Reals({3, 4}), "bob", kWide);
    branches.push_back(p.Add("Relu", {p.Add("Mul", {x, y})}));
  }
  p.Output(p.Add("AddN", branches));
  const Outcome run = Cluster().Run(Cluster::Jobs(p));
  ASSERT_EQ(run.status(), OkStatus());
  std::map<std::pair<std::string, std::string>, std::set<int>> frames;
  for (const Sent& sent : run.OfPlans()) frames[{sent.from, sent.to}].insert(sent.frame);
  const int64_t rounds = run.parties.at("carole")->stats.rounds;
  EXPECT_LE(rounds, 7);
  EXPECT_GT(run.OfPlans().size(), 8 * rounds);
  for (const auto& [link, numbers] : frames) {
    EXPECT_LE(numbers.size(), rounds) << link.first << " to " << link.second;
  }
}

}  // namespace
}  // namespace moose::test
