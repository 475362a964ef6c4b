#include "compiler/reference.h"

#include <gtest/gtest.h>

#include <fstream>
#include <sstream>

#include "compiler/operator_cost.h"

namespace moose {
namespace {

TEST(Reference, ThePageIsCurrent) {
  std::ostringstream page;
  page << std::ifstream("docs/operators.md").rdbuf();
  EXPECT_EQ(page.str(), OperatorReference())
      << "To regenerate it: build/bin/moose operators > docs/operators.md";
}

TEST(Reference, CostsLeaveOutSharingAndRevealing) {
  const Type narrow{Family::kLogical, DType::kFixed64, Family::kOpen, 15, 16};
  const OperatorCost sum = CostOnShares(Definition(Op::kAdd), narrow).value();
  EXPECT_EQ(sum.rounds, 0);
  EXPECT_EQ(sum.bytes, 0);
  const OperatorCost conjunction = CostOnShares(Definition(Op::kAnd), narrow).value();
  EXPECT_EQ(conjunction.rounds, 1);
  EXPECT_EQ(conjunction.bytes, 3.0 / 8);
}

}  // namespace
}  // namespace moose
