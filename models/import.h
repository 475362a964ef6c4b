// Turns an ONNX model into a program. docs/private-inference.md lists what it understands.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ir/graph.h"

namespace moose {

namespace models {
struct OnnxFile;
}  // namespace models

// The first element of a weights vector. The second identifies the program that reads it.
inline constexpr int kWeightsFormatVersion = 1;

struct ImportOptions {
  std::array<std::string, 3> parties = {"alice", "bob", "carole"};
  std::string input_owner;  // Empty for the first party.
  std::string receiver;     // Empty for the input's owner.

  // Who loads the weights, and under which key. Without an owner, the program holds them.
  std::string weights_owner;
  std::string weights_key = "weights.npy";

  Type fixed = {Family::kLogical, DType::kFixed128, Family::kOpen, 24, 40};
  std::vector<std::string> outputs;        // Empty for the scores and not the labels.
  std::map<std::string, Dims> row_shapes;  // By input: its extents after the first, if left open.
  std::optional<double> missing_value;     // What stands for NaN in a fixed-point input.
  int tree_depth = 0;  // Secret trees are padded to at least this depth, which hides their own.
};

struct Model {
  struct Port {
    std::string name;
    NodeId node;  // The fixed-point value.
    Dims dims;    // -k stands for k times the number of rows.
  };

  // Takes a Float64 argument for each input, and gives a Float64 result for each output.
  Graph program;
  Tensor weights;  // A Float64 vector, if they are secret.
  std::vector<Port> inputs, outputs;
  NodeId scores = -1;  // What goes into the last softmax, sigmoid or post transform, if any does.
};

// Refuses a model with anything that it does not understand, and names all of that.
StatusOr<Model> ImportOnnx(std::string_view bytes, const ImportOptions& options);
StatusOr<Model> ImportOnnx(const models::OnnxFile& file, const ImportOptions& options);

// A graph to inline, from fixed-point Inputs to Outputs that stay secret. Each end is either the
// model's own, or its scores, under that name.
Graph PartOf(const Model& model, bool from_scores, bool to_scores);

// The operators that ImportOnnx understands, by name.
std::vector<std::string> SupportedOnnxOperators();

}  // namespace moose
