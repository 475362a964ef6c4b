// The guard's promise, on real runs: a right answer, or an error before any output is sent.
#include <gmock/gmock.h>

#include <cmath>
#include <set>

#include "compiler/disclosure.h"
#include "tests/support/in_memory_cluster.h"

namespace moose::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using Value = ProgramText::Value;

struct Format {
  std::string type;
  int k, f;

  double edge() const { return std::ldexp(1, k / 2 - 1 - f); }
  // A careful run computes every product below this.
  double promised() const { return std::ldexp(1, k - 5 - 2 * f); }
};
const Format kFormats[] = {{kNarrow, 64, 16}, {kWide, 128, 40}};

Outcome RunOf(const ProgramText& p, Guard guard = Guard::kFast) {
  return Cluster().Run(Cluster::Jobs(p, guard));
}

// Every party fails, naming the operation. No reveal left, in either run, and nothing is saved.
void ExpectStopped(const ProgramText& p, const Outcome& run, const std::string& message) {
  for (const auto& [role, result] : run.parties) {
    EXPECT_THAT(Message(result.status()), HasSubstr(message)) << role;
  }
  EXPECT_THAT(run.saved, IsEmpty());
  const Graph source = p.Parse().value()->graph;
  for (const Guard guard : {Guard::kFast, Guard::kCareful}) {
    std::set<uint64_t> reveals;
    for (const auto& send : ClassifySends(source, Compile(source, p.shapes(), {guard}).value())) {
      if (send.kind == ClassifiedSend::Kind::kReveal) reveals.insert(send.send);
    }
    EXPECT_THAT(reveals, testing::Not(IsEmpty()));
    for (const Sent& sent : run.OfPlans()) {
      if (sent.is_careful() != (guard == Guard::kCareful)) continue;
      EXPECT_FALSE(reveals.contains(sent.key)) << sent.from << " revealed to " << sent.to;
      EXPECT_TRUE(sent.to != "judge" || sent.size == 0) << sent.from << " wrote to the outsider";
    }
  }
}

TEST(Overflow, HostileDotProductsAreRightOrStopped) {
  const std::string parties[] = {"alice", "bob", "carole", "dave"};
  const std::string receivers[] = {"alice", "bob", "carole", "judge"};
  int right = 0, stopped = 0, reran = 0, turn = 0;
  for (const Format& format : kFormats) {
    const double edge = format.edge(), ulp = std::ldexp(edge, -31);
    std::vector<std::array<std::vector<double>, 2>> cases = {
        {{{-edge}, {-edge}}},
        {{{edge - ulp, -edge}, {1, 3}}},
        {{{edge / 2, -edge / 2, 1}, {edge / 2, edge / 2, 1}}}};
    for (const int terms : {1, 16, 1024}) {  // Many of these wrap to exactly 0.
      for (int down = 1; down <= 10; ++down) {
        const double x = std::ldexp(edge, -down);
        cases.push_back({std::vector(terms, down % 2 ? x : -x), std::vector(terms, x)});
      }
    }
    for (const auto& [xs, ys] : cases) {
      double exact = 0;
      for (size_t i = 0; i < xs.size(); ++i) exact += xs[i] * ys[i];
      ++turn;
      ProgramText p;
      const auto x = p.Input(Reals(xs), parties[turn % 4], format.type);
      const auto y = p.Input(Reals(ys), parties[turn / 4 % 4], format.type);
      const auto z = p.Add("Dot", {x, y});
      p.Output(z, "y", receivers[turn / 3 % 4]);
      SCOPED_TRACE(fmt::format("{} terms of {} by {} in {}", xs.size(), xs[0], ys[0], format.type));

      const Outcome run = RunOf(p);
      if (run.status().ok()) {
        EXPECT_THAT(AsDoubles(run.output()), ElementsAre(exact));
        ++right;
        reran += run.parties.at("bob")->stats.reran_carefully;
      } else {
        EXPECT_GE(std::abs(exact), format.promised()) << run.status();
        ExpectStopped(p, run, z.name + " = Dot");
        EXPECT_THAT(Message(run.status()), HasSubstr("overflow"));
        ++stopped;
      }
    }
  }
  EXPECT_GT(stopped, 10);
  EXPECT_GT(reran, 4);
  EXPECT_GT(right - reran, 10);
}

TEST(Overflow, RepeatedSquaresAndSumsAreRightOrStopped) {
  for (const Format& format : kFormats) {
    for (const auto& [op, most] : {std::pair("Mul", 7), std::pair("Add", format.k / 2 + 2)}) {
      for (int steps = most - 6; steps <= most; ++steps) {
        ProgramText p;
        const bool squares = op == std::string("Mul");
        double exact = squares ? -2 : -format.edge();
        Value x = p.Input(Reals({exact, 1}), "bob", format.type);
        for (int i = 0; i < steps; ++i) {
          x = p.Add(op, {x, x});
          exact *= squares ? exact : 2;
        }
        p.Output(x, "y", "alice");
        const Outcome run = RunOf(p);
        if (run.status().ok()) {
          EXPECT_EQ(AsDoubles(run.output())[0], exact) << op << " " << steps;
          EXPECT_LT(steps, most);
        } else {
          EXPECT_GE(std::abs(exact), format.promised());
          ExpectStopped(p, run, fmt::format(" = {}(", op));
        }
      }
    }
  }
}

TEST(Overflow, TheTypesExtremesCompareAndSelectExactly) {
  for (const Format& format : kFormats) {
    const double low = -format.edge(), high = format.edge() - std::ldexp(format.edge(), -31);
    ProgramText p;
    const auto x = p.Input(Reals({low, high, low, high}), "alice", format.type);
    const auto y = p.Input(Reals({high, low, low, high}), "dave", format.type);
    p.Output(p.Add("Less", {x, y}, kBool), "less");
    p.Output(p.Add("Equal", {x, y}, kBool), "equal");
    p.Output(p.Add("Abs", {p.Add("Sub", {x, y})}), "distance");
    p.Output(p.Add("Relu", {p.Add("Mul", {x, p.Public({-1024}, format.type)})}), "beyond the type");
    const Outcome run = RunOf(p);
    ASSERT_EQ(run.status(), OkStatus());
    EXPECT_THAT(AsDoubles(run.output("less")), ElementsAre(1, 0, 0, 0));
    EXPECT_THAT(AsDoubles(run.output("equal")), ElementsAre(0, 0, 1, 1));
    EXPECT_THAT(AsDoubles(run.output("distance")), ElementsAre(high - low, high - low, 0, 0));
    EXPECT_THAT(AsDoubles(run.output("beyond the type")),
                ElementsAre(-1024 * low, 0, -1024 * low, 0));
  }
}

TEST(Overflow, ALargeUnsignedIntegerDoesNotBecomeNegative) {
  for (const uint64_t value : {uint64_t{5}, ~uint64_t{0}}) {
    ProgramText p;
    const Tensor x = Tensor::Of({DType::kUint64, {1}}, std::array{value});
    p.Output(p.Add("Cast", {p.Input(x, "alice", "Tensor<Uint64>")}, kWide));
    EXPECT_THAT(AsDoubles(RunOf(p).output()), ElementsAre(static_cast<double>(value)));
  }
}

void Save(ProgramText& p, const Value& value, const std::string& role) {
  const auto key = p.Add("Constant{value = HostString(\"out\")}", {}, "HostString", Host(role));
  p.Add("Save", {key, p.Add("Cast", {value}, kReal, Host(role))}, "HostUnit", Host(role));
}

TEST(Overflow, InOneTrioStopsWhatAnotherWouldRevealOrSave) {
  for (const std::string there :
       {"@Replicated(dave, erin, frank)", "@Replicated(carole, dave, bob)"}) {
    for (const double value : {4.0, 0x1p22}) {
      ProgramText p;
      const auto x = p.Input(Reals(std::vector(16, value)), "alice", kWide);
      const auto square = p.Add("Dot", {x, x});
      const auto moved = p.Add("Add", {square, p.Input(Reals({1}), "dave", kWide)}, "", there);
      p.Output(moved, "y", "judge");
      Save(p, moved, "dave");
      Save(p, p.Input(Reals({1}), "bystander", kReal), "bystander");
      const Outcome run = RunOf(p);
      if (value == 4) {
        EXPECT_THAT(AsDoubles(run.output()), ElementsAre(257));
        EXPECT_EQ(run.saved.size(), 2);
      } else {
        ExpectStopped(p, run, square.name + " = Dot");
      }
    }
  }
}

TEST(Overflow, ACarefulRunDrawsNewPads) {
  ProgramText p;
  const auto x = p.Input(Reals({0x1.cp22, 1, 2, 3}), "dave", kWide);
  p.Output(p.Add("Mul", {x, p.Input(Reals({0x1p20, 1, 2, 3}), "bob", kWide)}));
  const Outcome run = RunOf(p);
  EXPECT_THAT(AsDoubles(run.output()), ElementsAre(0x1.cp42, 1, 4, 9));
  std::array<std::set<std::string_view>, 2> blocks;
  for (const Sent& sent : run.sent) {
    for (size_t at = 0; sent.is_of_plan() && at + 16 <= sent.size; at += 16) {
      // Planes of four elements are mostly unused bits.
      const std::string_view block = sent.payload.view().substr(at, 16);
      if (std::ranges::count(block, 0) < 4) blocks[sent.is_careful()].insert(block);
    }
  }
  EXPECT_GT(blocks[0].size(), 8);
  for (const std::string_view block : blocks[0]) EXPECT_FALSE(blocks[1].contains(block));
  for (const auto& [role, result] : run.parties) EXPECT_TRUE(result->stats.reran_carefully) << role;
}

TEST(Overflow, WithTheGuardOffALongProductWrapsToZero) {
  ProgramText p;
  const auto x = p.Input(Reals(std::vector(1024, 0x1p19)), "alice", kWide);
  p.Output(p.Add("Dot", {x, x}));
  EXPECT_THAT(AsDoubles(RunOf(p, Guard::kOff).output()), ElementsAre(0));
  ExpectStopped(p, RunOf(p), " = Dot");
}

TEST(RefusedInput, OnlyItsOwnerLearnsWhereAndNoErrorHoldsTheValue) {
  for (const std::string owner : {"alice", "bob", "carole", "dave"}) {
    for (const double bad : {std::nan(""), HUGE_VAL, -HUGE_VAL, 0x1p23, 987654321.0}) {
      std::vector<double> values(3000, 1);
      values[2718] = bad;
      ProgramText p;
      const auto x = p.Input(Reals(values), owner, kWide);
      const auto product = p.Add("Mul", {x, p.Input(Reals({2}), "erin", kWide)});
      p.Output(product, "y", "bob");
      Save(p, product, "alice");
      const Outcome run = RunOf(p);
      ExpectStopped(p, run, owner + ": test.moose:2:1: " + x.name + " = Cast");
      for (const auto& [role, result] : run.parties) {
        EXPECT_EQ(PrivateDetail(result.status()).find("2718") != std::string::npos, role == owner);
        EXPECT_THAT(result.status().ToString(), testing::Not(testing::ContainsRegex("9.?8765")));
        EXPECT_THAT(Message(result.status()), testing::Not(HasSubstr("2718")));
      }
      for (const Status& abort : run.aborts) EXPECT_EQ(PrivateDetail(abort), "");
    }
  }
}

TEST(Overflow, ItsErrorIsTheSameWhateverOverflowed) {
  std::set<std::string> errors;
  for (const auto& values : {std::vector{7654321.0, 1.0}, std::vector{-3.0, -8123456.0}}) {
    ProgramText p;
    const auto x = p.Input(Reals(values), "dave", kWide);
    p.Output(p.Add("Mul", {x, x}));
    for (const auto& [role, result] : RunOf(p).parties) errors.insert(result.status().ToString());
  }
  EXPECT_THAT(errors, ElementsAre(HasSubstr("overflow")));
}

}  // namespace
}  // namespace moose::test
