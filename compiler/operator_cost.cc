#include "compiler/operator_cost.h"

#include "compiler/schedule.h"
#include "ir/shapes.h"

namespace moose {
namespace {

// Owns the operands, so that no member of the trio knows them.
constexpr RoleId kOutsider = 3;
// The first extent of the revealed result, by which the messages that reveal it are told apart.
constexpr int64_t kRepeats = 61;
constexpr Placement kTrio{Placement::Kind::kReplicated, {0, 1, 2}};

Type Logical(DType dtype) { return {Family::kLogical, dtype}; }

NodeId Add(Graph& graph, Node node) {
  node.attributes.resize(Definition(node.op).attributes.size());
  graph.nodes.push_back(std::move(node));
  return graph.size() - 1;
}

Attribute TypicalAttribute(const AttributeDef& attribute, const Type& fixed, DType ring) {
  if (attribute.presence == Presence::kExtension) return {};
  if (attribute.kind == AttributeKind::kString) return std::string();
  if (attribute.name == "axis") return 1;
  if (attribute.name == "upmost_index") return kCostedExtent;
  if (attribute.name == "scaling_base") return 2;
  return attribute.name == "bit_length" ? WordBits(ring) : fixed.fractional;
}

Type TypicalResult(const OpDef& def, const Type& operand, DType ring) {
  if (def.op == Op::kArgmax || def.op == Op::kArgsort) return Logical(DType::kUint64);
  if (def.op == Op::kRingFixedpointArgmax) return Logical(DType::kRing64);
  if (def.op == Op::kDecrypt) return {Family::kOpen, DType::kFixed128};
  Type result = operand;
  if (def.op == Op::kCast) result.fractional /= 2;
  if (def.op == Op::kCast || def.signature.back() == 'T') return result;
  return Logical(def.signature.back() == 'R' ? ring : DType::kBit);
}

// Ends with the operator.
Graph ProgramFor(const OpDef& def, const Type& fixed) {
  const DType ring = fixed.dtype == DType::kFixed64 ? DType::kRing64 : DType::kRing128;
  const bool on_bits = def.op == Op::kAnd || def.op == Op::kOr || def.op == Op::kXor;
  const Type main = def.on_shares.Has(fixed.dtype)        ? fixed
                    : def.on_shares.Has(ring) && !on_bits ? Logical(ring)
                                                          : Logical(DType::kBit);
  Graph graph{.roles = {"a", "b", "c", "outsider"}};
  Node node{.op = def.op, .placement = kTrio, .result = TypicalResult(def, main, ring)};
  for (int i = 0; i < (def.variadic() ? 2 : def.arity()); ++i) {
    Dims dims = {kCostedExtent, kCostedExtent};
    if (def.on_shares.Has(DType::kBitArray64) && main.dtype == DType::kBit) {
      dims.insert(dims.begin(), WordBits(ring));
    }
    if (def.op == Op::kDecrypt) dims = i == 0 ? Dims{128} : Dims{224, kCostedExtent, kCostedExtent};
    node.operands.push_back(Add(
        graph,
        {.op = Op::kInput,
         .placement = Placement::Host(kOutsider),
         .attributes = {fmt::to_string(i), dims},
         .result = def.letter(i) == 'T' || def.op == Op::kSortBy ? main : Logical(DType::kBit)}));
  }
  for (const AttributeDef& attribute : def.attributes) {
    node.attributes.push_back(TypicalAttribute(attribute, fixed, ring));
  }
  Add(graph, std::move(node));
  return graph;
}

// Every role gets the result, so that no party's part of it is pruned.
Schedule WithOutput(Graph graph) {
  const NodeId result = graph.size() - 1;
  for (RoleId role = 0; role <= kOutsider; ++role) {
    Add(graph, {.op = Op::kOutput,
                .placement = Placement::Host(role),
                .operands = {result},
                .attributes = {graph.roles[role]}});
  }
  StatusOr<Schedule> schedule = Compile(graph, {}, {Guard::kOff});
  MOOSE_CHECK(schedule.ok());
  return *std::move(schedule);
}

// A result that is repeated is masked first, as it would be for a product.
Schedule WithMaskedResult(Graph graph) {
  const NodeId result = graph.size() - 1;
  const Graph plain = WithOutput(graph).graph;
  Dims repeated = std::ranges::find(plain.nodes, Op::kOutput, &Node::op)->value.dims;
  repeated.insert(repeated.begin(), kRepeats);
  const NodeId shape =
      Add(graph, {.op = Op::kConstant, .attributes = {Literal{Tensor::OfShape(repeated)}}});
  Add(graph, {.op = Op::kBroadcast, .placement = kTrio, .operands = {shape, result}});
  return WithOutput(std::move(graph));
}

}  // namespace

std::optional<OperatorCost> CostOnShares(const OpDef& def, const Type& fixed) {
  const bool computes = def.family != OpFamily::kInputAndOutput &&
                        def.family != OpFamily::kMovement && def.family != OpFamily::kArrangement &&
                        def.family != OpFamily::kLoops;
  const bool depends_on_shapes = def.op == Op::kConv || def.op == Op::kForest ||
                                 def.op == Op::kGather || def.family == OpFamily::kTables ||
                                 def.signature[0] == 'S';
  if (!computes || depends_on_shapes || def.on_shares.empty()) return std::nullopt;

  const Schedule schedule = WithMaskedResult(ProgramFor(def, fixed));
  const Graph& graph = schedule.graph;
  OperatorCost cost;
  std::vector<int> rounds(graph.size(), -1);  // -1 for what does not depend on an operand.
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (graph[id].op == Op::kInput) rounds[id] = 0;
    for (const NodeId operand : graph[id].operands)
      rounds[id] = std::max(rounds[id], rounds[operand]);
    const NodeId send = schedule.sends[id];
    if (send < 0) continue;
    const Dims& dims = graph[graph[send].operands[0]].value.dims;
    if (!dims.empty() && dims[0] == kRepeats) continue;
    const bool within_trio = graph[send].host() != kOutsider && graph[id].host() != kOutsider;
    rounds[id] = rounds[send] + (within_trio && rounds[send] >= 0);
    cost.rounds = std::max(cost.rounds, rounds[id]);
    if (within_trio) cost.bytes += static_cast<double>(schedule.BytesOf(send));
  }
  cost.bytes /= kCostedExtent * kCostedExtent;
  return cost;
}

}  // namespace moose
