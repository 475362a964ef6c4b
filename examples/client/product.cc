// Multiplies two parties' vectors in secret, through the client library. All parties run in this
// process; with a RemoteRuntime (choreographer/remote_runtime.h) the same code uses workers.
#include <array>

#include "choreographer/local_runtime.h"

namespace {

constexpr char kProgram[] = R"(
x = Input{arg_name = "x"}: () -> Tensor<Fixed128(24, 40)> @Host(alice)
y = Input{arg_name = "y"}: () -> Tensor<Fixed128(24, 40)> @Host(bob)
z = Dot: (Unknown, Unknown) -> Tensor<Fixed128(24, 40)> (x, y) @Replicated(alice, bob, carole)
r = Cast: (Unknown) -> Tensor<Float64> (z) @Host(carole)
o = Output{tag = "product"}: (Unknown) -> Tensor<Float64> (r) @Host(carole)
)";

moose::Status Run() {
  const moose::TensorType vector{moose::DType::kFloat64, {3}};
  moose::Submission submission;
  ASSIGN_OR_RETURN(submission.program, moose::Program::Create({"product.moose", kProgram}));
  submission.arguments["x"] = moose::Tensor::Of(vector, std::array{1.0, 2.0, 3.0});
  submission.arguments["y"] = moose::Tensor::Of(vector, std::array{4.0, 5.0, 6.0});
  ASSIGN_OR_RETURN(const moose::RunResult result, moose::LocalRuntime().Run(submission));
  fmt::print("product = {}\n", result.outputs.at("product").elements<double>()[0]);
  return moose::OkStatus();
}

}  // namespace

int main() {
  const moose::Status status = Run();
  if (!status.ok()) fmt::print(stderr, "error: {}\n", moose::Message(status));
  return status.ok() ? 0 : 1;
}
