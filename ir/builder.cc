#include "ir/builder.h"

#include <absl/hash/hash.h>

#include "ir/footprint.h"
#include "ir/infer.h"

namespace moose {
namespace {

size_t HashOf(const Attribute& attribute) {
  if (const auto* number = std::get_if<int64_t>(&attribute)) return *number;
  if (const auto* dims = std::get_if<Dims>(&attribute)) return absl::Hash<Dims>()(*dims);
  if (const auto* literal = std::get_if<Literal>(&attribute)) {
    return absl::Hash<std::string_view>()(literal->value.AsString().substr(0, 256));
  }
  return 0;
}

bool AddsByXor(Wire x) {
  return DTypeSet{DType::kBit, DType::kPacked, DType::kPlanes}.Has(x.dtype());
}

// A Draw is never the same as another, and would only fill the table.
bool MayMerge(Op op) {
  return !IsRoot(op) && op != Op::kDraw && op != Op::kLoad && op != Op::kCarry;
}

}  // namespace

void Refuse(Status status) { throw Refusal{std::move(status)}; }

size_t Builder::SameOperation::operator()(NodeId id) const {
  const Node& node = (*graph)[id];
  size_t hash = static_cast<size_t>(node.op) << 16 | node.host();
  for (const NodeId operand : node.operands) hash = hash * 1000003 + operand;
  for (const Attribute& attribute : node.attributes) hash = hash * 1000003 + HashOf(attribute);
  return absl::Hash<size_t>()(hash);
}

bool Builder::SameOperation::operator()(NodeId a, NodeId b) const {
  const Node &x = (*graph)[a], &y = (*graph)[b];
  return x.op == y.op && x.host() == y.host() && x.operands == y.operands && x.value == y.value &&
         x.attributes == y.attributes && x.loop == y.loop;
}

Builder::Builder(std::vector<std::string> roles, int64_t first_stream)
    : graph_{.roles = std::move(roles)},
      emitted_(0, SameOperation{&graph_}, SameOperation{&graph_}),
      next_stream_(first_stream) {}

Wire Builder::Emit(Op op, RoleId host, std::span<const Wire> operands, Attributes attributes,
                   const TensorType& wanted) {
  if (graph_.size() >= kMaxNodes) {
    Refuse(InvalidArgument("the program lowers to more than {} host operations", kMaxNodes));
  }
  Node node{.op = op, .placement = Placement::Host(host), .attributes = std::move(attributes)};
  node.attributes.resize(Definition(op).attributes.size());
  node.origin = origin_;
  bool broadcast = false;
  for (const Wire& operand : operands) {
    MOOSE_CHECK(operand && operand.host() == host);
    node.operands.push_back(operand.id());
    broadcast |= IsElementwise(op) && operand.type().dims != operands[0].type().dims;
  }
  if (broadcast) {
    Dims dims;
    for (const Wire& operand : operands) dims = OrRefuse(BroadcastDims(dims, operand.dims()));
    for (size_t i = 0; i < operands.size(); ++i) {
      node.operands[i] = BroadcastTo(operands[i], dims).id();
    }
  }
  absl::InlinedVector<const TensorType*, 4> types;
  for (const NodeId operand : node.operands) types.push_back(&graph_[operand].value);
  node.value = OrRefuse(InferResult(node, types, wanted));
  node.result = Type::Host(node.value.dtype);
  node.loop = LoopOf(node);

  const NodeId id = graph_.size();
  graph_.nodes.push_back(std::move(node));
  if (MayMerge(op)) {
    const auto [earlier, is_new] = emitted_.insert(id);
    if (!is_new) {
      graph_.nodes.pop_back();
      return {this, *earlier, host};
    }
  }
  ChargeFor(graph_[id]);
  return {this, id, host};
}

// The loops that are open have rising numbers, and no wire of a closed one is in use.
LoopId Builder::LoopOf(const Node& node) const {
  if (node.op == Op::kDraw || node.op == Op::kLoop) return loop_;
  LoopId loop = kNoLoop;
  if (graph_.loops.empty()) return loop;
  for (const NodeId operand : node.operands) loop = std::max(loop, graph_[operand].loop);
  MOOSE_CHECK(graph_.IsWithin(loop_, loop));
  return node.op == Op::kFinal ? graph_.loops[loop].parent : loop;
}

void Builder::BeginLoop(int64_t count) {
  const int64_t most = kMaxRepetitions / graph_.Repetitions(loop_);
  if (count < 1 || count > most) {
    Refuse(InvalidArgument("the loop would run {} times, but must from 1 to {}", count, most));
  }
  graph_.loops.push_back({loop_, count, origin_});
  loop_ = static_cast<LoopId>(graph_.loops.size()) - 1;
}

Wire Builder::LoopIndex(RoleId host) {
  return Emit(Op::kLoop, host, {}, {graph_.loops[loop_].count});
}

Wire Builder::Carry(Wire first) {
  MOOSE_CHECK(first.loop() < loop_);
  return moose::Emit(Op::kCarry, {LoopIndex(first.host()), first});
}

Wire Builder::Next(Wire carry, Wire value) {
  return moose::Emit(Op::kFinal, {moose::Emit(Op::kNext, {carry, value}), carry});
}

Wire Builder::Constant(RoleId host, Tensor value) {
  return Emit(Op::kConstant, host, {}, {Literal{std::move(value)}});
}

Wire Builder::Scalar(RoleId host, DType dtype, uint128 value) {
  if (dtype == DType::kBit) value &= 1;
  const TensorType type{dtype, Dims()};
  const std::string_view low_bytes(reinterpret_cast<const char*>(&value), ElementSize(dtype));
  return Constant(host, Tensor::Of(type, low_bytes));
}

Wire Builder::Solid(Wire x, RoleId host, DType dtype, const Dims& dims) {
  return BroadcastTo(x ? x : Scalar(host, dtype, 0), dims);
}

std::array<Wire, 2> Builder::Draw(RoleId first, RoleId second, DType dtype, const Dims& dims,
                                  int width) {
  const int64_t stream = next_stream_++;
  const auto at = [&](RoleId host, RoleId with) {
    return Emit(Op::kDraw, host, {}, {graph_.roles[with], stream, dims, width}, {dtype});
  };
  const Wire wire = at(first, second);
  return {wire, first == second ? wire : at(second, first)};
}

Wire Emit(Op op, std::initializer_list<Wire> operands, Attributes attributes, DType result) {
  const Wire& first = *operands.begin();
  MOOSE_CHECK(first);
  return first.builder().Emit(op, first.host(), operands, std::move(attributes), {result});
}

Wire operator+(Wire x, Wire y) {
  return !x ? y : !y ? x : Emit(AddsByXor(x) ? Op::kXor : Op::kAdd, {x, y});
}

Wire operator-(Wire x, Wire y) {
  return !x ? -y : !y ? x : Emit(AddsByXor(x) ? Op::kXor : Op::kSub, {x, y});
}

Wire operator-(Wire x) { return !x || AddsByXor(x) ? x : Emit(Op::kNeg, {x}); }
Wire operator*(Wire x, Wire y) { return x && y ? Emit(Op::kMul, {x, y}) : Wire(); }
Wire operator^(Wire x, Wire y) { return !x ? y : !y ? x : Emit(Op::kXor, {x, y}); }

Wire operator+(Wire x, uint128 constant) {
  return constant == 0 ? x : x + x.builder().Scalar(x.host(), x.dtype(), constant);
}

Wire operator-(Wire x, uint128 constant) { return x + -constant; }

Wire operator*(Wire x, uint128 constant) {
  if (!x || constant == 0) return {};
  if (constant == 1 || constant == -uint128{1}) return constant == 1 ? x : -x;
  if (constant == 2) return x + x;
  return x * x.builder().Scalar(x.host(), x.dtype(), constant);
}

Wire operator<<(Wire x, int amount) {
  if (!x || amount == 0) return x;
  return amount < WordBits(x.dtype()) ? Emit(Op::kShl, {x}, {amount}) : Wire();
}

Wire operator>>(Wire x, int amount) {
  if (!x || amount == 0) return x;
  return amount < WordBits(x.dtype()) ? Emit(Op::kShr, {x}, {amount}) : Wire();
}

Wire Extract(Wire x, int first, int width, DType dtype) {
  if (!x) return x;
  if (dtype == DType::kUnknown) dtype = x.dtype();
  if (dtype == x.dtype() && first + width == WordBits(dtype)) return x >> first;
  return Emit(Op::kExtract, {x}, {first, width}, dtype);
}

Wire SignExtend(Wire x, int width) {
  const int spare = x ? WordBits(x.dtype()) - width : 0;
  return spare == 0 ? x : Emit(Op::kSar, {x << spare}, {spare});
}

Wire Cast(Wire x, DType dtype) {
  return !x || x.dtype() == dtype ? x : Emit(Op::kCast, {x}, {}, dtype);
}

Wire View(Wire x, const Layout& layout) {
  if (!x || (layout.dims == x.dims() && layout.IsContiguous())) return x;
  return Emit(Op::kView, {x}, {layout.dims, layout.strides, layout.offset});
}

Wire BroadcastTo(Wire x, const Dims& dims) {
  return !x || x.dims() == dims ? x : View(x, OrRefuse(Layout::Broadcast(x.dims(), dims)));
}

Wire Dot(Wire x, Wire y) { return x && y ? Emit(Op::kDot, {x, y}) : Wire(); }

Wire Iota(Builder& builder, RoleId host, const Dims& dims, int64_t start) {
  const Wire shape = builder.Constant(host, Tensor::OfShape(dims));
  return builder.Emit(Op::kIota, host, {{shape}}, {start}, {DType::kRing64, dims});
}

}  // namespace moose
