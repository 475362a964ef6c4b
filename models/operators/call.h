// What an ONNX operator is to the importer, and what its converter sees of one node.
#pragma once

#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "models/algebra.h"
#include "models/onnx_file.h"

namespace moose::models {

struct Call {
  Emitter& emitter;
  const OnnxNode& node;
  int64_t opset;                             // Of the node's domain.
  std::vector<std::optional<Value>> inputs;  // Absent where an optional one is left out.
  std::vector<bool> wanted;                  // For each output, whether anything uses it.
  bool feeds_only_softmax = false;

  bool Has(size_t input) const { return input < inputs.size() && inputs[input]; }
  const Value& operator[](size_t input) const;
  std::vector<Value> AllInputs() const;

  bool Has(std::string_view attribute) const { return node.attributes.contains(attribute); }
  // These refuse an attribute of another type, or one that is absent and has no default.
  Value Tensor(std::string_view attribute) const;
  Dims Ints(std::string_view attribute) const { return Integers(Tensor(attribute)); }
  Dims Ints(std::string_view attribute, Dims otherwise) const;
  int64_t Int(std::string_view attribute, std::optional<int64_t> otherwise = {}) const;
  Value Reals(std::string_view attribute) const;  // As a vector.
  double Real(std::string_view attribute, double otherwise) const;
  const std::vector<std::string>& Texts(std::string_view attribute) const;
  std::string Text(std::string_view attribute, std::string_view otherwise) const;

  // A list that older opsets give as an attribute, and newer ones as an input.
  std::optional<Dims> List(std::string_view attribute, size_t input) const;
};

// A converter's results, in order. Those that nothing wants may be left empty, or out.
struct Results : std::vector<Value> {
  using vector::vector;
  Results(Value only) : vector{std::move(only)} {}  // NOLINT(google-explicit-constructor)
};

enum class Accepts : uint8_t {
  kNumbers,
  kMissing,   // It knows what to do with missing values.
  kAnything,  // It only moves elements, so missing values and text labels pass through.
};

inline constexpr int kManyInputs = 1 << 30;

struct Operator {
  std::string_view name;
  int most_inputs;
  // Those that it understands, with spaces between. "mode=a|b" allows only these values.
  std::string attributes;
  std::function<Results(const Call&)> convert;
  Accepts accepts = Accepts::kNumbers;
};

using Operators = std::vector<Operator>;

Operators ElementwiseOperators();
Operators ShapeOperators();
Operators NetworkOperators();
// These two are of the domain ai.onnx.ml.
Operators PipelineOperators();
Operators TreeOperators();

// Where the input holds the stand-in for NaN.
Value IsMissing(const Value& x);
// The input of a linear or tree model as a matrix of reals.
Value FeatureRows(const Call& call);
// NONE, LOGISTIC or SOFTMAX.
Value PostTransformed(const Value& scores, std::string_view transform);
// A classifier's labels, which are positions if they are text.
Value ClassLabels(const Call& call, std::string_view integer_attribute);
Results LabelsAndScores(const Call& call, const Value& labels, const Value& ranked, Value scores);

}  // namespace moose::models
