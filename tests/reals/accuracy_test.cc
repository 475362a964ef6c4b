// The largest error of each function, over the whole range of each type.
#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "tests/reals/sweep.h"

namespace moose::test {
namespace {

const std::vector<std::string> kFunctions = {"Exp",     "Pow2", "Log", "Log2", "Sqrt",      "Rsqrt",
                                             "Sigmoid", "Tanh", "Erf", "Gelu", "Reciprocal"};
constexpr Guard kGuards[] = {Guard::kFast, Guard::kCareful};
constexpr int kManyElements = 1 << 16;  // From here on, other tables are used.

bool IsTotal(const std::string& op) {
  return op == "Sigmoid" || op == "Tanh" || op == "Erf" || op == "Gelu";
}

bool Saturates(const std::string& op) { return op == "Exp" || op == "Pow2" || op == "Reciprocal"; }

// Once saturating on all operands, and once for each guard on those that raise no error.
void Sweep(const std::string& op, const Format& format, const std::vector<double>& operands,
           const std::string& placement = kTrio) {
  SCOPED_TRACE(op + " on " + format.type() + placement);
  std::vector<double> valid;
  std::vector<long double> expected, saturated;
  for (const double x : operands) {
    const long double y = Reference(op, x);
    saturated.push_back(Saturates(op) || std::isinf(y) ? Saturated(y, format) : y);
    if (saturated.back() != y || (op == "Sqrt" && x < 0)) continue;
    valid.push_back(x);
    expected.push_back(y);
  }
  for (const Guard guard : kGuards) {
    ExpectWithinContract(Applying(op, format, {valid}, placement).Run(guard), expected,
                         format.fractional);
  }
  if (IsTotal(op)) return;
  ExpectWithinContract(Applying(op + "{saturate = true}", format, {operands}, placement).Run(),
                       saturated, format.fractional);
}

void SweepDivision(const Format& format, std::vector<double> numerators,
                   const std::string& placement = kTrio) {
  SCOPED_TRACE("Div on " + format.type() + placement);
  std::vector<double> divisors = numerators;
  std::shuffle(divisors.begin(), divisors.end(), std::mt19937_64(1));
  const double lowest = numerators[1], whole = format.Snap(std::floor(format.largest()));
  for (const double a : {0.0, format.unit(), -format.unit(), whole, format.largest(), lowest}) {
    for (const double x :
         {0.0, format.unit(), -format.unit(), 1.0, -1.0, format.largest(), lowest}) {
      numerators.push_back(a);
      divisors.push_back(x);
    }
  }
  const auto expect = [&](const std::string& op, Guard guard, long double most) {
    std::vector<double> a, x;
    std::vector<long double> expected;
    for (size_t i = 0; i < numerators.size(); ++i) {
      const long double y = divisors[i] != 0    ? 1.0L * numerators[i] / divisors[i]
                            : numerators[i] < 0 ? -INFINITY
                                                : INFINITY;
      if (std::abs(y) > most) continue;
      a.push_back(numerators[i]);
      x.push_back(divisors[i]);
      expected.push_back(Saturated(y, format));
    }
    const StatusOr<RunResult> run = Applying(op, format, {a, x}, placement).Run(guard);
    ExpectWithinContract(run, expected, format.fractional);
    return run.ok() && run->stats.at("alice").reran_carefully;
  };
  expect("Div{saturate = true}", Guard::kFast, INFINITY);
  for (const Guard guard : kGuards) expect("Div", guard, format.saturation());
  EXPECT_FALSE(expect("Div", Guard::kFast, format.saturation() / 16));
}

void SweepSoftmax(const Format& format, int64_t rows, int64_t length) {
  SCOPED_TRACE(fmt::format("Softmax of {} on {}", length, format.type()));
  std::mt19937_64 random(length);
  std::uniform_real_distribution<double> between(-1, 1);
  std::vector<double> x;
  std::vector<long double> expected;
  for (int64_t row = 0; row < rows; ++row) {
    // In some rows one value stands out, and the errors of all the others' powers add up.
    const double spreads[] = {0, 0.01, 1, 4, 30, format.largest(), 4 * format.largest()};
    const double centre = row % 3 == 0 ? between(random) * format.largest() : between(random);
    const double lead = row % 2 == 0 ? 0 : (1 + between(random)) * format.fractional / 2;
    for (int64_t i = 0; i < length; ++i) {
      const double value = centre + between(random) * spreads[row % 7] + (i == 0 ? lead : 0);
      x.push_back(format.Snap(std::clamp(value, -format.largest(), format.largest())));
    }
    const auto values = std::span(x).last(length);
    const long double largest = std::ranges::max(values);
    long double sum = 0;
    for (const double value : values) sum += std::exp(value - largest);
    for (const double value : values) expected.push_back(std::exp(value - largest) / sum);
  }
  ProgramText program;
  const auto input = program.Input(Reals(x, Dims{rows, length}), "alice", format.type());
  program.Output(program.Add("Softmax{axis = 1, upmost_index = 1}", {input}));
  for (const Guard guard : kGuards) {
    ExpectWithinContract(program.Run(guard), expected, format.fractional);
  }
}

class Accuracy : public testing::TestWithParam<Format> {};

TEST_P(Accuracy, Functions) {
  for (const std::string& op : kFunctions) Sweep(op, GetParam(), Operands(GetParam()));
}

TEST_P(Accuracy, Division) { SweepDivision(GetParam(), Operands(GetParam())); }

TEST_P(Accuracy, OnAHost) {
  const std::vector<double> operands = Operands(GetParam());
  for (const std::string& op : kFunctions) Sweep(op, GetParam(), operands, Host("alice"));
  SweepDivision(GetParam(), operands, Host("alice"));
}

TEST_P(Accuracy, Softmax) {
  for (const int length : {1, 2, 10, 257}) SweepSoftmax(GetParam(), 42, length);
}

TEST_P(Accuracy, ConstantDivisors) {
  const Format format = GetParam();
  const std::vector<double> numerators = Operands(format);
  for (const double wanted : {1.0, -3.0, 0.7, 0.001, 1000.0, -format.largest(), format.unit()}) {
    const double divisor = format.Snap(wanted);
    if (divisor == 0 || std::abs(divisor) > format.largest()) continue;
    SCOPED_TRACE(divisor);
    for (const bool saturate : {false, true}) {
      std::vector<double> a;
      std::vector<long double> expected;
      for (const double x : numerators) {
        if (!saturate && std::abs(1.0L * x / divisor) > format.saturation()) continue;
        a.push_back(x);
        expected.push_back(Saturated(1.0L * x / divisor, format));
      }
      ProgramText program;
      const auto x = program.Input(Reals(a), "alice", format.type());
      program.Output(program.Add(fmt::format("Div{{saturate = {}}}", saturate),
                                 {x, program.Public({divisor}, format.type())}));
      ExpectWithinContract(program.Run(), expected, format.fractional);
    }
  }
}

TEST_P(Accuracy, ConstantDivisorsOfEverySize) {
  const Format format = GetParam();
  std::vector<double> a, divisors;
  std::vector<long double> expected;
  for (int bit = 0; bit < format.range() - 2; ++bit) {
    divisors.push_back(format.Snap(std::ldexp(format.unit() * (bit % 2 ? 1.7 : -1.3), bit)));
    a.push_back(format.Snap(divisors.back() * 0.9));
    expected.push_back(1.0L * a.back() / divisors.back());
  }
  ProgramText program;
  const auto x = program.Input(Reals(a), "alice", format.type());
  program.Output(program.Add("Div", {x, program.Public(divisors, format.type())}));
  ExpectWithinContract(program.Run(), expected, format.fractional);
}

// Columns of the extremes, of values that cancel, and of random ones.
std::pair<Tensor, std::vector<long double>> MeanCase(const Format& format, int64_t rows,
                                                     double largest) {
  std::mt19937_64 random(rows);
  std::uniform_real_distribution<double> between(-1, 1);
  std::vector<double> x;
  std::vector<int128> sums(5);
  for (int64_t row = 0; row < rows; ++row) {
    const double values[] = {largest, -largest, row % 2 ? largest : -largest,
                             between(random) * largest, between(random)};
    for (size_t i = 0; i < sums.size(); ++i) {
      x.push_back(format.Snap(values[i]));
      sums[i] += static_cast<int128>(x.back() / format.unit());
    }
  }
  std::vector<long double> means;
  for (const int128 sum : sums)
    means.push_back(static_cast<long double>(sum) / rows * format.unit());
  return {Reals(x, Dims{rows, 5}), means};
}

TEST_P(Accuracy, Mean) {
  const Format format = GetParam();
  for (const int64_t rows : {1, 3, 1024, 200'000}) {
    SCOPED_TRACE(rows);
    const auto [x, means] = MeanCase(format, rows, format.largest());
    ProgramText program;
    program.Output(program.Add("Mean{axis = 0}", {program.Input(x, "alice", format.type())}));
    ExpectWithinContract(program.Run(kGuards[rows % 2]), means, format.fractional);
  }
}

std::string NameOf(const testing::TestParamInfo<Format>& info) {
  return fmt::format("Fixed{}_{}_{}", info.param.ring, info.param.integral, info.param.fractional);
}

INSTANTIATE_TEST_SUITE_P(Types, Accuracy,
                         testing::Values(kNarrowFormat, kWideFormat, Format{64, 10, 15},
                                         Format{64, 20, 4}, Format{64, 32, 0}, Format{64, 2, 30},
                                         Format{128, 20, 4}, Format{128, 8, 27},
                                         Format{128, 14, 23}, Format{128, 16, 16},
                                         Format{128, 18, 46}),
                         NameOf);

TEST(Reals, TheFinestAndWidestTypes) {
  const std::vector<std::pair<Format, std::vector<std::string>>> limits = {
      {{128, 8, 56}, {"Log", "Log2", "Sqrt", "Sigmoid", "Tanh", "Erf", "Gelu"}},
      {{128, 64, 56}, {"Log", "Log2", "Sigmoid", "Gelu"}},
      {{128, 12, 52}, {"Exp", "Pow2", "Reciprocal"}},
      {{128, 36, 40}, {"Exp", "Pow2", "Reciprocal"}},
      {{128, 100, 8}, {"Exp"}},
      {{128, 72, 40}, {"Sqrt"}},
      {{128, 74, 46}, {"Rsqrt"}},
      {{64, 0, 32}, {"Sqrt", "Sigmoid", "Tanh", "Erf", "Gelu"}},
      {{64, 14, 23}, {"Sqrt", "Sigmoid"}}};
  for (const auto& [format, ops] : limits) {
    for (const std::string& op : ops) Sweep(op, format, Operands(format));
  }
  SweepDivision({128, 8, 56}, Operands({128, 8, 56}));
  SweepSoftmax({128, 11, 53}, 42, 16);
  SweepSoftmax({128, 80, 40}, 42, 16);
}

TEST(Reals, LargeTensors) {
  for (const Format& format : {kNarrowFormat, kWideFormat}) {
    std::vector<double> operands;
    while (operands.size() < kManyElements) {
      std::ranges::copy(Operands(format), std::back_inserter(operands));
    }
    for (const std::string& op : kFunctions) {
      SCOPED_TRACE(op + " on " + format.type());
      const std::span some = std::span(operands).first(kManyElements);
      std::vector<long double> expected;
      for (const double x : some) {
        expected.push_back(IsTotal(op) ? Reference(op, x) : Saturated(Reference(op, x), format));
      }
      const std::string call = IsTotal(op) ? op : op + "{saturate = true}";
      ExpectWithinContract(Applying(call, format, {{some.begin(), some.end()}}).Run(), expected,
                           format.fractional);
    }
    SweepDivision(format, operands);
    SweepSoftmax(format, kManyElements / 8, 8);
    SweepSoftmax(format, 2, 50'000);
  }
}

TEST(Reals, AMeanOnConcreteTypesIsRightInTwiceTheFractionalBits) {
  for (const Format& format : {kNarrowFormat, Format{128, 14, 23}, Format{128, 24, 30}}) {
    for (const int64_t rows : {3, 200'000}) {
      SCOPED_TRACE(fmt::format("{} of {}", rows, format.type()));
      const auto [x, means] = MeanCase(format, rows, format.largest());
      ProgramText program;
      const std::string shared = fmt::format("ReplicatedFixed{}Tensor", format.ring);
      const auto input = program.Input(x, "alice", format.type());
      program.Output(program.Add("Mean{axis = 0}", {program.Add("Share", {input}, shared)}));
      ExpectWithinContract(program.Run(), means, 2 * format.fractional);
    }
  }
}

}  // namespace
}  // namespace moose::test
