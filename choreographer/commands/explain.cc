#include "compiler/explain.h"

#include <algorithm>
#include <iostream>

#include "choreographer/commands/commands.h"
#include "choreographer/commands/inputs.h"

namespace moose {
namespace {

Dims ShapeOf(const Tensor& value) {
  return value.dtype() == DType::kShape ? value.AsShape() : value.dims();
}

// The value of a string that is a constant or an argument.
std::optional<std::string_view> KnownString(const Node& node, const NamedTensors& arguments) {
  const Tensor* value = nullptr;
  if (node.op == Op::kConstant) value = &node.Get<Literal>("value").value;
  if (node.op == Op::kInput) {
    const auto argument = arguments.find(node.Get<std::string>("arg_name"));
    if (argument != arguments.end()) value = &argument->second;
  }
  return value == nullptr ? std::nullopt : std::optional(value->AsString());
}

// Reads the files that the roles with a folder would load.
Status AddLoadedShapes(const Program& program, const Assignments& folders,
                       const NamedTensors& arguments, Shapes& shapes) {
  const Graph& graph = program.graph;
  ASSIGN_OR_RETURN(const auto storage, OpenFolders(program, folders));
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    if (node.op != Op::kLoad || shapes.contains(node.name)) continue;
    const auto own = storage.find(graph.roles[node.host()]);
    const auto key = KnownString(graph[node.operands[0]], arguments);
    const auto query = KnownString(graph[node.operands[1]], arguments);
    if (own == storage.end() || !key || !query) continue;
    const StatusOr<Tensor> value = own->second->Load(*key, *query, node.result.dtype);
    if (!value.ok()) return At(graph.Describe(id), value.status());
    shapes[node.name] = ShapeOf(*value);
  }
  return OkStatus();
}

}  // namespace

Status ExplainCommand(const ExplainFlags& flags) {
  ASSIGN_OR_RETURN(const auto program, ReadProgram(flags.program));
  // Against the program as written: a shape for an Input that was pruned away does no harm.
  ASSIGN_OR_RETURN(const Graph written,
                   ReadGraph(program->file.bytes, program->file.format, program->file.name));
  RETURN_IF_ERROR(CheckShapeNames(written, flags.shapes));
  ASSIGN_OR_RETURN(const NamedTensors arguments, ReadArguments(*program, flags.inputs));
  Shapes shapes = flags.shapes;
  for (const auto& [name, value] : arguments) {
    if (!shapes.emplace(name, ShapeOf(value)).second) {
      return InvalidArgument("{} has both --input and --shape; keep one", name);
    }
  }
  RETURN_IF_ERROR(AddLoadedShapes(*program, flags.storage, arguments, shapes));
  ASSIGN_OR_RETURN(const std::string text, Explain(*program, shapes, flags.program.options));
  std::cout << text;
  return OkStatus();
}

}  // namespace moose
