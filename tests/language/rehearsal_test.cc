#include "choreographer/rehearsal.h"

#include <gmock/gmock.h>

#include <cmath>

#include "tests/support/program_text.h"
#include "tests/temp_folder.h"

namespace moose::test {
namespace {

using testing::HasSubstr;

struct Report {
  Report(const ProgramText& p,
         const std::map<std::string, std::shared_ptr<Storage>>& storage = {}) {
    const std::shared_ptr<const Program> program = p.Parse().value();
    const Rehearsal rehearsal = Rehearse({program, p.arguments()}, storage).value();
    for (const Rehearsed& row : rehearsal.operations) rows[program->graph[row.id].name] = row;
    failure = Message(rehearsal.failure);
  }
  const Rehearsed& operator[](const ProgramText::Value& value) const { return rows.at(value.name); }

  std::map<std::string, Rehearsed> rows;
  std::string failure;
};

TEST(Rehearsal, ReportsMagnitudeHeadroomAndError) {
  ProgramText p;
  const auto x = p.Input(Reals({0.1, -64}), "alice", kNarrow);
  const auto y = p.Input(Reals({100, 2}), "dave", kNarrow);
  const auto product = p.Add("Mul", {x, y});
  const auto below = p.Add("Less", {product, p.Public({9.9999}, kNarrow)}, kBool);
  p.Output(below);

  const Report report(p);
  EXPECT_EQ(report.failure, "");
  EXPECT_EQ(report.rows.at("v0").error, std::nullopt);
  EXPECT_EQ(report[x].headroom, 9);
  const double lost = 0.1 - std::floor(0.1 * 0x1p16) / 0x1p16;
  EXPECT_EQ(report[x].error, lost);
  EXPECT_EQ(report[product].largest, 128);
  EXPECT_EQ(report[product].headroom, 8);
  EXPECT_NEAR(report[product].error.value(), 100 * lost, 1e-12);
  EXPECT_EQ(report[below].error, 1);  // The rounding has turned the comparison.
  EXPECT_EQ(report[below].headroom, std::nullopt);
}

TEST(Rehearsal, AnOverflowEndsTheReportAndIsNamed) {
  ProgramText p;
  const auto x = p.Input(Reals({1, 1000}), "alice", kNarrow);
  const auto square = p.Add("Mul", {x, x});
  const auto fourth = p.Add("Mul", {square, square});
  p.Output(p.Add("Mul", {fourth, fourth}));

  const Report report(p);
  EXPECT_THAT(report.failure,
              testing::AllOf(HasSubstr("test.moose:4:1: v3 = Mul(v2, v2)"), HasSubstr("overflow")));
  EXPECT_EQ(report.rows.size(), 3);
  EXPECT_LT(report[square].headroom.value(), 0);
}

TEST(Rehearsal, ABranchThatIsNotTakenMayBeUndefined) {
  ProgramText p;
  const auto x = p.Input(Reals({-3, 8}), "alice", kWide);
  const auto log = p.Add("Log2", {x});
  const auto y = p.Add("Mux", {p.Add("Greater", {x, p.Public({0}, kWide)}, kBool), log, x});
  p.Output(y);

  const Report report(p);
  EXPECT_EQ(report.failure, "");
  EXPECT_EQ(report[log].undefined, 1);
  EXPECT_EQ(report[y].undefined, 0);
  EXPECT_EQ(report[y].largest, 3);
}

TEST(Rehearsal, LoadsEachRolesFileAndSavesNothing) {
  const TempFolder folder;
  ProgramText p;
  std::map<std::string, std::shared_ptr<Storage>> storage;
  const auto text = [&](const std::string& value) {
    return p.Add(fmt::format("Constant{{value = \"{}\"}}", value), {}, "HostString", Host("bob"));
  };
  std::vector<ProgramText::Value> loaded;
  for (const std::string role : {"alice", "bob"}) {
    folder.Write(role + "/x.csv", fmt::format("x\n{}\n", role.size()));
    storage[role] = OpenFolderStorage(folder.path() / role).value();
    loaded.push_back(p.Add("Load", {text("x.csv"), text("")}, kWide, Host(role)));
  }
  const auto sum = p.Add("Add", loaded);
  p.Add("Save", {text("sum.npy"), sum}, "HostUnit", Host("bob"));

  EXPECT_EQ(Report(p, storage)[sum].largest, 8);
  EXPECT_FALSE(std::filesystem::exists(folder.path() / "bob" / "sum.npy"));
  EXPECT_THAT(Message(Rehearse({p.Parse().value()}, {}).status()),
              HasSubstr("--storage alice=DIR"));
}

TEST(Rehearsal, FollowsExplicitSharingAndTruncation) {
  ProgramText p;
  const auto real = p.Input(Reals({1.0 / 3}), "alice", "HostFloat64Tensor");
  const auto x = p.Add("FixedpointEncode{fractional_precision = 20, integral_precision = 10}",
                       {real}, "HostFixed128Tensor", Host("alice"));
  const auto shared = p.Add("Share", {x}, "ReplicatedFixed128Tensor");
  const auto square = p.Add("TruncPr{amount = 20}", {p.Add("Mul", {shared, shared})});
  p.Output(square);

  const Report report(p);
  EXPECT_NEAR(report[square].largest, 1.0 / 9, 0x1p-19);
  EXPECT_NEAR(report[square].error.value(), 1.0 / 9 - report[square].largest, 1e-15);
}

TEST(Rehearsal, AddsUpAnInputThatArrivesAsShares) {
  const std::shared_ptr<const Program> program = Program::Create({"shares.moose", R"(
      w = Input{arg_name = "w"}: () -> Tensor<Fixed64(8, 4)> @Replicated(a, b, c)
      y = Output{tag = "y"}: (Unknown) -> Tensor<Fixed64(8, 4)> (w) @Host(a))"})
                                                     .value();
  Submission submission{program};
  for (const Parameter& share : program->parameters) {
    const int64_t parts[] = {1000, -2000, 960};
    submission.arguments[share.name] =
        Tensor::Of({DType::kRing64, {1}}, std::array{parts[share.name.back() - '0']});
  }
  EXPECT_EQ(Rehearse(submission, {}).value().operations.at(0).largest, 2.5);
}

}  // namespace
}  // namespace moose::test
