// Files refer to operations by name, and a Graph by position. This converts in both directions.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <string>
#include <string_view>
#include <vector>

#include "ir/graph.h"
#include "ir/status.h"

namespace moose {

inline constexpr size_t kMaxNameBytes = 1024;  // Of an operation or a role.
inline constexpr NodeId kMaxOperations = 1 << 22;

// Builds a graph from operations whose operands may be defined later, or never.
class Linker {
 public:
  explicit Linker(std::string_view file) { graph_.file = file; }

  // What to put in Node::operands.
  StatusOr<NodeId> Operand(std::string_view name);
  StatusOr<RoleId> Role(std::string_view name);
  Status Add(Node node);
  Graph Finish() &&;

 private:
  Graph graph_;
  // For a name that was used but is not defined yet, ~ its position in `awaited_`.
  absl::flat_hash_map<std::string, NodeId> ids_;
  std::vector<std::string> awaited_;
};

// A different name for each node: its own if it has one, otherwise an unused `op_N`.
class NodeNames {
 public:
  explicit NodeNames(const Graph& graph);

  // Also of an undefined operand.
  const std::string& operator[](NodeId id) const { return id < 0 ? undefined_[~id] : names_[id]; }

 private:
  std::vector<std::string> names_;
  std::vector<std::string> undefined_;
};

// The signature that a file states for a node, also for one whose `argument_types` is empty.
struct Signature {
  std::vector<Type> arguments;
  bool variadic = false;
  Type result;
};
Signature WrittenSignature(const Graph& graph, const Node& node);

}  // namespace moose
