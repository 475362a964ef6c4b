// All the operators that the importer understands.
#pragma once

#include <map>
#include <string>

#include "models/operators/call.h"

namespace moose::models {

// By name, with "ai.onnx.ml." before those of that domain.
const std::map<std::string, Operator>& AllOperators();

// Null if there is none.
const Operator* FindOperator(const OnnxNode& node);

// Refuses a file with any other opset, operator, attribute or attribute value, and names them all.
void CheckSupported(const OnnxFile& file);

}  // namespace moose::models
