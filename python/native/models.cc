#include "compiler/signatures.h"
#include "compiler/tracing.h"
#include "models/import.h"
#include "models/onnx_file.h"
#include "python/native/native.h"

namespace moose::python {
namespace {

using models::Element;
using models::OnnxFile;

// A tensor of Float64 or Int64, or strings.
using Given = std::variant<Tensor, std::vector<std::string>>;
// The domain, the operator, its inputs and outputs, and its attributes.
using NodeFields = std::tuple<std::string, std::string, std::vector<std::string>,
                              std::vector<std::string>, std::map<std::string, Given>>;

models::OnnxAttribute ToAttribute(const Given& given) {
  const auto* tensor = std::get_if<Tensor>(&given);
  if (tensor == nullptr) return {.texts = std::get<std::vector<std::string>>(given)};
  const auto known = [&](Element element, auto elements) {
    return models::Value{
        .element = element,
        .dims = tensor->dims(),
        .known = std::make_shared<std::vector<double>>(elements.begin(), elements.end())};
  };
  if (tensor->dtype() == DType::kInt64)
    return {known(Element::kInteger, tensor->elements<int64_t>())};
  if (tensor->dtype() != DType::kFloat64) throw py::type_error("expected float64 or int64");
  return {known(Element::kFloat64, tensor->elements<double>())};
}

// Moose's predictors are also made from arrays, and the package must not need `onnx` for that.
OnnxFile Build(int64_t features, const std::vector<NodeFields>& nodes, const std::string& output) {
  constexpr int32_t kDouble = 11;
  OnnxFile file{.opsets = {{"", 13}, {std::string(models::kMlDomain), 3}},
                .inputs = {{"x", kDouble, true, Dims{-1, features}}},
                .outputs = {{output, kDouble, true}}};
  for (const auto& [domain, op, inputs, outputs, attributes] : nodes) {
    models::OnnxNode& node = file.nodes.emplace_back(op, domain, op, inputs, outputs);
    for (const auto& [name, given] : attributes) node.attributes[name] = ToAttribute(given);
  }
  return file;
}

Model Import(const OnnxFile& file, const std::array<std::string, 3>& parties,
             const std::tuple<std::string, int16_t, int16_t>& fixed,
             std::vector<std::string> outputs,
             const std::map<std::string, std::vector<int64_t>>& row_shapes,
             std::optional<double> missing_value, std::string input_owner, std::string receiver,
             std::string weights_owner, std::string weights_key, int tree_depth) {
  const auto& [dtype, integral, fractional] = fixed;
  ImportOptions options{.parties = parties,
                        .input_owner = std::move(input_owner),
                        .receiver = std::move(receiver),
                        .weights_owner = std::move(weights_owner),
                        .weights_key = std::move(weights_key),
                        .fixed = LogicalType(DTypeNamed(dtype), integral, fractional),
                        .outputs = std::move(outputs),
                        .missing_value = missing_value,
                        .tree_depth = tree_depth};
  for (const auto& [name, dims] : row_shapes)
    options.row_shapes[name] = Dims(dims.begin(), dims.end());
  const py::gil_scoped_release released;
  return OrRaise<py::value_error>(ImportOnnx(file, options));
}

auto Listed(const std::vector<Model::Port>& ports) {
  std::vector<std::pair<std::string, std::vector<int64_t>>> list;
  for (const Model::Port& port : ports)
    list.push_back({port.name, {port.dims.begin(), port.dims.end()}});
  return list;
}

}  // namespace

void BindModels(py::module_& module) {
  py::class_<Model>(module, "ImportedModel")
      .def_property_readonly("inputs", [](const Model& model) { return Listed(model.inputs); })
      .def_property_readonly("outputs", [](const Model& model) { return Listed(model.outputs); })
      .def_readonly("weights", &Model::weights)
      .def("program", [](const Model& model) { return Traced{model.program}; })
      .def("part", [](const Model& model, bool from_scores, bool to_scores) {
        return Traced{PartOf(model, from_scores, to_scores)};
      });
  py::class_<OnnxFile>(module, "OnnxFile")
      .def_static(
          "read",
          [](std::string_view bytes) { return OrRaise<py::value_error>(models::ReadOnnx(bytes)); })
      .def_static("build", Build)
      .def("imported", Import);
  module.def("onnx_operators", SupportedOnnxOperators);
}

}  // namespace moose::python
