#include "models/import.h"

namespace moose {

Graph PartOf(const Model& model, bool from_scores, bool to_scores) {
  const Graph& whole = model.program;
  const std::vector<Model::Port> scores = {
      {"scores", model.scores >= 0 ? model.scores : model.outputs[0].node}};
  const std::vector<Model::Port>& outputs = to_scores ? scores : model.outputs;
  std::map<NodeId, std::string> inputs;
  for (const Model::Port& port : from_scores ? scores : model.inputs) inputs[port.node] = port.name;

  std::vector<bool> used(whole.size());
  for (const Model::Port& port : outputs) used[port.node] = true;
  for (NodeId id = whole.size() - 1; id >= 0; --id) {
    if (!used[id] || inputs.contains(id)) continue;
    for (const NodeId operand : whole[id].operands) used[operand] = true;
  }

  Graph part{.file = whole.file, .roles = whole.roles};
  std::vector<NodeId> moved(whole.size());
  for (NodeId id = 0; id < whole.size(); ++id) {
    if (!used[id] && !inputs.contains(id)) continue;
    moved[id] = part.size();
    Node& node = part.nodes.emplace_back(whole[id]);
    for (NodeId& operand : node.operands) operand = moved[operand];
    if (!inputs.contains(id)) continue;
    node.op = Op::kInput;
    node.operands.clear();
    node.attributes = {inputs[id], {}};
  }
  for (const Model::Port& port : outputs) {
    part.nodes.push_back({.op = Op::kOutput,
                          .operands = {moved[port.node]},
                          .attributes = {port.name},
                          .result = whole[port.node].result});
  }
  return part;
}

}  // namespace moose
