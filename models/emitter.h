// Writes the program of a model, and gathers its weights. Throws Refusal.
//
// With secret weights, the program must not depend on them. So each use of a weight takes the next
// stretch of the weights vector, even if an equal one came before, and no name is taken from the
// file but those of inputs and outputs.
#pragma once

#include <string>
#include <vector>

#include "ir/crypto.h"
#include "models/import.h"
#include "models/value.h"
#include "protocols/number.h"

namespace moose::models {

class Emitter {
 public:
  // `budget` limits the elements of all the tensors and lists that importing makes.
  Emitter(const ImportOptions& options, int64_t budget);
  Emitter(const Emitter&) = delete;

  const ImportOptions& options() const { return options_; }
  bool has_secret_weights() const { return !options_.weights_owner.empty(); }
  int fractional() const { return options_.fixed.fractional; }
  double unit() const { return std::ldexp(1.0, -fractional()); }
  // Inputs and weights lie strictly between -limit and limit.
  double limit() const { return limit_; }
  // The largest whole number below that.
  double largest() const { return std::floor(std::nextafter(limit_, 0)); }

  // Call before making that many elements.
  void Spend(int64_t elements);

  Value Weights(Dims dims, std::vector<double> elements, Element element = Element::kFloat64);
  Value Public(Dims dims, std::vector<double> elements, Element element = Element::kFloat64);

  Value Input(const std::string& name, Element element, const Dims& dims);
  void Output(const std::string& name, const Value& value);

  // An operation on shares.
  Value Emit(Op op, std::span<const Value> operands, Attributes attributes, Element element,
             Dims dims);
  // Known elements in the program, as fixed point without fractional bits.
  Value WholeNumbers(const Value& known);
  // The vector [n].
  Value ZeroForEachRow(Element element);
  Value Argmax(const Value& x, int axis);

  void NoteScores(const Value& scores) { model_.scores = scores.node; }

  Model Finish() &&;

 private:
  RoleId Role(const std::string& name);
  Type TypeOf(Element element) const;
  NodeId Add(Op op, const Placement& placement, std::span<const NodeId> operands,
             Attributes attributes, const Type& result);
  NodeId Constant(const Placement& placement, Tensor value);
  NodeId Slice(const Placement& placement, NodeId vector, int64_t start, int64_t end);
  void LoadWeights();
  NodeId Materialised(const Value& value, const Type& type);
  NodeId NodeOf(const Value& value);

  const ImportOptions& options_;
  int64_t budget_;
  double limit_;
  Model model_;
  Placement trio_, mirror_, input_owner_, receiver_, weights_owner_;
  std::vector<double> weights_;
  NodeId load_ = -1, header_ = -1, checked_weights_ = -1;
  Sha256 architecture_;  // Of the operations on shares, whoever the parties are.
};

}  // namespace moose::models
