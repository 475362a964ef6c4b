#include <absl/container/flat_hash_map.h>

#include <algorithm>

#include "compiler/edges.h"
#include "compiler/passes.h"
#include "ir/quoting.h"
#include "ir/text.h"

namespace moose {
namespace {

// In the order of Placement::Kind.
constexpr Family kFamilyOn[] = {Family::kHost, Family::kReplicated, Family::kAdditive,
                                Family::kMirrored};

// Whether the type says where the value is. Shapes and units are public, so theirs does not matter.
bool IsPlaced(const Type& type) {
  return type.family != Family::kOpen && type.family != Family::kLogical &&
         type.dtype != DType::kShape && type.dtype != DType::kUnit;
}

bool IsSecret(const Type& type) {
  return IsPlaced(type) && (type.family == Family::kReplicated || type.family == Family::kAdditive);
}

bool Agree(DType a, DType b) {
  constexpr DTypeSet kCiphertexts{DType::kAesTensor, DType::kFixed128AesTensor};
  return a == b || a == DType::kUnknown || b == DType::kUnknown ||
         (kCiphertexts.Has(a) && kCiphertexts.Has(b));
}

bool Meet(const Type& a, const Type& b) {
  return Agree(a.dtype, b.dtype) && (!IsPlaced(a) || !IsPlaced(b) || a.family == b.family);
}

// The checks of one node, whose operand count is right.
class NodeChecker {
 public:
  NodeChecker(const Graph& graph, NodeId id)
      : graph_(graph), id_(id), node_(graph[id]), def_(Definition(node_.op)) {}

  Status Check() {
    RETURN_IF_ERROR(CheckPlacement());
    for (size_t i = 0; i < node_.operands.size(); ++i) RETURN_IF_ERROR(CheckOperand(i));
    RETURN_IF_ERROR(CheckResult());
    if (dtype_ != DType::kUnknown && !supported().Has(dtype_)) {
      return InvalidArgument("{} does not support {} on a {} placement; there it supports {}",
                             def_.name, Name(dtype_), placement_name(), supported().ToString());
    }
    return node_.op == Op::kConstant ? CheckLiteral() : OkStatus();
  }

 private:
  DTypeSet supported() const { return node_.placement.is_secret() ? def_.on_shares : def_.on_host; }
  std::string_view placement_name() const {
    return kPlacementNames[static_cast<int>(node_.placement.kind)];
  }
  // Of the operand at `index`, or past the last one, of the result.
  std::string Subject(size_t index) const {
    return index < node_.operands.size() ? fmt::format("operand {}", index + 1) : "the result";
  }

  Status CheckPlacement() const {
    const auto members = node_.placement.members();
    for (const RoleId role : members) {
      if (std::ranges::count(members, role) == 1) continue;
      return InvalidArgument("the roles of a placement must differ, but {} is repeated",
                             SpellRole(graph_.roles[role]));
    }
    const bool needs_host = node_.op == Op::kSend || node_.op == Op::kReceive;
    if (supported().empty() || (needs_host && !node_.placement.is_host())) {
      return InvalidArgument("{} does not exist on a {} placement; it needs {}", def_.name,
                             placement_name(),
                             def_.on_host.empty() ? "one that holds shares" : "a host");
    }
    return OkStatus();
  }

  Status CheckOperand(size_t index) {
    const NodeId producer = node_.operands[index];
    if (producer >= id_) {
      return InvalidArgument("{} is not defined before its use; the toposort pass orders a program",
                             Subject(index));
    }
    const Type& produced = graph_[producer].result;
    const Type& declared =
        node_.argument_types.empty() ? produced : node_.argument_types[node_.variadic ? 0 : index];
    if (!Meet(declared, produced)) {
      return InvalidArgument(
          "{} is {}, but the signature says {}{}", Subject(index), ToString(produced),
          ToString(declared),
          Agree(declared.dtype, produced.dtype)
              ? "; convert it with Share, Reveal, Mirror, Demirror, RepToAdt or AdtToRep"
              : "");
    }
    const Type& type = declared.dtype == DType::kUnknown ? produced : declared;
    if (IsSecret(type) && !node_.placement.is_secret() && node_.op != Op::kReveal &&
        node_.op != Op::kShape) {
      return InvalidArgument("{} is the secret {}, which only Reveal may bring to a {} placement",
                             Subject(index), ToString(type), placement_name());
    }
    return CheckLetter(def_.letter(index), type, index);
  }

  Status CheckResult() {
    const Type& result = node_.result;
    RETURN_IF_ERROR(CheckLetter(def_.signature.back(), result, node_.operands.size()));
    if (IsPlaced(result) && result.family != kFamilyOn[static_cast<int>(node_.placement.kind)]) {
      return InvalidArgument("a {} placement cannot hold the result {}", placement_name(),
                             ToString(result));
    }
    return OkStatus();
  }

  Status CheckLetter(char letter, const Type& type, size_t index) {
    if (type.family == Family::kScalar) {
      return InvalidArgument("{} has the scalar type {}, but operators work on tensors",
                             Subject(index), ToString(type));
    }
    if (type.dtype == DType::kUnknown) return OkStatus();
    if (letter == 'T' && dtype_ == DType::kUnknown) dtype_ = type.dtype;
    if (letter == 'T' && !Agree(dtype_, type.dtype)) {
      return InvalidArgument(
          "{} is {}, but {} needs it to be {} like the operand before; only Cast converts",
          Subject(index), ToString(type), def_.name, Name(dtype_));
    }
    const DTypeSet allowed = DTypesOfLetter(letter);
    if (allowed.empty() || allowed.Has(type.dtype)) return OkStatus();
    return InvalidArgument("{} is {}, but {} supports only {} there", Subject(index),
                           ToString(type), def_.name, allowed.ToString());
  }

  Status CheckLiteral() const {
    const Literal& literal = node_.Get<Literal>("value");
    if (literal.kind == Literal::Kind::kFixed) {
      return InvalidArgument("a Fixed literal is for Fill; Cast a float Constant instead");
    }
    if (Agree(literal.value.dtype(), Stored(node_.result.dtype))) return OkStatus();
    return InvalidArgument("the literal is {}, but the result is {}", Name(literal.value.dtype()),
                           ToString(node_.result));
  }

  const Graph& graph_;
  const NodeId id_;
  const Node& node_;
  const OpDef& def_;
  DType dtype_ = DType::kUnknown;  // What the letter T stands for.
};

Status CheckTransfer(const Graph& graph, NodeId send_id, const Node& receive) {
  const Node& send = graph[send_id];
  const std::string& sender = receive.Get<std::string>("sender");
  const std::string& receiver = send.Get<std::string>("receiver");
  if (sender != graph.roles[send.host()]) {
    return InvalidArgument("it waits for {}, but its Send is {}", Excerpt(sender),
                           graph.Describe(send_id));
  }
  if (receiver != graph.roles[receive.host()]) {
    return InvalidArgument("its Send is addressed to {}: {}", Excerpt(receiver),
                           graph.Describe(send_id));
  }
  const bool declared = !send.argument_types.empty() && !send.argument_types[0].IsPlaceholder();
  const Type& sent = declared ? send.argument_types[0] : graph[send.operands[0]].result;
  if (Meet(sent, receive.result)) return OkStatus();
  return InvalidArgument("it waits for {}, but gets {} from {}", ToString(receive.result),
                         ToString(sent), graph.Describe(send_id));
}

Status CheckTags(const Graph& graph) {
  absl::flat_hash_map<std::string_view, NodeId> outputs;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (graph[id].op != Op::kOutput) continue;
    const auto [first, is_new] = outputs.try_emplace(graph[id].Get<std::string>("tag"), id);
    if (is_new) continue;
    return InvalidArgument("{}: the tag {} is already taken by {}", graph.Describe(id),
                           Excerpt(first->first), graph.Describe(first->second));
  }
  return OkStatus();
}

}  // namespace

Status CheckWellFormed(const Graph& graph) {
  RETURN_IF_ERROR(CheckDefined(graph));
  for (NodeId id = 0; id < graph.size(); ++id) {
    Status status = CheckOperandCount(graph[id]);
    if (status.ok()) status = NodeChecker(graph, id).Check();
    if (!status.ok()) return At(graph.Describe(id), status);
  }
  ASSIGN_OR_RETURN(const std::vector<NodeId> sends, MatchSends(graph));
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (sends[id] < 0) continue;
    const Status status = CheckTransfer(graph, sends[id], graph[id]);
    if (!status.ok()) return At(graph.Describe(id), status);
  }
  return CheckTags(graph);
}

}  // namespace moose
