// Operands so large that a function takes them slice after slice.
#include <gmock/gmock.h>

#include <cmath>
#include <random>

#include "compiler/memory_estimate.h"
#include "tests/reals/sweep.h"
#include "tests/support/disclosure_check.h"

namespace moose::test {
namespace {

// Two slices at wide precision, which differ in size.
constexpr int64_t kRows = 87'383, kColumns = 3, kCount = kRows * kColumns;

std::vector<double> Uniform(double low, double high) {
  std::mt19937_64 random(static_cast<uint64_t>(high));
  std::vector<double> values(kCount);
  for (double& x : values) x = kWideFormat.Snap(std::uniform_real_distribution(low, high)(random));
  return values;
}

ProgramText Of(const std::string& op, const std::string& owner,
               const std::vector<double>& x = {1}) {
  ProgramText program;
  program.Output(program.Add(op, {program.Input(Reals(x), owner, kWide)}));
  return program;
}

Schedule CompiledFor(int64_t count, const ProgramText& program, Guard guard = Guard::kFast) {
  Shapes shapes = program.shapes();
  shapes.begin()->second = {count};
  return Compile(program.Parse().value()->graph, shapes, {guard}).value();
}

TEST(Slices, EachQuotientIsRightAndAFaultInTheLastSliceCounts) {
  const std::vector<double> x = Uniform(-8, 8);
  std::vector<double> y = Uniform(0.5, 100);
  std::vector<long double> expected;
  std::ranges::transform(x, y, std::back_inserter(expected), std::divides<long double>());
  ExpectWithinContract(Applying("Div", kWideFormat, {x, y}).Run(), expected, 40);
  y.back() = 0;
  EXPECT_THAT(Message(Applying("Div", kWideFormat, {x, y}).Run().status()),
              testing::HasSubstr("division by zero"));
}

TEST(Slices, NeverCutTheAxisOfASoftmax) {
  const std::vector<double> x = Uniform(-4, 4);
  std::vector<long double> expected(kCount);
  for (int64_t i = 0; i < kCount; ++i) {
    long double sum = 0;
    for (int64_t j = i % kRows; j < kCount; j += kRows) sum += std::exp(0.0L + x[j]);
    expected[i] = std::exp(0.0L + x[i]) / sum;
  }
  ProgramText program;
  const auto input = program.Input(Reals(x, Dims{kColumns, kRows}), "bob", kWide);
  program.Output(program.Add("Softmax{axis = 0, upmost_index = 3}", {input}));
  ExpectWithinContract(program.Run(), expected, 40);
}

TEST(Slices, OfTheDealersOwnOperandAreRight) {
  const std::vector<double> x = Uniform(-8, 8);
  std::vector<long double> expected;
  for (const double each : x) expected.push_back(Reference("Sigmoid", each));
  ExpectWithinContract(Of("Sigmoid", "carole", x).Run(), expected, 40);
}

TEST(Slices, SaveMemoryAndKeepEveryMessagePaddedWhoeverOwnsTheOperand) {
  for (const char* owner : {"alice", "bob", "carole"}) {
    for (const char* op : {"Log", "Sigmoid"}) {
      SCOPED_TRACE(fmt::format("{} of {}'s", op, owner));
      const Graph source = Of(op, owner).Parse().value()->graph;
      const auto bytes_each = [&](int64_t count) {
        const Schedule schedule = CompiledFor(count, Of(op, owner));
        EXPECT_EQ(CheckDisclosures(source, schedule), OkStatus());
        const Plan plan = MakePlan(source, schedule, 0, Cpu::kPortable).value();
        return EstimateMemory(schedule, plan, 0).running / count;
      };
      EXPECT_LT(bytes_each(2'000'000), bytes_each(250'000) / 2);
    }
  }
}

// A careful run has a barrier for each check, which would tell in which slice a fault lies.
TEST(Slices, AreNotMadeInACarefulRun) {
  const auto barriers = [](int64_t count) {
    const Schedule schedule = CompiledFor(count, Of("Log", "alice"), Guard::kCareful);
    return std::ranges::count(schedule.graph.nodes, Op::kTag, &Node::op);
  };
  EXPECT_EQ(barriers(4'000'000), barriers(100'000));
}

}  // namespace
}  // namespace moose::test
