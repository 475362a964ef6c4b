// An ONNX file as plain structs, so that only one source file sees protobuf.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "models/value.h"

namespace moose::models {

inline constexpr std::string_view kMlDomain = "ai.onnx.ml";

// Of TensorProto.DataType. Refuses a type that a program cannot hold.
Element ElementOf(int64_t data_type);

// Numbers of any kind are a tensor, without an emitter. Strings are also in `texts`.
struct OnnxAttribute {
  std::optional<Value> tensor;  // Absent for graphs and the like.
  std::vector<std::string> texts;
};

struct OnnxNode {
  std::string name, domain, op;  // The default domain is empty.
  std::vector<std::string> inputs, outputs;
  std::map<std::string, OnnxAttribute, std::less<>> attributes;
};

struct OnnxPort {
  std::string name;
  int32_t data_type = 0;
  bool is_score = false;     // Floats, or ZipMap's maps of them.
  std::optional<Dims> dims;  // -1 for an extent that is left open.
};

struct OnnxFile {
  std::map<std::string, int64_t, std::less<>> opsets;
  std::vector<OnnxNode> nodes;
  std::vector<OnnxPort> inputs, outputs;  // Without those inputs that have an initializer.
  std::map<std::string, Value> initializers;
  int64_t bytes = 0;
};

// An error can quote the names in a file, which need not be UTF-8.
Status Printable(const Refusal& refusal);

StatusOr<OnnxFile> ReadOnnx(std::string_view bytes);

}  // namespace moose::models
