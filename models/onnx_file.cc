#include "models/onnx_file.h"

#include <absl/strings/escaping.h>
#include <onnx.pb.h>

#include <climits>
#include <cstring>
#include <numeric>

#include "ir/names.h"
#include "ir/quoting.h"

namespace moose::models {
namespace {

using onnx::AttributeProto;
using onnx::TensorProto;

template <typename Range>
Value Known(Element element, Dims dims, const Range& elements) {
  return {.element = element,
          .dims = std::move(dims),
          .known = std::make_shared<std::vector<double>>(elements.begin(), elements.end())};
}

template <typename Range>
Value List(Element element, const Range& elements) {
  return Known(element, {static_cast<int64_t>(elements.size())}, elements);
}

std::vector<double> Positions(size_t count) {
  std::vector<double> positions(count);
  std::iota(positions.begin(), positions.end(), 0);
  return positions;
}

// The elements lie either in raw_data, little-endian, or in the field for their type.
template <typename T, typename Field>
std::vector<double> Elements(const TensorProto& tensor, const Field& field) {
  if (!tensor.has_raw_data()) return {field.begin(), field.end()};
  const std::string& raw = tensor.raw_data();
  if (raw.size() % sizeof(T) != 0) Reject("its data ends in the middle of an element");
  std::vector<double> elements(raw.size() / sizeof(T));
  for (size_t i = 0; i < elements.size(); ++i) {
    T element;
    std::memcpy(&element, raw.data() + i * sizeof(T), sizeof(T));
    elements[i] = static_cast<double>(element);
  }
  return elements;
}

std::vector<double> Elements(const TensorProto& tensor) {
  switch (tensor.data_type()) {
    case TensorProto::FLOAT: return Elements<float>(tensor, tensor.float_data());
    case TensorProto::DOUBLE: return Elements<double>(tensor, tensor.double_data());
    case TensorProto::INT64: return Elements<int64_t>(tensor, tensor.int64_data());
    case TensorProto::INT32: return Elements<int32_t>(tensor, tensor.int32_data());
    case TensorProto::STRING: return Positions(tensor.string_data_size());
    default: return Elements<uint8_t>(tensor, tensor.int32_data());
  }
}

Value Read(const TensorProto& tensor) try {
  if (tensor.data_location() == TensorProto::EXTERNAL) {
    Reject("its data lies in another file; onnx.save(onnx.load(PATH), NEW_PATH) joins the two");
  }
  // TreeEnsemble's modes are bytes.
  const bool is_byte = tensor.data_type() == TensorProto::UINT8;
  Value value{.element = is_byte ? Element::kInteger : ElementOf(tensor.data_type()),
              .dims = Dims(tensor.dims().begin(), tensor.dims().end())};
  if (const Status status = CheckDims(value.dims); !status.ok()) Refuse(status);
  value.known = std::make_shared<std::vector<double>>(Elements(tensor));
  if (tensor.has_segment() || value.known->size() != Volume(value.dims)) {
    Reject("it has {} elements, but shape {}", value.known->size(), Describe(value.dims));
  }
  return value;
} catch (const Refusal& refusal) {
  Refuse(At("tensor " + Excerpt(tensor.name()), refusal.status));
}

OnnxAttribute Read(const AttributeProto& attribute) {
  if (attribute.has_ref_attr_name()) return {};
  switch (attribute.type()) {
    case AttributeProto::FLOAT: return {Known(Element::kFloat32, {}, std::array{attribute.f()})};
    case AttributeProto::INT: return {Known(Element::kInteger, {}, std::array{attribute.i()})};
    case AttributeProto::FLOATS: return {List(Element::kFloat32, attribute.floats())};
    case AttributeProto::INTS: return {List(Element::kInteger, attribute.ints())};
    case AttributeProto::TENSOR: return {Read(attribute.t())};
    case AttributeProto::STRING: return {Known(Element::kText, {}, Positions(1)), {attribute.s()}};
    case AttributeProto::STRINGS:
      return {List(Element::kText, Positions(attribute.strings_size())),
              {attribute.strings().begin(), attribute.strings().end()}};
    default: return {};
  }
}

std::string Domain(const std::string& name) { return name == "ai.onnx" ? "" : name; }

OnnxNode Read(const onnx::NodeProto& proto) {
  OnnxNode node{proto.name(),
                Domain(proto.domain()),
                proto.op_type(),
                {proto.input().begin(), proto.input().end()},
                {proto.output().begin(), proto.output().end()}};
  for (const AttributeProto& attribute : proto.attribute()) {
    if (!node.attributes.emplace(attribute.name(), Read(attribute)).second) {
      Reject("node {} has two attributes named {}", Excerpt(node.name), Excerpt(attribute.name()));
    }
  }
  return node;
}

OnnxPort Read(const onnx::ValueInfoProto& proto) {
  const auto& type = proto.type().tensor_type();
  OnnxPort port{proto.name(), type.elem_type()};
  port.is_score = port.data_type == TensorProto::FLOAT || port.data_type == TensorProto::DOUBLE ||
                  proto.type().has_sequence_type();
  if (!type.has_shape()) return port;
  port.dims.emplace();
  for (const auto& extent : type.shape().dim()) {
    port.dims->push_back(extent.dim_value() > 0 ? extent.dim_value() : -1);
  }
  return port;
}

}  // namespace

Element ElementOf(int64_t data_type) {
  switch (data_type) {
    case TensorProto::FLOAT: return Element::kFloat32;
    case TensorProto::DOUBLE: return Element::kFloat64;
    case TensorProto::INT32:
    case TensorProto::INT64: return Element::kInteger;
    case TensorProto::BOOL: return Element::kBool;
    case TensorProto::STRING: return Element::kText;
    default:
      Reject("element type {} is not supported; FLOAT, DOUBLE, INT32, INT64 and BOOL are",
             data_type);
  }
}

Status Printable(const Refusal& refusal) {
  const std::string message = Message(refusal.status);
  return IsUtf8(message) ? refusal.status : InvalidArgument("{}", absl::CHexEscape(message));
}

StatusOr<OnnxFile> ReadOnnx(std::string_view bytes) try {
  onnx::ModelProto model;
  if (bytes.size() > INT_MAX ||
      !model.ParseFromArray(bytes.data(), static_cast<int>(bytes.size())) || !model.has_graph()) {
    Reject("this is not an ONNX model, or it is cut short");
  }
  const onnx::GraphProto& graph = model.graph();
  if (graph.sparse_initializer_size() > 0) Reject("sparse initializers are not supported");
  if (graph.node_size() > kMaxOperations) Reject("there are more than {} nodes", kMaxOperations);

  OnnxFile file{.bytes = std::ssize(bytes)};
  for (const auto& opset : model.opset_import()) {
    int64_t& version = file.opsets[Domain(opset.domain())];
    version = std::max<int64_t>(version, opset.version());
  }
  for (const TensorProto& tensor : graph.initializer()) {
    if (!file.initializers.emplace(tensor.name(), Read(tensor)).second) {
      Reject("two initializers are named {}", Excerpt(tensor.name()));
    }
  }
  for (const auto& node : graph.node()) file.nodes.push_back(Read(node));
  for (const auto& input : graph.input()) {
    if (!file.initializers.contains(input.name())) file.inputs.push_back(Read(input));
  }
  for (const auto& output : graph.output()) file.outputs.push_back(Read(output));
  return file;
} catch (const Refusal& refusal) {
  return Printable(refusal);
}

}  // namespace moose::models
