// Rounds and bits for each element, from masked operands to a masked result, without the guard.
#include <gtest/gtest.h>

#include "tests/reals/sweep.h"

namespace moose::test {
namespace {

constexpr int64_t kRows = 512, kColumns = 8;

struct Cost {
  int64_t rounds = 0, bits = 0;
};

// A large Dot takes its operands masked and in full, and adds next to nothing for each element.
Cost CostWithDot(const std::string& op, const Format& format, bool constant_divisor) {
  ProgramText program;
  const Tensor ones =
      Reals(std::vector<double>(kRows / 2 * kColumns, 1), Dims{kRows / 2, kColumns});
  // Neither evaluator owns a whole operand, which would save messages.
  const auto operand = [&] {
    const auto first = program.Input(ones, "alice", format.type());
    return program.Add("Concat{axis = 0}", {first, program.Input(ones, "bob", format.type())});
  };
  const auto x = operand(), other = operand();
  const auto divisor = constant_divisor ? program.Public({7}, format.type()) : other;
  const auto y = op == "Div" ? program.Add(op, {x, divisor}) : program.Add(op, {x});
  program.Output(program.Add("Dot", {program.Add("Transpose", {other}), y}));
  const StatusOr<RunResult> run = program.Run(Guard::kOff);
  EXPECT_TRUE(run.ok()) << run.status();
  Cost cost;
  if (!run.ok()) return cost;
  for (const auto& [role, stats] : run->stats) {
    cost = {std::max(cost.rounds, stats.rounds), cost.bits + 8 * stats.bytes_sent};
  }
  return cost;
}

void ExpectCost(const std::string& op, Cost narrow, Cost wide, bool constant_divisor = false) {
  for (const auto& [format, budget] : {std::pair{kNarrowFormat, narrow}, {kWideFormat, wide}}) {
    const Cost with = CostWithDot(op, format, constant_divisor);
    const Cost without = CostWithDot("Identity", format, false);
    const Cost cost{with.rounds - without.rounds, (with.bits - without.bits) / (kRows * kColumns)};
    const std::string what = op + " on " + format.type();
    testing::Test::RecordProperty(what, fmt::format("{} / {}", cost.rounds, cost.bits));
    EXPECT_GT(cost.bits, 0) << what;
    EXPECT_LE(cost.rounds, budget.rounds) << what;
    EXPECT_LE(cost.bits, budget.bits) << what;
  }
}

TEST(Cost, Sigmoid) { ExpectCost("Sigmoid", {5, 1750}, {10, 5650}); }

TEST(Cost, OtherSplines) {
  for (const char* op : {"Exp", "Pow2", "Tanh", "Erf", "Gelu"})
    ExpectCost(op, {6, 2000}, {11, 6200});
}

TEST(Cost, LogarithmsAndRoots) {
  for (const char* op : {"Log", "Log2", "Sqrt", "Rsqrt"}) ExpectCost(op, {14, 2700}, {18, 7300});
}

TEST(Cost, Division) {
  for (const char* op : {"Div", "Reciprocal"}) ExpectCost(op, {14, 3850}, {18, 9650});
}

TEST(Cost, DivisionByAConstantIsOneProduct) { ExpectCost("Div", {2, 224}, {2, 464}, true); }

TEST(Cost, Softmax) {
  constexpr int kLevels = 3;
  ExpectCost("Softmax{axis = 1, upmost_index = 8}", {4 * kLevels + 24, 2900 + 3850 / kColumns},
             {4 * kLevels + 33, 8100 + 9650 / kColumns});
}

}  // namespace
}  // namespace moose::test
