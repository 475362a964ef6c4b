// Errors, refusals, and operands that come from other operations.
#include <gmock/gmock.h>

#include <cmath>

#include "tests/reals/sweep.h"

namespace moose::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

constexpr Format kBothRings[] = {kNarrowFormat, kWideFormat};

std::string ErrorOf(const ProgramText& program, Guard guard = Guard::kFast) {
  return std::string(program.Run(guard).status().message());
}

TEST(Domains, AnErrorNamesTheOperationAndTheCause) {
  const std::tuple<std::string, std::vector<std::vector<double>>, std::string> cases[] = {
      {"Div", {{1, 0}, {2, 0}}, "division by zero"},
      {"Reciprocal", {{2, 0}}, "division by zero"},
      {"Reciprocal", {{2, 0x1p-16}}, "a quotient beyond ±32767"},
      {"Exp", {{1, 10.3972}}, "beyond 32767"},
      {"Pow2", {{1, 15}}, "beyond 32767"},
      {"Log", {{1, 0}}, "logarithm of zero"},
      {"Log2", {{1, -0x1p-16}}, "negative number"},
      {"Sqrt", {{1, -0x1p-16}}, "square root of a negative number"},
      {"Rsqrt", {{1, 0}}, "square root of zero"}};
  for (const auto& [op, operands, cause] : cases) {
    for (const std::string& placement : {kTrio, Host("alice")}) {
      for (const Guard guard : {Guard::kFast, Guard::kCareful}) {
        EXPECT_THAT(ErrorOf(Applying(op, kNarrowFormat, operands, placement), guard),
                    AllOf(HasSubstr(op), HasSubstr(cause)));
      }
    }
  }
  EXPECT_THAT(ErrorOf(Applying("Div", kWideFormat, {{1, -8388607.5}, {2, 1}})),
              HasSubstr("a quotient beyond ±8388607"));
}

TEST(Domains, WithoutTheGuardResultsSaturateExactly) {
  const StatusOr<RunResult> run =
      Applying("Div", kNarrowFormat, {{0, 1, -1, 30000, 30000}, {0, 0, 0, 0.5, -0.5}})
          .Run(Guard::kOff);
  ASSERT_TRUE(run.ok()) << run.status();
  EXPECT_THAT(Results(*run), testing::ElementsAre(32767, 32767, -32767, 32767, -32767));
}

TEST(Domains, ABranchThatIsNotSelectedRaisesNothing) {
  const std::vector<double> values = {4, -1, 0, 0.25};
  for (const Format& format : kBothRings) {
    for (const std::string op : {"Log", "Sqrt", "Rsqrt", "Reciprocal"}) {
      SCOPED_TRACE(op);
      ProgramText program;
      const auto x = program.Input(Reals(values), "alice", format.type());
      const auto positive = program.Add("Greater", {x, program.Public({0}, format.type())}, kBool);
      program.Output(program.Add("Mux", {positive, program.Add(op, {x}), x}));
      for (const Guard guard : {Guard::kFast, Guard::kCareful}) {
        const StatusOr<RunResult> run = program.Run(guard);
        ExpectWithinContract(run, {Reference(op, 4), -1, 0, Reference(op, 0.25)},
                             format.fractional);
        EXPECT_FALSE(run.ok() && run->stats.at("alice").reran_carefully);
      }
    }
  }
}

TEST(Domains, AConstantZeroDivisorIsRefused) {
  ProgramText program;
  const auto x = program.Input(Reals({1, 2}), "alice", kNarrow);
  program.Output(program.Add("Div", {x, program.Public({1, 1e-9}, kNarrow)}));
  EXPECT_THAT(ErrorOf(program, Guard::kOff), HasSubstr("the divisor is a constant"));
}

TEST(Precisions, ARefusalSuggestsATypeThatWorks) {
  const std::tuple<std::string, Format, Format> cases[] = {{"Sigmoid", {128, 4, 60}, {128, 4, 56}},
                                                           {"Exp", {128, 46, 40}, {128, 36, 40}},
                                                           {"Rsqrt", {128, 14, 50}, {128, 14, 46}},
                                                           {"Log", {64, 1, 31}, {64, 1, 30}},
                                                           {"Div", {128, 46, 40}, {128, 24, 40}}};
  for (const auto& [op, refused, suggested] : cases) {
    const std::vector<std::vector<double>> operands(op == "Div" ? 2 : 1, {0.5});
    EXPECT_THAT(
        ErrorOf(Applying(op, refused, operands)),
        HasSubstr(fmt::format("Cast to {} and {}", suggested.integral, suggested.fractional)));
    EXPECT_EQ(ErrorOf(Applying(op, suggested, operands)), "");
  }
  EXPECT_THAT(ErrorOf(Applying("Exp", {128, 8, 48}, {{1}}, Host("alice"))),
              HasSubstr("Cast to 47 or fewer"));
}

// A product is pending and has a wide bound, and this one lies beyond the range.
TEST(Operands, BeyondTheRangeAreRightOrAnError) {
  for (const Format& format : kBothRings) {
    const double large = std::sqrt(format.largest()) * 4;
    for (const double size : {2.0, std::floor(large)}) {
      for (const std::string op : {"Log", "Sqrt", "Rsqrt", "Sigmoid", "Gelu", "Reciprocal"}) {
        SCOPED_TRACE(fmt::format("{} of {}²", op, size));
        ProgramText program;
        const auto x = program.Input(Reals({0.5, size}), "alice", format.type());
        program.Output(program.Add(op, {program.Add("Mul", {x, x})}));
        if (op == "Reciprocal" && size > 2) {
          EXPECT_THAT(ErrorOf(program), HasSubstr("overflow: an operand is beyond"));
        } else {
          ExpectWithinContract(program.Run(), {Reference(op, 0.25), Reference(op, size * size)},
                               format.fractional);
        }
      }
    }
  }
}

// Each owner's sharing lacks another part, and a constant lacks all masks.
TEST(Operands, FromAnyOwnerOrPublic) {
  const std::vector<double> values = {0.125, 1, 3.5};
  for (const std::string owner : {"alice", "bob", "carole", "dave", ""}) {
    for (const std::string op : {"Exp", "Log", "Sqrt", "Tanh", "Gelu", "Reciprocal"}) {
      SCOPED_TRACE(fmt::format("{} from {}", op, owner));
      ProgramText program;
      program.Output(program.Add(op, {owner.empty() ? program.Public(values, kWide)
                                                    : program.Input(Reals(values), owner, kWide)}));
      ExpectWithinContract(program.Run(),
                           {Reference(op, 0.125), Reference(op, 1), Reference(op, 3.5)}, 40);
    }
  }
}

TEST(Operands, Broadcast) {
  for (const Guard guard : {Guard::kFast, Guard::kCareful}) {
    ExpectWithinContract(Applying("Div", kNarrowFormat, {{1, -2, 9}, {4}}).Run(guard),
                         {0.25, -0.5, 2.25}, 16);
    ExpectWithinContract(Applying("Div", kNarrowFormat, {{3}, {4, -2}}).Run(guard), {0.75, -1.5},
                         16);
  }
}

TEST(Operands, MayBeEmptyOrZeroByConstruction) {
  for (const std::string op : {"Exp", "Log", "Sigmoid", "Softmax{axis = 0, upmost_index = 1}"}) {
    ExpectWithinContract(Applying(op, kNarrowFormat, {{}}).Run(), {}, 16);
  }
  for (const std::string op : {"Exp", "Sqrt", "Sigmoid", "Gelu"}) {
    ProgramText program;
    program.Output(program.Add(op, {program.Public({0}, kNarrow)}));
    ExpectWithinContract(program.Run(), {Reference(op, 0)}, 16);
  }
}

TEST(Operands, SoftmaxAlongAnyAxis) {
  ProgramText program;
  const auto x = program.Input(Reals({0, 5, 1, 5}, Dims{2, 2}), "alice", kWide);
  program.Output(program.Add("Softmax{axis = -2, upmost_index = 1}", {x}));
  ExpectWithinContract(program.Run(), {Reference("Sigmoid", -1), 0.5, Reference("Sigmoid", 1), 0.5},
                       40);
}

TEST(Results, ServeAsFactors) {
  for (const Format& format : kBothRings) {
    for (const std::string op : {"Exp", "Log", "Sqrt", "Rsqrt", "Sigmoid", "Gelu", "Reciprocal"}) {
      for (const std::string product : {"Mul", "Dot"}) {
        SCOPED_TRACE(fmt::format("{} of {}", product, op));
        ProgramText program;
        const auto y = program.Add(op, {program.Input(Reals({2.25}), "alice", format.type())});
        program.Output(program.Add(product, {y, program.Input(Reals({-0.25}), "bob", y.type)}));
        ExpectWithinContract(program.Run(), {Reference(op, 2.25) / -4}, format.fractional);
      }
    }
  }
}

TEST(Results, KeepTheirSign) {
  for (const Format& format : kBothRings) {
    for (const std::string op : {"Sigmoid", "Exp{saturate = true}"}) {
      const StatusOr<RunResult> run = Applying(op, format, {Operands(format)}).Run();
      ASSERT_TRUE(run.ok()) << run.status();
      EXPECT_EQ(std::ranges::min(Results(*run)), 0);
      EXPECT_EQ(std::ranges::max(Results(*run)), op == "Sigmoid" ? 1 : format.saturation());
    }
  }
}

}  // namespace
}  // namespace moose::test
