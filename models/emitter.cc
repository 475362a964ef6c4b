#include "models/emitter.h"

#include <absl/strings/ascii.h>

#include <cstring>

#include "compiler/lowering/values.h"
#include "ir/names.h"
#include "ir/quoting.h"

namespace moose::models {
namespace {

constexpr Type kReal{Family::kLogical, DType::kFloat64};
constexpr Type kBool{Family::kLogical, DType::kBit};
constexpr int64_t kHeaderSize = 2;

double LimitOf(const Type& type) {
  const std::optional<Precision> precision = PrecisionOf(type);
  if (!precision) Reject("the model needs a fixed-point type, not {}", ToString(type));
  const int integral = precision->Range(WorkingRing(type.dtype, *precision)) - type.fractional;
  if (integral < 4) Reject("{} has too few integral bits for a model", ToString(type));
  return std::ldexp(1.0, integral - 1);
}

Tensor Reals(const Dims& dims, const std::vector<double>& elements) {
  return Tensor::Of({DType::kFloat64, dims}, elements);
}

void CheckName(const std::string& name) {
  if (name.empty() || name.size() > kMaxNameBytes || !IsUtf8(name)) {
    Reject("the name {} must be from 1 to {} bytes of UTF-8", Excerpt(name), kMaxNameBytes);
  }
}

}  // namespace

Emitter::Emitter(const ImportOptions& options, int64_t budget)
    : options_(options), budget_(budget), limit_(LimitOf(options.fixed)) {
  model_.program.file = "model.moose";
  trio_.kind = Placement::Kind::kReplicated;
  for (int i = 0; i < 3; ++i) trio_.roles[i] = Role(options.parties[i]);
  if (model_.program.roles.size() != 3) Reject("the three parties must differ");
  mirror_ = {Placement::Kind::kMirrored, trio_.roles};
  const auto host_or = [&](const std::string& name, RoleId otherwise) {
    return Placement::Host(name.empty() ? otherwise : Role(name));
  };
  input_owner_ = host_or(options.input_owner, trio_.roles[0]);
  receiver_ = host_or(options.receiver, input_owner_.roles[0]);
  architecture_.AddField(ToString(options.fixed));
  if (options.missing_value && !(std::abs(*options.missing_value) < limit_)) {
    Reject("what stands for a missing value must lie within ±{}", limit_);
  }
  if (has_secret_weights()) LoadWeights();
}

RoleId Emitter::Role(const std::string& name) {
  CheckName(name);
  return OrRefuse(model_.program.AddRole(name));
}

void Emitter::Spend(int64_t elements) {
  if (elements > budget_) Reject("the model unfolds to far more than its file holds");
  budget_ -= std::max<int64_t>(elements, 0);
}

Value Emitter::Weights(Dims dims, std::vector<double> elements, Element element) {
  if (Volume(dims) != elements.size()) {
    Reject("{} numbers cannot fill shape {}", elements.size(), Describe(dims));
  }
  return {this, element, std::move(dims),
          std::make_shared<std::vector<double>>(std::move(elements))};
}

Value Emitter::Public(Dims dims, std::vector<double> elements, Element element) {
  Value value = Weights(std::move(dims), std::move(elements), element);
  value.is_public = true;
  return value;
}

Type Emitter::TypeOf(Element element) const {
  return element == Element::kBool ? kBool : options_.fixed;
}

NodeId Emitter::Add(Op op, const Placement& placement, std::span<const NodeId> operands,
                    Attributes attributes, const Type& result) {
  Graph& graph = model_.program;
  if (graph.size() >= kMaxOperations) Reject("it needs more than {} operations", kMaxOperations);
  attributes.resize(Definition(op).attributes.size());
  graph.nodes.push_back(
      {.op = op,
       .placement = placement,
       .operands = {operands.begin(), operands.end()},
       .attributes = std::move(attributes),
       .result = result,
       .name = fmt::format("{}_{}", absl::AsciiStrToLower(std::string(Name(op))), graph.size())});
  return graph.size() - 1;
}

NodeId Emitter::Constant(const Placement& placement, Tensor value) {
  const Type type = value.dtype() == DType::kString ? Type::Host(DType::kString) : kReal;
  return Add(Op::kConstant, placement, {}, {Literal{std::move(value)}}, type);
}

NodeId Emitter::Slice(const Placement& placement, NodeId vector, int64_t start, int64_t end) {
  return Add(Op::kSlice, placement, {{vector}}, {Slices{{start, end}}},
             Type(model_.program[vector].result));
}

// Finish fills in the length and the header.
void Emitter::LoadWeights() {
  const Placement owner = weights_owner_ = Placement::Host(Role(options_.weights_owner));
  CheckName(options_.weights_key);
  const NodeId strings[] = {Constant(owner, Tensor::OfString(options_.weights_key)),
                            Constant(owner, Tensor::OfString(""))};
  load_ = Add(Op::kLoad, owner, strings, {}, kReal);
  weights_.resize(kHeaderSize);
  const NodeId headers[] = {Slice(owner, load_, 0, kHeaderSize),
                            header_ = Constant(owner, Reals({kHeaderSize}, weights_))};
  const NodeId same = Add(Op::kEqual, owner, headers, {}, kBool);
  const NodeId differs = Add(Op::kNeg, owner, {{same}}, {}, kBool);
  const std::string error = fmt::format(
      "the weights are not in format version {}, or were made for another architecture or "
      "precision; import the model again",
      kWeightsFormatVersion);
  const NodeId passed = Add(Op::kRequire, owner, {{differs}}, {error, 0}, Type::Host(DType::kUnit));
  checked_weights_ = Add(Op::kAfter, owner, {{load_, passed}}, {}, kReal);
}

NodeId Emitter::Materialised(const Value& value, const Type& type) {
  const std::vector<double>& elements = *value.known;
  if (elements.empty()) Reject("a tensor of shape {} is empty", Describe(value.dims));
  for (const double element : elements) {
    if (value.element == Element::kInteger && CountsRows(element)) {
      Reject("it computes with the number of rows");
    }
    if (!(std::abs(element) < limit_)) {
      Reject("a constant is not a number, or lies beyond ±{}, the range of {}", limit_,
             ToString(options_.fixed));
    }
  }
  Spend(std::ssize(elements));
  if (value.is_public || !has_secret_weights()) {
    return Add(Op::kCast, mirror_, {{Constant(mirror_, Reals(value.dims, elements))}}, {}, type);
  }
  const int64_t start = std::ssize(weights_);
  weights_.insert(weights_.end(), elements.begin(), elements.end());
  NodeId part = Slice(weights_owner_, checked_weights_, start, std::ssize(weights_));
  if (value.rank() != 1) part = Add(Op::kRegroup, weights_owner_, {{part}}, {value.dims}, kReal);
  return Add(Op::kCast, weights_owner_, {{part}}, {}, type);
}

NodeId Emitter::NodeOf(const Value& value) {
  return value.known ? Materialised(value, TypeOf(value.element)) : value.node;
}

Value Emitter::WholeNumbers(const Value& known) {
  Type type = options_.fixed;  // As many bits in all, so that the ring is the same.
  type.integral = static_cast<int16_t>(type.integral + std::exchange(type.fractional, 0));
  return {this, Element::kInteger, known.dims, nullptr, Materialised(known, type)};
}

Value Emitter::Emit(Op op, std::span<const Value> operands, Attributes attributes, Element element,
                    Dims dims) {
  if (Volume(dims) == 0) Reject("a tensor of shape {} is empty", Describe(dims));
  std::vector<NodeId> nodes;
  architecture_.AddField(Name(op));
  for (const Value& operand : operands) {
    nodes.push_back(NodeOf(operand));
    architecture_.AddField(Describe(operand.dims));
  }
  const NodeId node = Add(op, trio_, nodes, std::move(attributes), TypeOf(element));
  return {this, element, std::move(dims), nullptr, node};
}

Value Emitter::ZeroForEachRow(Element element) {
  constexpr Type kShape{Family::kLogical, DType::kShape, Family::kReplicated};
  const NodeId shape = Add(Op::kShape, trio_, {{model_.inputs[0].node}}, {}, kShape);
  const NodeId zeros = Add(Op::kZeros, trio_, {{Slice(trio_, shape, 0, 1)}}, {}, TypeOf(element));
  return {this, element, {-1}, nullptr, zeros};
}

Value Emitter::Argmax(const Value& x, int axis) {
  Dims dims = x.dims;
  dims.erase(dims.begin() + axis);
  const Value position = Emit(Op::kArgmax, {{x}}, {axis, x.FixedExtent(axis)}, x.element, dims);
  model_.program.nodes[position.node].result = {Family::kLogical, DType::kUint64};
  return Emit(Op::kCast, {{position}}, {}, Element::kInteger, dims);
}

Value Emitter::Input(const std::string& name, Element element, const Dims& dims) {
  CheckName(name);
  if (element == Element::kText) Reject("it is text, but only numbers can be secret-shared");
  NodeId x = Add(Op::kInput, input_owner_, {}, {name}, kReal);
  if (options_.missing_value) {
    const NodeId is_number = Add(Op::kEqual, input_owner_, {{x, x}}, {}, kBool);
    const NodeId stand_in = Constant(input_owner_, Reals({}, {*options_.missing_value}));
    x = Add(Op::kMux, input_owner_, {{is_number, x, stand_in}}, {}, kReal);
  }
  x = Add(Op::kCast, input_owner_, {{x}}, {}, options_.fixed);
  model_.inputs.push_back({name, x, dims});

  Dims shape = dims;  // Keeping the number of rows refuses rows of any other size.
  std::ranges::replace(shape, -1, 0);
  Value value = Emit(Op::kRegroup, {{{this, Element::kFloat64, dims, nullptr, x}}}, {shape},
                     Element::kFloat64, dims);
  if (element == Element::kBool) return Emit(Op::kCast, {{value}}, {}, element, dims);
  value.may_be_missing = options_.missing_value.has_value();
  return value.As(element);
}

void Emitter::Output(const std::string& name, const Value& value) {
  CheckName(name);
  const bool is_ready = !value.known && value.element != Element::kBool;
  const Value y = is_ready ? value : Emit(Op::kCast, {{value}}, {}, Element::kFloat64, value.dims);
  model_.outputs.push_back({name, y.node, y.dims});
  const NodeId revealed = Add(Op::kCast, receiver_, {{y.node}}, {}, kReal);
  Add(Op::kOutput, receiver_, {{revealed}}, {name}, kReal);
}

Model Emitter::Finish() && {
  if (has_secret_weights()) {
    uint64_t fingerprint = 0;  // Six bytes, which a double holds exactly.
    std::memcpy(&fingerprint, architecture_.Finish().data(), 6);
    const std::vector<double> header = {kWeightsFormatVersion, static_cast<double>(fingerprint)};
    std::ranges::copy(header, weights_.begin());
    model_.weights = Reals({std::ssize(weights_)}, weights_);
    model_.program.nodes[header_].attributes = {Literal{Reals({kHeaderSize}, header)}};
    model_.program.nodes[load_].attributes = {model_.weights.dims()};
  }
  return std::move(model_);
}

}  // namespace moose::models
