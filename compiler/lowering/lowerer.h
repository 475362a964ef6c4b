#pragma once

#include <list>
#include <optional>
#include <vector>

#include "compiler/lowering/rows.h"
#include "compiler/lowering/values.h"
#include "compiler/options.h"
#include "protocols/guard.h"

namespace moose {

// The operations whose result reaches a branch of a Mux through elementwise operations.
std::vector<bool> FindConditional(const Graph& source);

// Turns a Refusal into an error that names the operation.
Status Catching(const Graph& source, NodeId id, absl::FunctionRef<void()> lower);

// Lowers a source graph one operation at a time, and moves values to where they are used.
// Throws Refusal.
class Lowerer {
 public:
  Lowerer(const Graph& source, const Shapes& shapes, const CompileOptions& options, int dealer = 2);

  // Whether the shapes are enough for this operation, given its operands.
  bool KnowsShapeOf(NodeId id) const;

  void Lower(NodeId id);

  // Outputs the number of positions that a Select keeps.
  void OutputCount(NodeId select);

  // The lowered node of an operation on a host.
  NodeId LoweredNode(NodeId id) const { return values_[id].copies[0].wire.id(); }

  Graph Finish() &&;

 private:
  struct Parties {
    Parties(Builder& builder, std::array<RoleId, 3> roles, const CompileOptions& options);
    Trio trio;
    OverflowGuard guard;
    Orderings orderings;
  };

  // A source value. It is revealed to a host, or shared with a trio, only once.
  struct Value {
    DType dtype = DType::kUnknown;
    absl::InlinedVector<Clear, 1> copies;  // One on a host and more if mirrored; none if secret.
    std::vector<Number> sharings;          // If it is secret, the first is where it was computed.
    std::vector<Clear> revealed;
    std::vector<Fault> faults;  // Those that a Mux may yet drop.

    bool is_secret() const { return copies.empty(); }
  };

  const Dims* FindShape(const Node& node, const std::string& argument) const;
  const Dims& ShapeOfFed(const Node& node, const std::string& argument) const;
  Clear Fed(const Node& node, RoleId host, const std::string& argument, std::span<const Wire> keys);
  int64_t SelectCount(const Node& node) const;

  Parties& PartiesOf(const Placement& placement);
  Parties* PartiesFor(const Node& node);
  Clear AtHost(NodeId id, RoleId host);
  Number OnShares(NodeId id, Parties& parties);
  Number ShareClear(const Value& value, Parties& parties);
  Wire Release(Value& value);

  void CheckOperands(const Node& node) const;
  Value LowerInClear(const Node& node, std::span<const RoleId> hosts);
  Value LowerSecretInput(const Node& node, Parties& parties);
  Value LowerSecret(NodeId id, Parties& parties);
  std::vector<Fault> InheritFaults(const Node& node, const std::vector<Number>& operands);

  // In loops.cc.
  bool LowerLoopOperator(NodeId id);
  void BeginLoop(NodeId id);
  void EndLoopsBefore(NodeId id);
  Value ReadyToCarry(const Node& carry, NodeId id);
  Value Next(const Node& next);

  // In state.cc.
  Value LoadShares(const Node& node, Parties& parties);
  Value SaveShares(const Node& node, Parties& parties);

  const Graph& source_;
  const Shapes& shapes_;
  CompileOptions options_;
  int dealer_;
  Builder builder_;
  ConstantFolder constants_;
  std::vector<NodeId> sends_;
  std::vector<bool> conditional_, used_;
  std::vector<Value> values_;
  std::list<Parties> parties_;
  std::vector<NodeId> open_loops_;             // Their Loop operations, outermost first.
  absl::flat_hash_map<NodeId, Value> finals_;  // By Carry that has a Next.
};

}  // namespace moose
