#include "compiler/explain.h"

#include <iostream>

#include "choreographer/commands/commands.h"
#include "choreographer/commands/inputs.h"
#include "compiler/lowering.h"
#include "worker/session_file.h"
#include "worker/state/loading.h"

namespace moose {
namespace {

Dims ShapeOf(const Tensor& value) {
  return value.dtype() == DType::kShape ? value.AsShape() : value.dims();
}

// The value of a Constant or an Input, unless it is an argument that was not given.
std::optional<std::string_view> KnownString(const Node& node, const NamedTensors& arguments) {
  if (node.op == Op::kConstant) return node.Get<Literal>("value").value.AsString();
  const auto argument = arguments.find(node.Get<std::string>("arg_name"));
  return argument == arguments.end() ? std::nullopt : std::optional(argument->second.AsString());
}

// Reads the files that the roles with a folder would load.
Status AddLoadedShapes(const Program& program, const Assignments& folders,
                       const NamedTensors& arguments, Shapes& shapes) {
  const Graph& graph = program.graph;
  ASSIGN_OR_RETURN(const auto storage, OpenFolders(program, folders));
  for (const auto& [id, strings] : program.file_strings) {
    const Node& node = graph[id];
    if (node.op != Op::kLoad || shapes.contains(node.name)) continue;
    const auto own = storage.find(graph.roles[node.host()]);
    const auto key = KnownString(graph[strings[0]], arguments);
    const auto query = KnownString(graph[strings[1]], arguments);
    if (own == storage.end() || !key || !query) continue;
    if (node.placement.is_secret()) {
      const auto saves = ReadParts(graph, node, node.host(), *key, *own->second);
      if (!saves.ok()) return At(graph.Describe(id), saves.status());
      const Offer latest = OffersOf(graph, {{id, *saves}}).back();
      shapes.insert({{node.name, latest.dims}, {BoundKey(node), {latest.signed_bits}}});
      continue;
    }
    const StatusOr<Tensor> value = own->second->Load(*key, *query, FedDType(node));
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
  CompileOptions options = flags.program.options;
  if (!flags.session.empty()) {
    ASSIGN_OR_RETURN(const SessionFile session, ReadSessionFile(flags.session));
    options.links = session.links;
  }
  ASSIGN_OR_RETURN(const std::string text, Explain(*program, shapes, options));
  std::cout << text;
  return OkStatus();
}

}  // namespace moose
