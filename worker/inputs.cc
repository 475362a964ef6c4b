#include "worker/inputs.h"

#include "compiler/lowering.h"
#include "ir/quoting.h"
#include "worker/data_file.h"

namespace moose {
namespace {

Status Add(Inputs& inputs, const std::string& key, const Tensor& value, DType dtype) {
  if (value.dtype() != dtype) {
    return InvalidArgument("{} is {}, but the program takes {}", Excerpt(key), Name(value.dtype()),
                           Name(dtype));
  }
  const Dims shape = dtype == DType::kShape ? value.AsShape() : value.dims();
  RETURN_IF_ERROR(CheckDims(shape));
  if (!inputs.values.emplace(key, value).second) {
    return InvalidArgument("two inputs are named {}", Excerpt(key));
  }
  inputs.shapes[key] = shape;
  inputs.memory.Force(inputs.memory.bytes() + value.buffer().size());
  return OkStatus();
}

Status Load(const Job& job, NodeId id, RoleId role, Storage& storage, Inputs& inputs) {
  const Graph& graph = job.program->graph;
  const Node& node = graph[id];
  const std::string_view key = FileString(job, id, 0), query = FileString(job, id, 1);
  RETURN_IF_ERROR(CheckKeyFitsPlacement(key, node.placement.is_secret()));
  if (!node.placement.is_secret()) {
    ASSIGN_OR_RETURN(const Tensor value, storage.Load(key, query, FedDType(node)));
    return Add(inputs, ShapeKey(node), value, FedDType(node));
  }
  if (!query.empty() || node.placement.kind != Placement::Kind::kReplicated) {
    return InvalidArgument("shares are loaded on a replicated placement, and without a query");
  }
  ASSIGN_OR_RETURN(inputs.stored[id], ReadParts(graph, node, role, key, storage));
  for (const StoredPart& save : inputs.stored[id]) {
    inputs.memory.Force(inputs.memory.bytes() + save.parts.buffer().size());
  }
  return OkStatus();
}

}  // namespace

std::string_view FileString(const Job& job, NodeId operation, int index) {
  const Node& source = job.program->graph[job.program->file_strings.at(operation)[index]];
  if (source.op == Op::kConstant) return source.Get<Literal>("value").value.AsString();
  return job.arguments.at(source.Get<std::string>("arg_name")).AsString();
}

StatusOr<Inputs> ReadInputs(const Job& job, RoleId role, Storage& storage) {
  const Graph& graph = job.program->graph;
  Inputs inputs;
  for (const Parameter& parameter : job.program->parameters) {
    if (parameter.role != role) continue;
    const auto found = job.arguments.find(parameter.name);
    if (found == job.arguments.end()) {
      return InvalidArgument("argument {} is missing", Excerpt(parameter.name));
    }
    RETURN_IF_ERROR(Add(inputs, parameter.name, found->second, parameter.dtype));
  }
  for (const auto& [id, strings] : job.program->file_strings) {
    const Node& node = graph[id];
    if (node.op != Op::kLoad || std::ranges::count(node.placement.members(), role) == 0) continue;
    const Status loaded = Metered(
        "loading the file", [&, load = id] { return Load(job, load, role, storage, inputs); });
    if (!loaded.ok()) return At(graph.Describe(id), loaded);
  }
  return inputs;
}

}  // namespace moose
