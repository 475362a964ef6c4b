// A computation: operations that name their operands by position.
#pragma once

#include <absl/container/inlined_vector.h>

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ir/attribute.h"
#include "ir/op.h"
#include "ir/tensor.h"
#include "ir/type.h"

namespace moose {

using NodeId = int32_t;  // A position in Graph::nodes. ~id is one in Graph::undefined.
using RoleId = int16_t;  // A position in Graph::roles.

using LoopId = int32_t;  // A position in Graph::loops.

inline constexpr int kMaxRoles = 256;
inline constexpr LoopId kNoLoop = -1;

struct Placement {
  enum class Kind : uint8_t { kHost, kReplicated, kAdditive, kMirrored };

  Kind kind = Kind::kHost;
  std::array<RoleId, 3> roles{};  // Those past members() are 0.

  static Placement Host(RoleId role) { return {Kind::kHost, {role}}; }
  std::span<const RoleId> members() const {
    return std::span(roles).first(kind == Kind::kHost ? 1 : kind == Kind::kAdditive ? 2 : 3);
  }
  bool is_host() const { return kind == Kind::kHost; }
  bool is_secret() const { return kind == Kind::kReplicated || kind == Kind::kAdditive; }
  bool operator==(const Placement&) const = default;
};

struct Node {
  Op op = Op::kIdentity;
  Placement placement;
  absl::InlinedVector<NodeId, 4> operands;
  Attributes attributes;  // One for each of Definition(op).attributes.

  // The signature as written. `variadic` is the form `[T] -> U`, with one argument type. Passes
  // leave `argument_types` empty in the nodes they make, which stands for the producers' results.
  std::vector<Type> argument_types;
  bool variadic = false;
  Type result;

  // Empty in nodes that passes make; the printer then picks an unused `op_N`.
  std::string name;
  int32_t line = 0;  // From 1; 0 if the node did not come from text.
  int32_t column = 0;

  // Set by lowering: the value's full type, and the source operation that gave rise to the node.
  TensorType value;
  NodeId origin = -1;

  LoopId loop = kNoLoop;  // The innermost that it runs in. Set by FindLoops and by lowering.

  RoleId host() const { return placement.roles[0]; }
  bool is_public() const { return IsPublic(op) || result.dtype == DType::kShape; }
  // Lowering leaves no Repeat, so there a Next counts by itself.
  bool is_root() const { return IsRoot(op) || (op == Op::kNext && origin >= 0); }

  template <typename T>
  const T& Get(std::string_view attribute) const {
    return std::get<T>(Find(attribute));
  }
  // Null if the attribute is absent.
  template <typename T>
  const T* GetIf(std::string_view attribute) const {
    return std::get_if<T>(&Find(attribute));
  }
  int64_t Int(std::string_view attribute) const { return Get<int64_t>(attribute); }
  // False also if the attribute is absent, or not one of the operator's.
  bool Flag(std::string_view attribute) const;

 private:
  const Attribute& Find(std::string_view attribute) const;
};

struct Loop {
  LoopId parent = kNoLoop;
  // Set by lowering.
  int64_t count = 0;
  NodeId origin = -1;
};

struct Graph {
  std::string file;  // For error messages.
  std::vector<Node> nodes;
  std::vector<std::string> roles;
  // Operands that a fragment uses but does not define.
  std::vector<std::string> undefined;
  std::vector<Loop> loops;

  NodeId size() const { return static_cast<NodeId>(nodes.size()); }
  const Node& operator[](NodeId id) const { return nodes[id]; }

  // Adds the role if it is new. Refuses more than kMaxRoles.
  StatusOr<RoleId> AddRole(std::string_view name);
  // -1 if there is none.
  RoleId FindRole(std::string_view name) const;

  // Whether `inner` is that loop or lies within it. Everything lies within kNoLoop.
  bool IsWithin(LoopId inner, LoopId loop) const;
  // How often a node of that loop runs, in a lowered graph.
  int64_t Repetitions(LoopId loop) const;

  std::string ToString(const Placement& placement) const;  // "@Host(alice)"

  // "model.moose:14:1: scores = Dot(x, w) @Replicated(alice, bob, carole)", to put before an error.
  std::string Describe(NodeId id) const;
};

}  // namespace moose
