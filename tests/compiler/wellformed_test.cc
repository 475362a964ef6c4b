#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "compiler/passes.h"
#include "tests/compiler/graph_text.h"

namespace moose {
namespace {

using ::testing::HasSubstr;
using ::testing::StartsWith;

constexpr std::string_view kValues = R"(
f = Input{arg_name = "f"}: () -> HostFloat64Tensor @Host(a)
r = Input{arg_name = "r"}: () -> HostRing64Tensor @Host(a)
bit = Input{arg_name = "bit"}: () -> HostBitTensor @Host(a)
x = Cast: (Tensor<Float64>) -> Tensor<Fixed128(14, 23)> (f) @Host(a)
shape = Shape: (Float64Tensor) -> HostShape (f) @Host(a)
secret = Share: (HostRing64Tensor) -> ReplicatedRing64Tensor (r) @Replicated(a, b, c)
sent = Send{rendezvous_key = 01, receiver = "b"}: (Unknown) -> HostUnit (f) @Host(a)
out = Output{tag = "taken"}: (HostRing64Tensor) -> HostRing64Tensor (r) @Host(a)
)";

std::string Check(std::string_view operation) {
  return Message(CheckWellFormed(FromText(fmt::format("{}y = {}", kValues, operation))));
}

TEST(WellFormed, AcceptsWhatHasAnObviousMeaning) {
  for (const std::string_view operation : {
           "Add: (Tensor<Fixed128(8, 27)>, Fixed128Tensor) -> Unknown (x, x) @Replicated(a, b, c)",
           "And: (Tensor<Bool>, BooleanTensor) -> HostBitTensor (bit, bit) @Host(b)",
           "Ones: (Shape<Replicated>) -> Tensor<Float64> (shape) @Host(a)",
           "AddN: (Unknown, Unknown) -> HostRing64Tensor (out, r) @Host(a)",
           "Reveal: (ReplicatedRing64Tensor) -> Mirrored3Ring64Tensor (secret) @Mirrored3(a, b, c)",
           "Constant{value = HostBitTensor([1])}: () -> HostBitArray64 @Host(a)",
           R"(Receive{rendezvous_key = 01, sender = "a"}: () -> Tensor<Float64> @Host(b))",
       }) {
    EXPECT_EQ(Check(operation), "");
  }
}

TEST(WellFormed, RefusesAndNamesTheOperation) {
  const std::pair<std::string_view, std::string_view> rows[] = {
      {"Exp: (Unknown) -> Unknown (ghost) @Host(a)", "the operand ghost is not defined"},
      {"Exp: (Unknown) -> Unknown (y) @Host(a)", "not defined before its use"},
      {"Sub: (Unknown, Unknown) -> Unknown (f) @Host(a)", "Sub takes 2 operands, but has 1"},
      {"AddN: [Unknown] -> Unknown () @Host(a)", "one or more operands"},
      {"Exp: (HostFloat32Tensor) -> Unknown (f) @Host(a)",
       "operand 1 is HostFloat64Tensor, but the signature says HostFloat32Tensor"},
      {"Add: (Unknown, Unknown) -> Unknown (f, r) @Host(a)", "operand 2 is HostRing64Tensor"},
      {"Exp: (Unknown) -> Tensor<Float32> (f) @Host(a)", "the result is Tensor<Float32>"},
      {"Exp: (Tensor<Float64>) -> Tensor<Float64> (f) @Replicated(a, b, c)",
       "Exp does not support Float64 on a Replicated placement; there it supports Fixed64, "
       "Fixed128"},
      {"Inverse: (Unknown) -> Unknown (f) @Replicated(a, b, c)", "does not exist on a Replicated"},
      {"Reshape: (Unknown, Unknown) -> Unknown (f, f) @Host(a)", "supports only Shape there"},
      {"Exp: (Unknown) -> Float64 (f) @Host(a)", "the scalar type Float64"},
      {"Constant{value = HostRing64Tensor([1])}: () -> Tensor<Float64> @Host(a)",
       "the literal is Ring64"},
      {"Neg: (HostRing64Tensor) -> HostRing64Tensor (secret) @Host(a)", "convert it with"},
      {"Neg: (Unknown) -> HostRing64Tensor (secret) @Host(a)", "only Reveal may bring"},
      {"Neg: (Unknown) -> HostRing64Tensor (secret) @Replicated(a, b, c)",
       "cannot hold the result"},
      {"Neg: (Unknown) -> Unknown (secret) @Replicated(a, b, a)", "a is repeated"},
      {R"(Receive{rendezvous_key = 02, sender = "a"}: () -> Unknown @Host(b))", "no Send"},
      {R"(Receive{rendezvous_key = 01, sender = "c"}: () -> Unknown @Host(b))", "waits for \"c\""},
      {R"(Receive{rendezvous_key = 01, sender = "a"}: () -> Unknown @Host(c))",
       "addressed to \"b\""},
      {R"(Receive{rendezvous_key = 01, sender = "a"}: () -> HostSeed @Host(b))",
       "waits for HostSeed, but gets HostFloat64Tensor"},
      {R"(Receive{rendezvous_key = 01, sender = "a"}: () -> Unknown @Mirrored3(b, a, c))",
       "it needs a host"},
      {R"(Output{tag = "taken"}: (Unknown) -> Unknown (f) @Host(b))",
       "the tag \"taken\" is already taken by f:9:1"},
  };
  for (const auto& [operation, error] : rows) {
    EXPECT_THAT(Check(operation), AllOf(StartsWith("f:10:1: y = "), HasSubstr(error)));
  }
}

}  // namespace
}  // namespace moose
