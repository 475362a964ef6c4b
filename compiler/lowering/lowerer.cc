#include "compiler/lowering/lowerer.h"

#include <algorithm>

#include "compiler/edges.h"
#include "compiler/lowering.h"
#include "compiler/lowering/loop_slices.h"
#include "ir/infer.h"
#include "protocols/order.h"
#include "protocols/sharing.h"

namespace moose {
namespace {

// Faults beyond this many count wherever they occur, so that their number stays bounded.
constexpr size_t kMostConditionalFaults = 256;

// Our own draws must not share a stream with those of an already lowered program.
int64_t FirstFreeStream(const Graph& source) {
  int64_t first = 0;
  for (const Node& node : source.nodes) {
    if (node.op != Op::kDraw) continue;
    first = std::max(first, std::min(node.Int("stream"), int64_t{1} << 62) + 1);
  }
  return first;
}

bool PassesFaultsOn(const Node& node) {
  return node.placement.is_secret() &&
         (IsElementwise(node.op) || node.op == Op::kIdentity || node.op == Op::kAddN);
}

// False for an operation that is there only for its shape, as the loss is in a gradient.
std::vector<bool> FindUsed(const Graph& source) {
  std::vector<bool> used(source.size(), true), has_user(source.size());
  for (NodeId id = source.size() - 1; id >= 0; --id) {
    const Node& node = source[id];
    // What leaves the trio or goes round a loop is checked, whatever becomes of it.
    const bool needs_values =
        node.op != Op::kShape &&
        (used[id] || !node.placement.is_secret() ||
         Definition(node.op).family == OpFamily::kLoops || node.op == Op::kSave);
    for (const NodeId operand : node.operands) {
      used[operand] = needs_values || (has_user[operand] && used[operand]);
      has_user[operand] = true;
    }
  }
  return used;
}

bool NeedsOneHost(Op op) {
  using enum Op;
  constexpr Op kOps[] = {kInput,   kLoad,      kOutput, kSave, kSend,
                         kReceive, kPrfKeyGen, kSample, kDraw, kShuffle};
  return std::ranges::count(kOps, op) > 0;
}

}  // namespace

std::vector<bool> FindConditional(const Graph& source) {
  std::vector<bool> conditional(source.size());
  for (NodeId id = source.size() - 1; id >= 0; --id) {
    const Node& node = source[id];
    if (!PassesFaultsOn(node)) {
      conditional[id] = false;
      continue;
    }
    for (size_t i = 0; i < node.operands.size(); ++i) {
      if (conditional[id] || (node.op == Op::kMux && i > 0)) conditional[node.operands[i]] = true;
    }
  }
  return conditional;
}

Lowerer::Parties::Parties(Builder& builder, std::array<RoleId, 3> roles,
                          const CompileOptions& options)
    : trio(builder, {roles[0], roles[1]}, roles[2], options.links), guard(trio, options.guard) {}

Lowerer::Lowerer(const Graph& source, const Shapes& shapes, const CompileOptions& options,
                 int dealer)
    : source_(source),
      shapes_(shapes),
      options_(options),
      dealer_(dealer),
      builder_(source.roles, FirstFreeStream(source)),
      constants_(builder_.graph()),
      sends_(FindSends(source)),
      conditional_(FindConditional(source)),
      used_(FindUsed(source)),
      values_(source.size()) {}

const Dims* Lowerer::FindShape(const Node& node, const std::string& argument) const {
  const bool is_input = node.op == Op::kInput;
  for (const std::string& key :
       {is_input ? argument : ShapeKey(node), is_input ? argument : node.name}) {
    if (const auto found = shapes_.find(key); found != shapes_.end()) return &found->second;
  }
  return node.GetIf<Dims>("shape");
}

// Selects by one mask keep equally many, so one announcement serves them all. -1 if unknown.
int64_t Lowerer::SelectCount(const Node& node) const {
  if (const int64_t* stated = node.GetIf<int64_t>("count")) return *stated;
  const Node& mask = source_[node.operands[0]];
  for (const std::string& key : {CountKey(mask), node.name}) {
    const auto found = shapes_.find(key);
    if (found != shapes_.end()) return ElementCount(found->second);
  }
  return -1;
}

bool Lowerer::KnowsShapeOf(NodeId id) const {
  const Node& node = source_[id];
  if (node.op == Op::kSelect) return SelectCount(node) >= 0;
  if (node.op == Op::kLoad) return FindShape(node, "") != nullptr;
  if (node.op != Op::kInput) return true;
  const auto& roles = node.placement.roles;
  return FindShape(node, node.placement.is_secret()
                             ? ShareArgument(source_, node, roles[0], roles[1])
                             : node.Get<std::string>("arg_name"));
}

const Dims& Lowerer::ShapeOfFed(const Node& node, const std::string& argument) const {
  const Dims* dims = FindShape(node, argument);
  if (dims == nullptr) {
    Refuse(InvalidArgument("its shape is not known: give --shape {}=ROWSxCOLUMNS",
                           node.op == Op::kInput ? argument : node.name));
  }
  if (const Dims* stated = node.GetIf<Dims>("shape"); stated && *stated != *dims) {
    Refuse(InvalidArgument("the program was compiled for shape {}, but the value has shape {}",
                           ToString(*stated), ToString(*dims)));
  }
  return *dims;
}

Clear Lowerer::Fed(const Node& node, RoleId host, const std::string& argument,
                   std::span<const Wire> keys) {
  const Dims& dims = ShapeOfFed(node, argument);
  const DType dtype = FedDType(node);
  if (dtype == DType::kShape) return Clear::Plain(builder_.Constant(host, Tensor::OfShape(dims)));
  if (dtype == DType::kUnknown) Refuse(InvalidArgument("the result must state its dtype"));

  const Attributes attributes =
      node.op == Op::kInput ? Attributes{argument, dims} : Attributes{dims};
  const Wire wire = builder_.Emit(node.op, host, keys, attributes, {dtype, dims});
  if (node.op == Op::kLoad) builder_.graph().nodes[wire.id()].name = node.name;
  if (!kFixed.Has(node.result.dtype) || node.placement.is_secret()) return Clear::Plain(wire);
  const std::optional<Precision> precision = PrecisionOf(node.result);
  if (!precision) Refuse(InvalidArgument("the result must state its precision, or be a float"));
  return Encode(wire, node.result.dtype, *precision);
}

// Placements with the same three members are one trio, so a value moves between them for free.
Lowerer::Parties& Lowerer::PartiesOf(const Placement& placement) {
  for (Parties& parties : parties_) {
    const auto is_member = [&](RoleId role) { return parties.trio.Has(role); };
    if (std::ranges::all_of(placement.roles, is_member)) return parties;
  }
  std::array<RoleId, 3> roles = placement.roles;
  std::swap(roles[dealer_], roles[2]);
  return parties_.emplace_back(builder_, roles, options_);
}

// An additive placement computes within the trio that its operand is shared in. Null if none is.
Lowerer::Parties* Lowerer::PartiesFor(const Node& node) {
  if (node.placement.kind == Placement::Kind::kReplicated) return &PartiesOf(node.placement);
  for (const NodeId operand : node.operands) {
    for (Parties& parties : parties_) {
      const Value& value = values_[operand];
      if (value.is_secret() && value.sharings[0].guard == &parties.guard) return &parties;
    }
  }
  // Without a trio the first member computes alone, so it must know every operand already.
  const auto is_there = [&](const Clear& copy) { return copy.wire.host() == node.host(); };
  for (const NodeId operand : node.operands) {
    const Value& value = values_[operand];
    if (std::ranges::any_of(value.copies, is_there) || constants_.ValueOf(value.copies[0].wire)) {
      continue;
    }
    Refuse(InvalidArgument("{} would see {}: take it through Share and RepToAdt first",
                           source_.roles[node.host()], source_[operand].name));
  }
  return nullptr;
}

// Before a secret leaves its trio, everything that it was computed from must have passed.
Wire Lowerer::Release(Value& value) {
  OverflowGuard& guard = *value.sharings[0].guard;
  for (const Fault& fault : std::exchange(value.faults, {})) guard.Enforce(fault);
  guard.Tighten(value.sharings[0]);
  return guard.Permit();
}

Clear Lowerer::AtHost(NodeId id, RoleId host) {
  Value& value = values_[id];
  const auto is_there = [&](const Clear& copy) { return copy.wire.host() == host; };
  if (!value.is_secret()) {
    const auto own = std::ranges::find_if(value.copies, is_there);
    Clear copy = own != value.copies.end() ? *own : value.copies.back();
    copy.wire = value.dtype == DType::kShape
                    ? builder_.Constant(host, Tensor::OfShape(ShapeValue(copy)))
                    : copy.wire.MoveTo(host);
    return copy;
  }
  if (const auto own = std::ranges::find_if(value.revealed, is_there);
      own != value.revealed.end()) {
    return *own;
  }
  const Wire permit = Release(value);
  const Number& x = value.sharings[0];
  Wire wire = Reveal(x.shares, host, x.bound.signed_bits(), permit);
  if (value.dtype == DType::kUint64) wire = Cast(wire, value.dtype);
  return value.revealed.emplace_back(
      Clear{wire, value.dtype, x.fixed.value_or(Precision{}), x.bound});
}

// A mirrored value stays public if it is a constant or all three members know it.
Number Lowerer::ShareClear(const Value& value, Parties& parties) {
  Trio& trio = parties.trio;
  const auto copy_at = [&](RoleId host) {
    const auto own =
        std::ranges::find(value.copies, host, [](const Clear& c) { return c.wire.host(); });
    if (own == value.copies.end()) return Wire();
    return own->dtype == DType::kUint64 ? Cast(own->wire, DType::kRing64) : own->wire;
  };
  const RoleId members[] = {trio.evaluator(0), trio.evaluator(1), trio.dealer()};
  const Wire* member_copy = nullptr;
  const std::array<Wire, 3> copies = {copy_at(members[0]), copy_at(members[1]),
                                      copy_at(members[2])};
  for (const Wire& copy : copies) {
    if (copy && member_copy == nullptr) member_copy = &copy;
  }
  const Clear& clear = value.copies[0];
  const Wire owners = member_copy ? *member_copy : copy_at(clear.wire.host());
  if (!(kBits | kRings).Has(owners.dtype())) {
    Refuse(InvalidArgument("{} cannot be secret-shared: cast it to fixed point first",
                           Name(clear.dtype)));
  }

  Number x{&parties.guard, {}, Bound::OfSignedBits(WordBits(owners.dtype()))};
  if (clear.is_fixed()) x = {&parties.guard, {}, clear.bound, clear.precision};
  const std::optional<Tensor> constant = constants_.ValueOf(owners);
  if (constant && kRings.Has(owners.dtype())) x.bound = BoundOf(*constant);
  if (constant && value.copies.size() > 1) {
    const auto at = [&](int member) { return builder_.Constant(members[member], *constant); };
    x.shares = Shared::Public(trio, {at(0), at(1)}, at(2));
    return x;
  }
  const bool all_know = copies[0] && copies[1] && copies[2];
  x.shares =
      all_know ? Shared::Public(trio, {copies[0], copies[1]}, copies[2]) : Share(trio, owners);
  if (member_copy) x.owners_copy = owners;
  return x;
}

Number Lowerer::OnShares(NodeId id, Parties& parties) {
  Value& value = values_[id];
  auto found = std::ranges::find(value.sharings, &parties.guard, &Number::guard);
  if (found == value.sharings.end()) {
    Number x;
    if (value.is_secret()) {
      const Wire permit = Release(value);
      parties.guard.Follow(permit);
      const Number& there = value.sharings[0];
      x = {&parties.guard, MoveToTrio(there.shares, parties.trio, permit), there.bound,
           there.fixed};
    } else {
      x = ShareClear(value, parties);
    }
    found = value.sharings.insert(value.sharings.end(), x);
  }
  // What is computed from public values is public, but has no constant's exact bound.
  const Shared& shares = found->shares;
  if (shares.dealers_copy && !found->owners_copy && shares.modulus == found->bits() &&
      shares.known && !constants_.ValueOf(shares.dealers_copy)) {
    found->owners_copy = BroadcastTo(shares.known[0], shares.dims);
  }
  parties.guard.Tighten(*found);
  return *found;
}

Lowerer::Value Lowerer::LowerInClear(const Node& node, std::span<const RoleId> hosts) {
  if (!node.placement.is_host() && NeedsOneHost(node.op)) {
    Refuse(InvalidArgument("{} must be placed on a host", Name(node.op)));
  }
  Value result;
  for (const RoleId host : hosts) {
    if (node.op == Op::kShape) {  // Shapes are public, so nothing is revealed or sent.
      const Value& x = values_[node.operands[0]];
      const Dims dims = x.is_secret() ? x.sharings[0].shares.dims : x.copies[0].wire.dims();
      result.copies.push_back(Clear::Plain(builder_.Constant(host, Tensor::OfShape(dims))));
      continue;
    }
    std::vector<Clear> operands;
    std::vector<Wire> wires;
    for (const NodeId operand : node.operands) {
      wires.push_back(operands.emplace_back(AtHost(operand, host)).wire);
    }
    if (node.op == Op::kInput || node.op == Op::kLoad) {
      const std::string* argument = node.GetIf<std::string>("arg_name");
      result.copies.push_back(Fed(node, host, argument ? *argument : "", wires));
    } else if (node.op == Op::kSend) {
      result.copies.push_back(Clear::Plain(builder_.Constant(host, Tensor())));
      result.revealed = operands;  // What the Receive will take.
    } else if (node.op == Op::kReceive) {
      Clear sent = values_[sends_[builder_.origin()]].revealed[0];
      if (sent.dtype == DType::kShape)
        sent.wire = builder_.Constant(host, Tensor::OfShape(ShapeValue(sent)));
      sent.wire = sent.wire.MoveTo(host);
      result.copies.push_back(LowerOnHost(builder_, node, host, {{sent}}));
    } else if (node.op == Op::kSelect) {
      Node counted = node;
      counted.attributes = {node.Int("axis"), SelectCount(node)};
      result.copies.push_back(LowerOnHost(builder_, counted, host, operands));
    } else {
      result.copies.push_back(LowerOnHost(builder_, node, host, operands));
    }
    // Even if nothing is left to compute, the value goes on from here, as the program says.
    Wire& wire = result.copies.back().wire;
    if (builder_.graph()[wire.id()].host() != host) wire = Emit(Op::kIdentity, {wire});
  }
  result.dtype = result.copies[0].dtype;
  return result;
}

Lowerer::Value Lowerer::LowerSecretInput(const Node& node, Parties& parties) {
  std::optional<Dims> dims;
  const Shared shares = FromReplicated(parties.trio, [&](RoleId holder, RoleId other) {
    const Wire part = Fed(node, holder, ShareArgument(source_, node, holder, other), {}).wire;
    if (std::exchange(dims, part.dims()).value_or(part.dims()) != part.dims()) {
      Refuse(InvalidArgument("the six shares must have one shape"));
    }
    return part;
  });
  // Nobody has checked these shares, so nothing is known of their size.
  Number x{&parties.guard, shares, Bound::OfSignedBits(shares.modulus)};
  if (kFixed.Has(node.result.dtype)) {
    x.fixed = SharedInputPrecision(node.result);
  }
  return {.dtype = Stored(node.result.dtype), .sharings = {x}};
}

// The faults of an elementwise operation's operands become its own, and a Mux keeps those of a
// branch only where it selects that branch. Any other operation makes them count.
std::vector<Fault> Lowerer::InheritFaults(const Node& node, const std::vector<Number>& operands) {
  std::vector<Fault> faults;
  for (size_t i = 0; i < node.operands.size(); ++i) {
    Value& value = values_[node.operands[i]];
    for (Fault fault : value.faults) {
      if (node.op == Op::kMux && i > 0) {
        const Shared selector = Selector(operands[0]);
        fault.where = Product(fault.where, i == 1 ? selector : Not(selector));
      }
      const Identity identity = IdentityOf(fault.where);
      const auto is_same = [&](const Fault& other) { return IdentityOf(other.where) == identity; };
      if (std::ranges::none_of(faults, is_same)) faults.push_back(std::move(fault));
    }
    if (!PassesFaultsOn(node)) value.faults.clear();
  }
  std::ranges::stable_sort(faults, {}, &Fault::origin);
  return faults;
}

Lowerer::Value Lowerer::LowerSecret(NodeId id, Parties& parties) {
  const Node& node = source_[id];
  if (node.op == Op::kInput) return LowerSecretInput(node, parties);
  if (node.op == Op::kLoad) return LoadShares(node, parties);
  if (node.op == Op::kSave) return SaveShares(node, parties);
  std::vector<Number> operands;
  Dims shape;
  DType main = DType::kUnknown;
  for (const NodeId operand : node.operands) {
    if (values_[operand].dtype == DType::kShape) {
      shape = ShapeValue(values_[operand].copies[0]);
    } else {
      operands.push_back(OnShares(operand, parties));
      main = values_[operand].dtype;
    }
  }
  Value result{.faults = InheritFaults(node, operands)};
  parties.guard.Begin(conditional_[id], node.Flag("saturate"), !used_[id]);
  const auto lower = [&] {
    if (node.op == Op::kCarry) return operands.back();
    if (IsLoopSlice(node.op)) return LoopSliceOnShares(node, operands);
    if (IsOnRows(node.op)) {
      const DType first = values_[node.operands[0]].dtype;
      return RowsOnShares(node, operands, first, shape, parties.orderings);
    }
    if (kRings.Has(main) || main == DType::kUint64) {
      return LowerIntegersOnShares(node, main, operands, shape, constants_);
    }
    return LowerOnShares(node, operands, shape, constants_);
  };
  const Number& z = result.sharings.emplace_back(lower());
  std::ranges::move(parties.guard.End(), std::back_inserter(result.faults));
  if (!conditional_[id] || result.faults.size() > kMostConditionalFaults) {
    for (const Fault& fault : std::exchange(result.faults, {})) parties.guard.Enforce(fault);
  }

  const DType declared = Stored(node.result.dtype);
  const bool is_position =
      node.op == Op::kArgmax || (node.op == Op::kArgsort && declared != DType::kRing64);
  const DType open = z.fixed ? main : is_position ? DType::kUint64 : z.ring();
  const bool fits = z.fixed ? kFixed.Has(declared) : declared == DType::kUint64 && z.bits() == 64;
  result.dtype = fits ? declared : open;
  return result;
}

// Declared types are checked before lowering, but a result may be declared as Unknown.
void Lowerer::CheckOperands(const Node& node) const {
  const OpDef& def = Definition(node.op);
  DTypeSet main = Stored(node.placement.is_secret() ? def.on_shares : def.on_host);
  for (size_t i = 0; i < node.operands.size(); ++i) {
    const DType dtype = values_[node.operands[i]].dtype;
    const DTypeSet allowed = def.letter(i) == 'T' ? main : DTypesOfLetter(def.letter(i));
    if (!allowed.empty() && !allowed.Has(dtype)) {
      Refuse(InvalidArgument("operand {} is {}, but {} supports only {} there", i + 1, Name(dtype),
                             def.name, allowed.ToString()));
    }
    if (def.letter(i) == 'T') main = {dtype};
  }
}

void Lowerer::Lower(NodeId id) {
  const Node& node = source_[id];
  EndLoopsBefore(id);
  CheckOperands(node);
  builder_.set_origin(id);
  if (LowerLoopOperator(id)) return;
  std::span<const RoleId> hosts = node.placement.members();
  Parties* parties = nullptr;
  if (node.placement.is_secret() && !node.is_public()) {
    parties = PartiesFor(node);
    hosts = hosts.first(1);
  }
  values_[id] = parties ? LowerSecret(id, *parties) : LowerInClear(node, hosts);
  const DType declared = Stored(node.result.dtype);
  // Moose's Python front end declares an Argmax with its operand's dtype.
  const bool is_position =
      node.result.family == Family::kLogical && values_[id].dtype == DType::kUint64;
  if (declared != DType::kUnknown && declared != values_[id].dtype && !is_position) {
    Refuse(InvalidArgument("the result is {}, but is declared as {}", Name(values_[id].dtype),
                           ToString(node.result)));
  }
}

void Lowerer::OutputCount(NodeId select) {
  EndLoopsBefore(select);
  builder_.set_origin(select);
  const Node& node = source_[select];
  const Wire mask = AtHost(node.operands[0], node.host()).wire;
  Emit(Op::kOutput, {Emit(Op::kSum, {Cast(mask, DType::kRing64)})}, {std::string(kCountTag)});
}

Graph Lowerer::Finish() && {
  // Nobody may leave before the verdict: it can start a careful run, or void the outputs.
  for (const Parties& parties : parties_) {
    const Wire permit = parties.guard.last_permit();
    if (!permit) continue;
    builder_.set_origin(builder_.graph()[permit.id()].origin);
    for (RoleId role = 0; role < source_.roles.size(); ++role) {
      Emit(Op::kAwait, {permit.MoveTo(role)});
    }
  }
  builder_.graph().file = source_.file;
  return std::move(builder_.graph());
}

}  // namespace moose
