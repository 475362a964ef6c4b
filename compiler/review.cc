// Follows the moves of compiler/lowering/lowerer.cc. A test compares the two on many programs.
#include "compiler/review.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>

#include "compiler/edges.h"
#include "ir/shapes.h"

namespace moose {
namespace {

using Kind = Learning::Kind;

RoleSet SetOf(std::span<const RoleId> roles) {
  RoleSet set;
  for (const RoleId role : roles) set.set(role);
  return set;
}

bool IsOneOf(Op op, std::initializer_list<Op> ops) { return std::ranges::count(ops, op) > 0; }

bool Moves(Op op) {
  using enum Op;
  return IsArrangement(op) || IsOneOf(op, {kIdentity, kShare, kReveal, kMirror, kDemirror, kSend,
                                           kReceive, kAfter, kRepToAdt, kAdtToRep, kConcat, kTake,
                                           kPad, kSliceAt, kSetAt, kShuffle, kFinal});
}

// Whether the result still shows its operands' elements, so that sharing them first hid nothing.
bool KeepsElements(const Node& node) {
  using enum Op;
  const Op op = node.op;
  if (op == kGroupBy) return node.Int("min_count") <= 1;
  return Moves(op) || IsOneOf(op, {kCast,   kNeg,        kShl,          kShlDim,     kTruncPr,
                                   kIndex,  kBitExtract, kBitDecompose, kBitCompose, kRingInject,
                                   kCarry,  kNext,       kCheck,        kSort,       kSortBy,
                                   kGather, kJoin,       kCumSum,       kScatter,    kMux});
}

// In the clear, and depending on the values. All arithmetic on fixed point checks for overflow.
bool CanFail(const Graph& graph, const Node& node) {
  using enum Op;
  if (node.op == kSelect) return node.GetIf<int64_t>("count") != nullptr;
  if (Moves(node.op) || IsOneOf(node.op, {kOutput, kSave})) return false;
  const auto is_fixed = [&](NodeId id) { return kFixed.Has(graph[id].result.dtype); };
  if (kFloats.Has(node.result.dtype) && IsOneOf(node.op, {kDiv, kFixedpointDecode})) return false;
  if (node.op == kCast && node.result.dtype == DType::kFloat64) return false;
  return IsOneOf(node.op, {kLoad, kRequire, kCheck, kGather, kJoin, kGroupBy, kScatter, kPick,
                           kPlace, kMatch, kPseudonyms, kCast, kDiv, kInverse, kDecrypt, kGcm,
                           kRingFixedpointEncode}) ||
         kFixed.Has(node.result.dtype) || std::ranges::any_of(node.operands, is_fixed);
}

bool Wraps(const Node& node) {
  using enum Op;
  return kRings.Has(node.result.dtype) &&
         IsOneOf(node.op, {kAdd, kAddN, kSub, kMul, kDot, kCumSum, kSumTo, kScatter, kAdjoint,
                           kMatMul, kConv, kSum, kShl, kRingFixedpointMean});
}

class Reviewer {
 public:
  // `carried` is what goes round each loop, as far as earlier passes have found.
  Reviewer(const Program& program, const CompileOptions& options, std::vector<Provenance>& carried)
      : graph_(program.graph),
        options_(options),
        carried_(carried),
        sends_(FindSends(graph_)),
        values_(graph_.size()) {
    for (size_t role = 0; role < graph_.roles.size(); ++role) everyone_.set(role);
    review_.files = FileUses(program);
  }

  Review Run() && {
    for (NodeId id = 0; id < graph_.size(); ++id) Visit(id);
    for (const Trio& trio : trios_) {
      if (options_.guard == Guard::kOff || trio.first_check < 0) continue;
      Announce(Kind::kGuard, trio.first_check, trio.first_check, trio.members, trio.checked);
    }
    for (size_t i = 0; i < review_.learnings.size(); ++i) Judge(i);
    return std::move(review_);
  }

 private:
  struct Trio {
    RoleSet members;
    Provenance checked;
    NodeId first_check = -1;
  };

  struct Value {
    Provenance from;
    RoleSet holders;                    // Where it was computed, in the clear or as shares.
    RoleSet knowers;                    // Who has it in the clear by now.
    absl::InlinedVector<int, 2> trios;  // Where it is shared; if it is secret, its own comes first.
    bool is_secret = false;
    bool is_public = false;  // A shape or a unit.
  };

  int TrioOf(const Placement& placement) {
    const RoleSet members = SetOf(placement.members());
    const auto [found, is_new] = trio_numbers_.emplace(members, trios_.size());
    if (is_new) trios_.push_back({members});
    return found->second;
  }

  // -1 for an operation in the clear, as one on an additive placement is without a secret operand.
  int TrioFor(const Node& node) {
    if (node.placement.kind == Placement::Kind::kReplicated) return TrioOf(node.placement);
    for (const NodeId operand : node.operands) {
      if (values_[operand].is_secret) return values_[operand].trios[0];
    }
    return -1;
  }

  void Visit(NodeId id) {
    const Node& node = graph_[id];
    std::span<const RoleId> hosts = node.placement.members();
    int trio = -1;
    if (node.placement.is_secret() && !node.is_public()) {
      trio = TrioFor(node);
      hosts = hosts.first(1);
    }
    trio >= 0 ? OnShares(id, trio) : InClear(id, SetOf(hosts));
    Value& value = values_[id];
    if (node.op == Op::kNext) {
      // Neither this iteration's Carry, nor the Final, knows only of the first value.
      carried_[node.loop] |= value.from;
      value.is_public = true;
    }
    if (node.op == Op::kCarry) value.from |= carried_[node.loop];
    if (node.op == Op::kFinal) value.from |= carried_[graph_[node.operands[1]].loop];
    if (IsLoop(node.op) || node.op == Op::kRepeat) value = {.is_public = true};
    if (node.op == Op::kAddNoise || node.op == Op::kGroupBy) review_.protecting.push_back(id);
    if (node.op == Op::kInput || node.op == Op::kLoad) {
      Announce(Kind::kShape, id, id, value.holders, value.from);
    }
    if (node.Flag("saturate")) review_.saturating.push_back(id);
    if (Wraps(node) && value.from.files.any()) review_.wrapping.push_back(id);
  }

  void InClear(NodeId id, const RoleSet& hosts) {
    const Node& node = graph_[id];
    Value& result = values_[id];
    result.holders = result.knowers = hosts;
    result.is_public = node.op == Op::kShape;
    if (node.op == Op::kShape) return;

    const auto& operands = (sends_[id] >= 0 ? graph_[sends_[id]] : node).operands;
    // What is revealed to a sender goes on from there in the clear.
    const RoleSet* sender = sends_[id] >= 0 ? &values_[sends_[id]].holders : nullptr;
    for (const NodeId operand : operands) {
      Bring(operand, id, hosts, sender);
      result.from |= values_[operand].from;
    }
    if (node.op == Op::kAfter) result.from = values_[operands[0]].from;
    if (node.op == Op::kInput) result.from.arguments = true;
    if (node.op == Op::kLoad) result.from = {hosts, hosts, hosts};
    if (node.op == Op::kOutput) {
      review_.learnings.push_back({Kind::kOutput, operands[0], id, hosts, {}, true, result.from});
    }
    if (node.op == Op::kSelect && node.GetIf<int64_t>("count") == nullptr) {
      Announce(Kind::kCount, operands[0], id, hosts, values_[operands[0]].from);
    }
    if (result.from.files.any() && CanFail(graph_, node)) {
      Announce(Kind::kOutcome, id, id, hosts, result.from);
    }

    // A declared type is not trusted to make a value public.
    if (IsOneOf(node.op, {Op::kSend, Op::kSave, Op::kRequire, Op::kAwait})) {
      result.from = {};
      result.is_public = true;
    } else if (operands.empty() || node.op == Op::kLoad) {
      result.is_public = DTypeSet{DType::kShape, DType::kUnit}.Has(node.result.dtype);
    } else if (IsOneOf(node.op, {Op::kSlice, Op::kIdentity, Op::kShare, Op::kReveal, Op::kReceive,
                                 Op::kAfter, Op::kOutput})) {
      result.is_public = values_[operands[0]].is_public;
    }
  }

  void Bring(NodeId id, NodeId operation, const RoleSet& hosts, const RoleSet* sender) {
    Value& value = values_[id];
    const RoleSet learners = hosts & ~value.knowers;
    if (value.is_public || learners.none()) return;
    value.knowers |= learners;
    review_.learnings.push_back({value.is_secret && !sender ? Kind::kRevealed : Kind::kClear, id,
                                 operation, sender ? *sender : value.holders, learners, false,
                                 value.from});
  }

  // A table of several parties' columns, times a constant, still has each column apart.
  bool Mixes(const Node& node) const {
    using enum Op;
    const auto has_data = [&](NodeId id) { return values_[id].from.files.any(); };
    return IsOneOf(node.op, {kDot, kMatMul, kConv, kAdjoint, kForest, kMax, kSum, kMean, kArgmax,
                             kSoftmax, kRingFixedpointMean, kRingFixedpointArgmax}) ||
           std::ranges::count_if(node.operands, has_data) > 1;
  }

  void OnShares(NodeId id, int number) {
    const Node& node = graph_[id];
    Trio& trio = trios_[number];
    Value result{.holders = trio.members, .trios = {number}, .is_secret = true};
    result.from.arguments = node.op == Op::kInput;
    // Whose data a stored secret came from is not known, and it may be anyone's as it was.
    if (node.op == Op::kLoad) result.from = {trio.members, trio.members, trio.members};
    const size_t strings = node.op == Op::kLoad ? 2 : node.op == Op::kSave ? 1 : 0;
    for (const NodeId operand : std::span(node.operands).subspan(strings)) {
      Value& value = values_[operand];
      result.from |= value.from;
      if (value.is_public || std::ranges::count(value.trios, number) > 0) continue;
      value.trios.push_back(number);
      if (!value.is_secret && (trio.members & ~value.holders).none()) continue;
      review_.sharings.push_back({operand, id, value.holders, trio.members, value.from});
    }
    if (!KeepsElements(node) && strings == 0) {
      result.from.exposed.reset();
      if (result.from.files.count() > 1 && Mixes(node)) result.from.unmixed.reset();
    }
    if (node.op != Op::kInput && (!Moves(node.op) || node.op == Op::kConcat)) {
      trio.checked |= result.from;
      if (trio.first_check < 0) trio.first_check = id;
    }
    // These are checked with the guard off too.
    if (node.Flag("tagged") || IsOneOf(node.op, {Op::kJoin, Op::kCheck})) {
      Announce(Kind::kOutcome, id, id, trio.members, result.from);
    }
    if (node.Flag("by_tags")) {
      RoleSet matchers = trio.members;
      for (const NodeId operand : node.operands) {
        if (values_[operand].holders.count() == 1) matchers &= ~values_[operand].holders;
      }
      review_.learnings.push_back(
          {Kind::kMatches, id, id, trio.members, matchers, false, result.from});
    }
    values_[id] = node.op == Op::kSave ? Value{.is_public = true} : std::move(result);
  }

  // Errors and byte counts go to the submitter, so it learns whatever all parties do.
  void Announce(Kind kind, NodeId value, NodeId operation, const RoleSet& holders,
                const Provenance& from) {
    review_.learnings.push_back({kind, value, operation, holders, everyone_, true, from});
  }

  std::optional<Warning::Kind> Danger(const Learning& learning, RoleId owner) const {
    const Node& node = graph_[learning.operation];
    const Provenance& from = learning.from;
    switch (learning.kind) {
      case Kind::kGuard:
      case Kind::kMatches: return std::nullopt;
      case Kind::kShape:  // A loaded shape is the file's content.
        return node.result.dtype == DType::kShape ? std::optional(Warning::Kind::kInClear)
                                                  : std::nullopt;
      case Kind::kOutcome:
        if (!from.arguments && !IsOneOf(node.op, {Op::kRequire, Op::kCheck, Op::kSelect}))
          return std::nullopt;
        return Warning::Kind::kSignal;
      case Kind::kCount: return Warning::Kind::kSignal;
      default: break;
    }
    if (from.exposed[owner]) return Warning::Kind::kInClear;
    RoleSet others = from.files;
    others.reset(owner);
    const bool one_knows_the_rest = others.count() == 1 && (others & learning.learners).any();
    if (from.unmixed[owner] || one_knows_the_rest) return Warning::Kind::kOnlySecret;
    return std::nullopt;
  }

  void Judge(size_t position) {
    const Learning& learning = review_.learnings[position];
    for (RoleId owner = 0; owner < graph_.roles.size(); ++owner) {
      if (!learning.Concerns(owner)) continue;
      if (const auto kind = Danger(learning, owner)) {
        review_.warnings.push_back({*kind, owner, position});
      }
    }
  }

  const Graph& graph_;
  const CompileOptions options_;
  std::vector<Provenance>& carried_;
  const std::vector<NodeId> sends_;
  std::vector<Value> values_;
  std::vector<Trio> trios_;
  absl::flat_hash_map<RoleSet, int, std::hash<RoleSet>> trio_numbers_;
  RoleSet everyone_;
  Review review_;
};

FileText TextOf(const Node& source) {
  if (source.op == Op::kInput) return {source.Get<std::string>("arg_name"), true};
  return {std::string(source.Get<Literal>("value").value.AsString())};
}

}  // namespace

Provenance& Provenance::operator|=(const Provenance& other) {
  files |= other.files;
  exposed |= other.exposed;
  unmixed |= other.unmixed;
  arguments |= other.arguments;
  return *this;
}

bool Learning::Concerns(RoleId owner) const {
  return from.files[owner] && (submitter || learners.count() > learners[owner]);
}

std::vector<FileUse> FileUses(const Program& program) {
  const Graph& graph = program.graph;
  std::vector<FileUse> uses;
  for (const auto& [id, strings] : program.file_strings) {
    for (const RoleId role : graph[id].placement.members()) {
      uses.push_back({id, role, TextOf(graph[strings[0]])});
      if (strings.size() > 1) uses.back().query = TextOf(graph[strings[1]]);
    }
  }
  return uses;
}

Review ReviewProgram(const Program& program, const CompileOptions& options) {
  std::vector<Provenance> carried(program.graph.loops.size());
  while (true) {
    const std::vector<Provenance> before = carried;
    Review review = Reviewer(program, options, carried).Run();
    if (carried == before) return review;
  }
}

std::string DescribeProtection(const Node& node) {
  if (node.op == Op::kGroupBy) {
    const int64_t least = node.Int("min_count");
    return least > 1 ? fmt::format("leaves out groups of fewer than {} rows", least)
                     : "keeps every group, even of one row";
  }
  const Tensor& scale = node.Get<Literal>("scale").value;
  const bool is_number = scale.dtype() == DType::kFloat64 && scale.type().count() == 1;
  return fmt::format("adds {} noise of scale {} that no party knows",
                     node.Get<std::string>("distribution") == "laplace" ? "Laplace" : "Gaussian",
                     is_number ? scale.elements<double>()[0] : 0);
}

std::string_view Name(Learning::Kind kind) {
  constexpr std::string_view kNames[] = {"clear", "revealed", "output", "shape",
                                         "count", "outcome",  "guard",  "matches"};
  return kNames[static_cast<int>(kind)];
}

std::vector<std::string> RoleNames(const Graph& graph, const RoleSet& roles) {
  std::vector<std::string> names;
  for (size_t role = 0; role < graph.roles.size(); ++role) {
    if (roles[role]) names.push_back(graph.roles[role]);
  }
  return names;
}

}  // namespace moose
