#include "models/operators/call.h"

namespace moose::models {
namespace {

const OnnxAttribute& Find(const OnnxNode& node, std::string_view attribute) {
  const auto found = node.attributes.find(attribute);
  if (found == node.attributes.end()) Reject("attribute {} is missing", attribute);
  return found->second;
}

}  // namespace

const Value& Call::operator[](size_t input) const {
  if (!Has(input)) Reject("input {} is missing", input + 1);
  return *inputs[input];
}

std::vector<Value> Call::AllInputs() const {
  std::vector<Value> all = {(*this)[0]};
  for (size_t i = 1; i < inputs.size(); ++i) all.push_back((*this)[i]);
  return all;
}

Value Call::Tensor(std::string_view attribute) const {
  std::optional<Value> value = Find(node, attribute).tensor;
  if (!value) Reject("attribute {} must hold numbers", attribute);
  value->emitter = &emitter;
  return *value;
}

Dims Call::Ints(std::string_view attribute, Dims otherwise) const {
  return Has(attribute) ? Ints(attribute) : std::move(otherwise);
}

int64_t Call::Int(std::string_view attribute, std::optional<int64_t> otherwise) const {
  if (!Has(attribute) && otherwise) return *otherwise;
  const Dims list = Ints(attribute);
  if (list.size() != 1 || std::abs(list[0]) >= kManyInputs) {
    Reject("attribute {} must be one integer, below 2^30", attribute);
  }
  return list[0];
}

Value Call::Reals(std::string_view attribute) const {
  const Value value = Tensor(attribute);
  if (!value.is_real()) Reject("attribute {} must hold floats", attribute);
  return Reshaped(value, {Volume(value.dims)});
}

double Call::Real(std::string_view attribute, double otherwise) const {
  if (!Has(attribute)) return otherwise;
  const Value value = Reals(attribute);
  if (value.dims[0] != 1) Reject("attribute {} must be one float", attribute);
  return value.known->front();
}

const std::vector<std::string>& Call::Texts(std::string_view attribute) const {
  return Find(node, attribute).texts;
}

std::string Call::Text(std::string_view attribute, std::string_view otherwise) const {
  if (!Has(attribute)) return std::string(otherwise);
  if (Texts(attribute).size() != 1) Reject("attribute {} must be one string", attribute);
  return Texts(attribute)[0];
}

std::optional<Dims> Call::List(std::string_view attribute, size_t input) const {
  if (Has(attribute) && Has(input)) Reject("{} is both an attribute and an input", attribute);
  if (Has(input)) return Integers((*this)[input]);
  return Has(attribute) ? std::optional(Ints(attribute)) : std::nullopt;
}

}  // namespace moose::models
