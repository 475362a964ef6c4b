#include "compiler/program.h"

#include <algorithm>
#include <map>
#include <set>

#include "compiler/edges.h"
#include "compiler/loops.h"
#include "compiler/lowering.h"
#include "compiler/passes.h"
#include "ir/crypto.h"
#include "ir/digest.h"

namespace moose {
namespace {

// A role that pruning left without work is no party to the run. The others are sorted, so that
// the order in which a file happens to mention them changes nothing.
Status KeepUsedRoles(Graph& graph) {
  std::set<std::string> used;
  std::vector<bool> placed(graph.roles.size());
  for (const Node& node : graph.nodes) {
    for (const RoleId role : node.placement.members()) placed[role] = true;
    if (node.op == Op::kDraw) used.insert(node.Get<std::string>("with"));
  }
  for (size_t role = 0; role < placed.size(); ++role) {
    if (placed[role]) used.insert(graph.roles[role]);
  }
  const std::vector<std::string> before = std::exchange(graph.roles, {});
  for (const std::string& role : used) RETURN_IF_ERROR(graph.AddRole(role).status());
  std::vector<RoleId> renamed;
  for (const std::string& role : before) renamed.push_back(graph.FindRole(role));
  for (Node& node : graph.nodes) {
    for (size_t i = 0; i < node.placement.members().size(); ++i) {
      node.placement.roles[i] = renamed[node.placement.roles[i]];
    }
  }
  return OkStatus();
}

std::vector<Parameter> ParametersOf(const Graph& graph, const Node& input) {
  if (!input.placement.is_secret()) {
    return {{input.Get<std::string>("arg_name"), input.host(), FedDType(input)}};
  }
  std::vector<Parameter> shares;
  for (const RoleId holder : input.placement.members()) {
    for (const RoleId other : input.placement.members()) {
      if (other == holder) continue;
      shares.push_back({ShareArgument(graph, input, holder, other), holder, FedDType(input)});
    }
  }
  return shares;
}

// Follows a string back through moves to the Constant or Input that it comes from.
StatusOr<NodeId> StringSource(const Graph& graph, const std::vector<NodeId>& sends, NodeId id) {
  while (graph[id].op != Op::kConstant && graph[id].op != Op::kInput) {
    if (graph[id].op == Op::kLoad || (graph[id].operands.empty() && sends[id] < 0)) {
      return InvalidArgument("a key or query must be a constant or an argument");
    }
    id = sends[id] >= 0 ? sends[id] : graph[id].operands[0];
  }
  return id;
}

Status FindInputs(Program& program) {
  const Graph& graph = program.graph;
  const std::vector<NodeId> sends = FindSends(graph);
  std::map<std::string, DType> dtypes;
  std::set<std::pair<std::string, RoleId>> listed;
  const auto add = [&](const Parameter& parameter) {
    if (listed.emplace(parameter.name, parameter.role).second)
      program.parameters.push_back(parameter);
    if (dtypes.emplace(parameter.name, parameter.dtype).first->second == parameter.dtype)
      return OkStatus();
    return InvalidArgument("argument \"{}\" is declared with two dtypes", parameter.name);
  };
  const auto visit = [&](NodeId id) -> Status {
    const Node& node = graph[id];
    if (node.op == Op::kOutput) program.output_tags.push_back(node.Get<std::string>("tag"));
    if (node.op == Op::kInput) {
      for (const Parameter& parameter : ParametersOf(graph, node)) RETURN_IF_ERROR(add(parameter));
    }
    if (node.op != Op::kLoad && node.op != Op::kSave) return OkStatus();
    // Files are found before the run starts, so their owner gets an argument that names one.
    std::vector<NodeId>& strings = program.file_strings[id];
    for (int i = 0; i < (node.op == Op::kLoad ? 2 : 1); ++i) {
      ASSIGN_OR_RETURN(strings.emplace_back(), StringSource(graph, sends, node.operands[i]));
      if (const auto* name = graph[strings.back()].GetIf<std::string>("arg_name")) {
        for (const RoleId role : node.placement.members()) {
          RETURN_IF_ERROR(add({*name, role, DType::kString}));
        }
      }
    }
    return OkStatus();
  };
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (const Status status = visit(id); !status.ok()) return At(graph.Describe(id), status);
  }
  std::erase_if(program.unused_parameters,
                [&](const std::string& name) { return dtypes.contains(name); });
  return OkStatus();
}

}  // namespace

std::string ProgramFile::Fingerprint() const {
  return Sha256()
      .AddField(name)
      .AddField(fmt::to_string(static_cast<int>(format)))
      .Add(bytes)
      .Finish();
}

StatusOr<std::shared_ptr<const Program>> Program::Create(ProgramFile file) {
  ASSIGN_OR_RETURN(Graph graph, ReadGraph(file.bytes, file.format, file.name));
  return Create(std::move(file), std::move(graph));
}

StatusOr<std::shared_ptr<const Program>> Program::Create(ProgramFile file, Graph graph) {
  auto program = std::make_shared<Program>();
  ASSIGN_OR_RETURN(graph, Checked(std::move(graph)));
  for (const Node& node : graph.nodes) {
    if (node.op != Op::kInput) continue;
    for (const Parameter& parameter : ParametersOf(graph, node)) {
      program->unused_parameters.push_back(parameter.name);
    }
  }
  ASSIGN_OR_RETURN(graph, Prune(std::move(graph)));
  ASSIGN_OR_RETURN(program->graph, FindLoops(std::move(graph)));
  RETURN_IF_ERROR(KeepUsedRoles(program->graph));
  RETURN_IF_ERROR(FindInputs(*program));
  program->digest = Digest(program->graph);
  program->file = std::move(file);
  return program;
}

}  // namespace moose
