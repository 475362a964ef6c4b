// The passes that rewrite signatures.
#include "compiler/edges.h"
#include "compiler/passes.h"

namespace moose {
namespace {

// `[T]` takes the first known type among the operands, which must agree in their dtype.
Status FillVariadic(const Graph& graph, Node& node) {
  Type& type = node.argument_types[0];
  if (!type.IsPlaceholder()) return OkStatus();
  for (const NodeId operand : node.operands) {
    const Type& produced = graph[operand].result;
    if (produced.IsPlaceholder()) continue;
    if (type.IsPlaceholder()) type = produced;
    if (type.dtype != produced.dtype) {
      return InvalidArgument("the operands must have one type, but have {} and {}", ToString(type),
                             ToString(produced));
    }
  }
  return OkStatus();
}

Status FillArguments(const Graph& graph, Node& node) {
  RETURN_IF_ERROR(CheckOperandCount(node));
  if (node.variadic && !node.argument_types.empty()) return FillVariadic(graph, node);
  for (size_t i = 0; i < node.argument_types.size(); ++i) {
    const Type& produced = graph[node.operands[i]].result;
    if (node.argument_types[i].IsPlaceholder() && produced != Type{}) {
      node.argument_types[i] = produced;
    }
  }
  return OkStatus();
}

bool IsLogicalTensor(const Type& type) {
  return type.family == Family::kLogical && type.dtype != DType::kShape;
}

}  // namespace

StatusOr<Graph> FillTypes(Graph graph) {
  RETURN_IF_ERROR(CheckDefined(graph));
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Status status = FillArguments(graph, graph.nodes[id]);
    if (!status.ok()) return At(graph.Describe(id), status);
  }
  return graph;
}

Graph UpgradeShapes(Graph graph) {
  const Type old_shape = Type::Host(DType::kShape);
  const Type new_shape{Family::kLogical, DType::kShape, Family::kHost};
  for (Node& node : graph.nodes) {
    if (node.argument_types.size() != 1) continue;
    Type& argument = node.argument_types[0];
    if (node.op == Op::kShape && IsLogicalTensor(argument) && node.result == old_shape) {
      node.result = new_shape;
    } else if (node.op == Op::kOnes && argument == old_shape && IsLogicalTensor(node.result)) {
      argument = new_shape;
    } else if (node.op == Op::kSlice && argument == old_shape && node.result == old_shape) {
      argument = node.result = new_shape;
    }
  }
  return graph;
}

}  // namespace moose
