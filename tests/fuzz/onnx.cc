// A model's file, imported with its weights in the program and with them apart.
#include <onnx.pb.h>

#include "ir/formats.h"
#include "models/import.h"
#include "tests/fuzz/targets.h"

namespace moose::fuzz {
namespace {

void Describe(onnx::ValueInfoProto& port, const char* name) {
  port.set_name(name);
  onnx::TypeProto::Tensor& type = *port.mutable_type()->mutable_tensor_type();
  type.set_elem_type(onnx::TensorProto::FLOAT);
  type.mutable_shape()->add_dim()->set_dim_param("n");
  type.mutable_shape()->add_dim()->set_dim_value(2);
}

}  // namespace

Status RunOnnx(std::string_view input) {
  for (const char* owner : {"", "carole"}) {
    ASSIGN_OR_RETURN(const Model model, ImportOnnx(input, {.weights_owner = owner}));
    ASSIGN_OR_RETURN(const std::string text, WriteGraph(model.program, Format::kTextual));
    MOOSE_CHECK(ReadGraph(text, Format::kTextual, "imported").ok());
  }
  return OkStatus();
}

// Each operator that works on an input, or on that and a matrix. Exported models make better seeds:
// put small ones in the corpus.
Seeds OnnxSeeds(const Seeds&) {
  Seeds seeds;
  for (const std::string& name : SupportedOnnxOperators()) {
    onnx::ModelProto model;
    model.set_ir_version(8);
    model.add_opset_import()->set_version(17);
    onnx::GraphProto& graph = *model.mutable_graph();
    Describe(*graph.add_input(), "x");
    Describe(*graph.add_output(), "y");
    onnx::TensorProto& matrix = *graph.add_initializer();
    matrix.set_name("w");
    matrix.set_data_type(onnx::TensorProto::FLOAT);
    for (int i = 0; i < 2; ++i) matrix.add_dims(2);
    for (const float value : {1.0F, -2.0F, 0.5F, 3.0F}) matrix.add_float_data(value);
    onnx::NodeProto& node = *graph.add_node();
    node.set_op_type(name);
    node.add_output("y");
    for (const char* operand : {"x", "w"}) {
      node.add_input(operand);
      if (RunOnnx(model.SerializeAsString()).ok()) seeds.push_back(model.SerializeAsString());
    }
  }
  return seeds;
}

}  // namespace moose::fuzz
