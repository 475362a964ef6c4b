#pragma once

#include <optional>
#include <string>

#include "compiler/options.h"
#include "ir/graph.h"

namespace moose {

// The tag of the Output that holds the number of positions a Select keeps.
inline constexpr std::string_view kCountTag = "count";

struct Lowered {
  Graph graph;  // Host operations in dependency order; unpruned, and without Send and Receive.

  // Set if lowering stopped at a Select whose count `shapes` lacks. The graph then has no result
  // but that count, and is the start of the graph for the same shapes with the count added.
  std::optional<NodeId> select;
};

// `source` is typed, ordered and well-formed. `dealer` is a position in each trio's placement.
StatusOr<Lowered> Lower(const Graph& source, const Shapes& shapes, const CompileOptions& options,
                        int dealer = 2);

// The keys in Shapes under which a worker announces a Load's shape, and how many bits of a
// Select's mask are 1.
inline std::string ShapeKey(const Node& load) { return "@" + load.name; }
inline std::string CountKey(const Node& mask) { return "@count of " + mask.name; }

// The key under which the parties announce the signed bits of a Load on shares.
inline std::string BoundKey(const Node& load) { return "@bits of " + load.name; }

// What a Save on shares records of its value, and a Load must declare.
struct StoredType {
  static StoredType Of(const Node& load);
  // To and from the attribute `stored_as`, which has the signed bits after these.
  static StoredType Of(const Dims& stored_as);
  Dims WithBits(int signed_bits) const;

  DType ring() const;  // In which the parts are held.
  Type type() const { return {Family::kLogical, dtype, Family::kOpen, integral, fractional}; }

  DType dtype;
  int16_t integral = 0, fractional = 0;
};

// With whom a member has its first stored part in common, and its second.
std::array<RoleId, 2> OtherMembers(const Placement& trio, RoleId member);

// The dtype of the Tensor that an Input or Load of this type is given: Float64 for fixed point.
DType FedDType(const Node& node);

// The six arguments of an Input on a replicated placement are named after their holder and part.
std::string ShareArgument(const Graph& graph, const Node& input, RoleId holder, RoleId other);

}  // namespace moose
