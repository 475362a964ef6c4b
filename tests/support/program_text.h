// Writes programs in the text format, and runs them as `moose run` does in one process.
#pragma once

#include <string>
#include <vector>

#include "choreographer/runtime.h"

namespace moose::test {

inline const std::string kTrio = "@Replicated(alice, bob, carole)";
inline const std::string kMirror = "@Mirrored3(alice, bob, carole)";
inline const std::string kNarrow = "Tensor<Fixed64(15, 16)>";
inline const std::string kWide = "Tensor<Fixed128(24, 40)>";
inline const std::string kReal = "Tensor<Float64>";
inline const std::string kBool = "Tensor<Bool>";

std::string Host(const std::string& role);
std::string FixedType(int ring_bits, int integral, int fractional);

// A vector unless `dims` say otherwise.
Tensor Reals(const std::vector<double>& values, std::optional<Dims> dims = {});

// Of any numbers; fixed point gives the reals that it stands for, and rings are signed.
std::vector<double> AsDoubles(const Tensor& tensor);

class ProgramText {
 public:
  struct Value {
    std::string name, type;
  };

  // `op` has its attributes, as in "Sum{axis = 0}". Without a type, the result has that of the
  // last operand.
  Value Add(const std::string& op, const std::vector<Value>& operands, std::string type = "",
            const std::string& placement = kTrio);

  // An argument at `owner`. A Float64 one is cast there if `type` is fixed point.
  Value Input(const Tensor& value, const std::string& owner, const std::string& type);
  // A mirrored constant vector.
  Value Public(const std::vector<double>& values, const std::string& type);
  // Reveals the value to `receiver` as it is, under the tag "y" unless another is given.
  void Output(const Value& value, const std::string& tag = "y",
              const std::string& receiver = "carole");

  const std::string& text() const { return text_; }
  const NamedTensors& arguments() const { return arguments_; }
  Shapes shapes() const;

  StatusOr<std::shared_ptr<const Program>> Parse() const;
  StatusOr<RunResult> Run(Guard guard = Guard::kFast) const;

 private:
  std::string text_;
  NamedTensors arguments_;
  int count_ = 0;
};

}  // namespace moose::test
