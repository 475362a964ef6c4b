#include "compiler/clear_twins.h"

#include <algorithm>

#include "compiler/edges.h"
#include "compiler/lowering.h"
#include "compiler/lowering/lowerer.h"
#include "ir/tensor_maps.h"

namespace moose {
namespace {

constexpr Type kReal{Family::kLogical, DType::kFloat64};
constexpr Type kBool{Family::kLogical, DType::kBit};

Type OnHost(Type type) {
  if (type.family != Family::kOpen && type.family != Family::kLogical) type.family = Family::kHost;
  return type;
}

Node As(Node node, Op op, Attributes attributes = {}) {
  node.op = op;
  node.attributes = std::move(attributes);
  node.attributes.resize(Definition(op).attributes.size());
  return node;
}

class Rewriter {
 public:
  explicit Rewriter(const Graph& source)
      : source_(source), sends_(FindSends(source)), conditional_(FindConditional(source)) {
    twins_.graph = {.file = source.file, .roles = {"clear"}};
  }

  void Rewrite(NodeId id) {
    Node node = source_[id];
    if (node.op == Op::kReceive) node.operands = source_[sends_[id]].operands;
    if (IsLoop(node.op)) indices_[node.loop] = id;
    if (node.op == Op::kSend || node.op == Op::kSave || node.op == Op::kLoad) node.operands.clear();
    const auto operands = node.operands;
    for (NodeId& operand : node.operands) operand = values_[operand].id;
    node = InClear(std::move(node), conditional_[id]);

    Value& value = values_.emplace_back(Value{.id = Add(node)});
    if (kFixed.Has(node.result.dtype) && node.op != Op::kArgmax) {
      value.precision = PrecisionOfResult(source_[id], operands);
    }
    value.exact = Twin(node, operands, value);
    if (node.op == Op::kRepeat) return EndLoop(id, operands);
    if (!kNumbers.Has(node.result.dtype)) return;
    const Seen seen = {AsReal(node, value.id), AsReal(node, value.exact), id};
    if (node.loop == kNoLoop) return Observe(seen);
    seen_[node.loop].push_back(seen);
  }

  ClearTwins Finish() && { return std::move(twins_); }

 private:
  struct Value {
    NodeId id, exact = -1;
    std::optional<Precision> precision;  // As when it was encoded, though a product may double it.
  };

  // An operation's results and its twin's in Float64, or numbers as large and as far apart.
  struct Seen {
    NodeId values, exact;
    NodeId operation;
  };

  NodeId Add(Node node) {
    twins_.graph.nodes.push_back(std::move(node));
    return twins_.graph.size() - 1;
  }

  // An operation that errors are to blame on `beside`.
  NodeId Add(const Node& beside, Op op, std::initializer_list<NodeId> operands, Type result,
             Attributes attributes = {}) {
    Node node = As({.operands = operands, .result = result}, op, std::move(attributes));
    node.line = beside.line;
    node.column = beside.column;
    return Add(std::move(node));
  }

  // Adds up the three parts of an Input or Load of shares.
  Node Recombined(const Node& input, Node node) {
    const bool is_load = input.op == Op::kLoad;
    const Type word = Type::Host(is_load ? StoredType::Of(input).ring() : FedDType(input));
    const auto& roles = input.placement.roles;
    NodeId sum = -1;
    for (int i = 0; i < 3; ++i) {
      const RoleId holder = roles[i], other = roles[(i + 1) % 3];
      NodeId part =
          Add(node, Op::kInput, {}, word,
              {is_load ? PartsKey(input, holder) : ShareArgument(source_, input, holder, other)});
      if (is_load) {
        const int64_t position = OtherMembers(input.placement, holder)[1] == other;
        part = Add(node, Op::kIndexAxis, {part}, word, {0, position});
      }
      sum = i == 0 ? part : Add(node, Op::kAdd, {sum, part}, word);
    }
    const DType dtype = input.result.dtype;
    if (kFixed.Has(dtype)) {
      const Precision precision = SharedInputPrecision(input.result);
      sum = Add(node, Op::kAsFixed, {sum},
                Type::Host(word.dtype == DType::kRing64 ? DType::kFixed64 : DType::kFixed128),
                {precision.fractional});
    }
    node.operands = {sum};
    return As(std::move(node), Op::kCast);
  }

  Node InClear(Node node, bool conditional) {
    const Node written = node;
    node.placement = Placement::Host(0);
    node.argument_types.clear();
    node.variadic = false;
    node.result = OnHost(node.result);
    // A Mux may yet drop these faults. Where it does not, the twin shows undefined elements.
    const auto& attributes = Definition(node.op).attributes;
    if (conditional && !attributes.empty() && attributes.back().name == "saturate") {
      node.attributes.back() = int64_t{1};
    }
    switch (node.op) {
      case Op::kInput: return written.placement.is_secret() ? Recombined(written, node) : node;
      case Op::kLoad:
        if (written.placement.is_secret()) return Recombined(written, node);
        return As(node, Op::kInput, {ShapeKey(node), node.attributes[0]});
      case Op::kSave:
      case Op::kSend: return As(node, Op::kConstant, {Literal{}});
      case Op::kOutput:
      case Op::kReceive:
      case Op::kShare:
      case Op::kReveal:
      case Op::kMirror:
      case Op::kDemirror:
      case Op::kRepToAdt:
      case Op::kShuffle:  // Twins must stay in one order, and free of noise, to be compared.
      case Op::kAddNoise:
      case Op::kAdtToRep: return As(node, Op::kIdentity);
      case Op::kDraw: Refuse(InvalidArgument("the program is compiled; rehearse its source"));
      default: return node;
    }
  }

  Precision PrecisionOfResult(const Node& node, std::span<const NodeId> operands) const {
    if (node.op == Op::kFixedpointEncode) return EncodedPrecision(node);
    if ((node.op == Op::kInput || node.op == Op::kLoad) && node.placement.is_secret()) {
      return SharedInputPrecision(node.result);
    }
    if (node.op == Op::kDecrypt) return kDecryptedPrecision;
    std::optional<Precision> inherited;
    for (const NodeId operand : operands) {
      const std::optional<Precision>& other = values_[operand].precision;
      if (other) inherited = other->Covering(inherited.value_or(*other));
    }
    const std::optional<Precision> declared = PrecisionOf(node.result);
    if (declared && (node.op == Op::kCast || !inherited)) return *declared;
    return inherited.value_or(Precision{});
  }

  // The same operation on the operands' twins. Where there is no such thing, as for Decrypt, the
  // twin starts from the fixed-point result.
  NodeId Twin(const Node& node, std::span<const NodeId> operands, const Value& value) {
    Node twin = node;
    twin.name += " in Float64";
    if (kFixed.Has(twin.result.dtype)) twin.result = kReal;
    if (node.op == Op::kRepeat) return value.id;
    bool on_fixed = false;
    // Select keeps its mask, so that the two results have one shape.
    for (size_t i = node.op == Op::kSelect ? 1 : 0; i < operands.size(); ++i) {
      twin.operands[i] = values_[operands[i]].exact;
      on_fixed |= values_[operands[i]].precision.has_value();
    }
    if (node.op == Op::kFixedpointEncode || node.op == Op::kFixedpointDecode ||
        (node.op == Op::kTruncPr && on_fixed)) {
      return Add(As(twin, Op::kCast));
    }
    // A carried value may come to differ, whatever it starts as.
    const bool differs =
        twin.operands != node.operands || twin.result != node.result || node.op == Op::kCarry;
    const bool encodes =
        node.op != Op::kConstant && node.op != Op::kDecrypt && node.op != Op::kAsFixed;
    const bool exists = !on_fixed || Definition(node.op).on_host.Has(DType::kFloat64);
    if (differs && encodes && exists) return Add(twin);
    return value.precision ? Add(node, Op::kCast, {value.id}, kReal) : value.id;
  }

  NodeId AsReal(const Node& beside, NodeId id) {
    if (twins_.graph[id].result == kReal) return id;
    return kRings.Has(twins_.graph[id].result.dtype)
               ? Add(beside, Op::kRingFixedpointDecode, {id}, kReal, {2, 0})
               : Add(beside, Op::kCast, {id}, kReal);
  }

  // A loop has no Outputs, so it carries the largest magnitude and error of each operation in it.
  void EndLoop(NodeId id, std::span<const NodeId> nexts) {
    const Node& repeat = source_[id];
    const LoopId loop = source_[nexts[0]].loop;
    const auto real = [&](Op op, std::initializer_list<NodeId> operands,
                          Attributes attributes = {}) {
      return Add(repeat, op, operands, kReal, std::move(attributes));
    };
    const auto also_repeat = [&](NodeId next) {
      twins_.graph.nodes[values_[id].id].operands.push_back(next);
    };
    const NodeId zero =
        real(Op::kConstant, {}, {Literal{Tensor::Of({DType::kFloat64, {1}}, std::array{0.0})}});
    const auto largest = [&](NodeId x, NodeId exact) {
      const NodeId is_defined =
          Add(repeat, Op::kEqual, {real(Op::kSub, {exact, exact}), zero}, kBool);
      const NodeId sizes =
          real(Op::kRegroup, {real(Op::kMux, {is_defined, real(Op::kAbs, {x}), zero})}, {Dims{-1}});
      const NodeId carry = real(Op::kCarry, {values_[indices_.at(loop)].id, zero});
      const NodeId most = real(Op::kMax, {real(Op::kConcat, {carry, sizes}, {0})}, {0});
      also_repeat(
          Add(repeat, Op::kNext, {carry, real(Op::kAdd, {most, zero})}, Type::Host(DType::kUnit)));
      return real(Op::kFinal, {values_[id].id, carry});
    };
    for (const NodeId next : nexts) {
      if (values_[next].exact != values_[next].id) also_repeat(values_[next].exact);
    }
    for (const Seen& seen : std::exchange(seen_[loop], {})) {
      const NodeId size = largest(seen.values, seen.exact);
      const NodeId error = largest(real(Op::kSub, {seen.values, seen.exact}), seen.exact);
      const Seen summary = {size, seen.exact == seen.values ? size : real(Op::kSub, {size, error}),
                            seen.operation};
      repeat.loop == kNoLoop ? Observe(summary) : seen_[repeat.loop].push_back(summary);
    }
  }

  void Observe(const Seen& seen) {
    const Node& node = source_[seen.operation];
    const Value& value = values_[seen.operation];
    const auto output = [&](NodeId id) {
      std::string tag = fmt::to_string(twins_.graph.size());
      Add(node, Op::kOutput, {id}, kReal, {tag});
      return tag;
    };
    Probe& probe = twins_.probes[seen.operation] = {output(seen.values)};
    probe.exact_tag = value.exact == value.id ? probe.tag : output(seen.exact);
    if (!value.precision) return;
    const DType ring = WorkingRing(node.result.dtype, *value.precision);
    const int f = value.precision->fractional;
    probe.integral_bits = value.precision->Range(ring) - 1 - f;
    if (node.op == Op::kMul || IsBilinear(node.op)) {  // What a careful run always accepts.
      probe.integral_bits = std::min(*probe.integral_bits, WordBits(ring) - 5 - 2 * f);
    }
  }

  const Graph& source_;
  const std::vector<NodeId> sends_;
  const std::vector<bool> conditional_;
  std::vector<Value> values_;
  std::map<LoopId, NodeId> indices_;
  std::map<LoopId, std::vector<Seen>> seen_;
  ClearTwins twins_;
};

}  // namespace

StatusOr<ClearTwins> MakeClearTwins(const Graph& source, NodeId count) {
  Rewriter rewriter(source);
  for (NodeId id = 0; id < count; ++id) {
    RETURN_IF_ERROR(Catching(source, id, [&] { rewriter.Rewrite(id); }));
  }
  return std::move(rewriter).Finish();
}

}  // namespace moose
