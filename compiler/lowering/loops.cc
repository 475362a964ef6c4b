// The Lowerer's part for loops. A body is lowered once, whatever its count.
#include "compiler/lowering/lowerer.h"
#include "protocols/carried.h"

namespace moose {
namespace {

int64_t TripCount(const Node& loop, const std::vector<Dims>& shapes) {
  if (loop.op == Op::kLoop) return loop.Int("count");
  const int64_t size = loop.Int("size");
  for (const Dims& shape : shapes) {
    if (shape.empty() || size < 1) {
      Refuse(InvalidArgument("cannot take batches of {} from shape {}", size, ToString(shape)));
    }
    if (shape[0] != shapes[0][0]) {
      Refuse(InvalidArgument("the arrays have {} and {} rows, but batches need equally many",
                             shapes[0][0], shape[0]));
    }
  }
  return shapes[0][0] == 0 ? 0 : (shapes[0][0] - 1) / size + 1;
}

void CheckKeepsPrecision(DType ring, int fractional, DType next_ring, int next_fractional) {
  if (ring == next_ring && fractional == next_fractional) return;
  Refuse(InvalidArgument("a carried value must keep its precision: Cast it back"));
}

}  // namespace

bool Lowerer::LowerLoopOperator(NodeId id) {
  const Node& node = source_[id];
  switch (node.op) {
    case Op::kLoop:
    case Op::kLoopOver: BeginLoop(id); return true;
    case Op::kCarry: return finals_.contains(id);  // Without a Next, it only moves its operand.
    case Op::kNext: finals_[node.operands[0]] = Next(node); [[fallthrough]];
    case Op::kRepeat:
      values_[id] = {DType::kUnit, {Clear::Plain(builder_.Constant(node.host(), Tensor()))}};
      return true;
    case Op::kFinal: values_[id] = finals_.at(node.operands[1]); return true;
    default: return false;
  }
}

Lowerer::Value Lowerer::ReadyToCarry(const Node& carry, NodeId id) {
  Value ready{values_[id].dtype};
  if (carry.placement.kind == Placement::Kind::kAdditive || !kNumbers.Has(ready.dtype)) {
    Refuse(
        InvalidArgument("a loop carries numbers on a host, a mirrored or a replicated placement"));
  }
  if (values_[id].is_secret()) {  // No Mux can drop these any more.
    for (const Fault& fault : std::exchange(values_[id].faults, {})) {
      values_[id].sharings[0].guard->Enforce(fault);
    }
  }
  if (!carry.placement.is_secret()) {
    for (const RoleId host : carry.placement.members()) {
      Clear& x = ready.copies.emplace_back(AtHost(id, host));
      if (!x.is_fixed()) continue;
      const int bits = CarriedBits(WordBits(x.wire.dtype()));
      x = LimitedToBits(x, bits);
      x.bound = Bound::OfSignedBits(bits);
    }
    return ready;
  }
  Parties& parties = PartiesOf(carry.placement);
  ready.sharings = {moose::ReadyToCarry(OnShares(id, parties))};
  for (const Fault& fault : parties.guard.End()) parties.guard.Enforce(fault);
  return ready;
}

void Lowerer::BeginLoop(NodeId id) {
  const Node& loop = source_[id];
  // Each trio's guard goes through the loop, so all must be there before it.
  std::vector<NodeId> carries;
  for (NodeId next = id; next < source_.size() && source_.IsWithin(source_[next].loop, loop.loop);
       ++next) {
    const Node& node = source_[next];
    if (node.placement.kind == Placement::Kind::kReplicated && !node.is_public()) {
      PartiesOf(node.placement);
    }
    if (node.op == Op::kNext && node.loop == loop.loop) carries.push_back(node.operands[0]);
  }
  for (const NodeId carry : carries) {
    builder_.set_origin(carry);
    values_[carry] = ReadyToCarry(source_[carry], source_[carry].operands[1]);
  }

  builder_.set_origin(id);
  for (Parties& parties : parties_) parties.guard.BeforeLoop();
  std::vector<Dims> shapes;
  for (const NodeId shape : loop.operands) shapes.push_back(ShapeValue(values_[shape].copies[0]));
  builder_.BeginLoop(TripCount(loop, shapes));
  open_loops_.push_back(id);
  for (Parties& parties : parties_) parties.guard.BeginLoop();
  values_[id].dtype = DType::kUint64;
  for (RoleId role = 0; role < source_.roles.size(); ++role) {
    values_[id].copies.push_back(Clear::Plain(builder_.LoopIndex(role)));
  }
  for (const NodeId carry : carries) {
    builder_.set_origin(carry);
    for (Clear& x : values_[carry].copies) x.wire = builder_.Carry(x.wire);
    for (Number& x : values_[carry].sharings) x = Carry(x);
    finals_[carry];
  }
}

Lowerer::Value Lowerer::Next(const Node& next) {
  const Value& carry = values_[next.operands[0]];
  Value last = ReadyToCarry(next, next.operands[1]);
  for (size_t i = 0; i < last.copies.size(); ++i) {
    const Clear& first = carry.copies[i];
    Clear& x = last.copies[i];
    CheckKeepsPrecision(first.wire.dtype(), first.precision.fractional, x.wire.dtype(),
                        x.precision.fractional);
    x = {builder_.Next(first.wire, x.wire), first.dtype, first.precision, first.bound};
  }
  for (Number& x : last.sharings) {
    const Number& first = carry.sharings[0];
    CheckKeepsPrecision(first.ring(), first.fractional(), x.ring(), x.fractional());
    x = moose::Next(first, x);
  }
  return last;
}

void Lowerer::EndLoopsBefore(NodeId id) {
  while (!open_loops_.empty() &&
         !source_.IsWithin(source_[id].loop, source_[open_loops_.back()].loop)) {
    builder_.set_origin(open_loops_.back());
    for (Parties& parties : parties_) parties.guard.EndLoop();
    // What the body revealed or moved of a value from outside is gone with it.
    const LoopId ended = builder_.loop();
    for (NodeId inner = open_loops_.back(); inner < id; ++inner) {
      for (const NodeId operand : source_[inner].operands) {
        Value& value = values_[operand];
        std::erase_if(value.revealed, [&](const Clear& x) { return x.wire.loop() >= ended; });
        if (operand > open_loops_.back()) continue;
        std::erase_if(value.sharings, [&](const Number& x) { return x.shares.loop() >= ended; });
      }
    }
    builder_.EndLoop();
    open_loops_.pop_back();
  }
}

}  // namespace moose
