#include "ir/binary.h"

#include <algorithm>

#include "ir/binary_values.h"
#include "ir/names.h"
#include "ir/quoting.h"
#include "ir/text.h"

namespace moose {
namespace {

// An operation as a file holds it: with names where a Node has positions.
struct Operation {
  std::string name;
  Op op = Op::kIdentity;
  Signature signature;
  Attributes attributes;
  std::vector<std::string> operands;
  Placement::Kind kind = Placement::Kind::kHost;
  std::array<std::string, 3> roles;
};

bool Exists(Op op, Release release) {
  return static_cast<int>(op) < kMooseOpCount && (release == Release::kLatest || op != Op::kSelect);
}

Alternatives OperatorsOf(Release release) {
  Alternatives operators;
  for (const OpDef& def : AllOps()) {
    if (Exists(def.op, release)) operators.names.emplace_back(def.name);
  }
  return operators;
}

bool IsAbsent(const Attribute& value) { return std::holds_alternative<std::monostate>(value); }

// Moose's numbers are unsigned, but for those of slices.
bool IsNegative(const Attribute& value) {
  if (const auto* number = std::get_if<int64_t>(&value)) return *number < 0;
  const auto* list = std::get_if<Dims>(&value);
  return list != nullptr && std::ranges::any_of(*list, [](int64_t item) { return item < 0; });
}

// The tree of one operation, for both encodings and both directions.
class Schema {
 public:
  Schema(Codec& codec, Release release)
      : codec_(codec), release_(release), operators_(OperatorsOf(release)) {}

  // A reader needs a fresh `operation`.
  void Code(Operation& operation) {
    codec_.Record(4);
    CodeText(codec_, operation.name);
    CodeOperator(operation);
    CodeList(codec_, operation.operands, [&](std::string& name) { CodeText(codec_, name); });
    CodePlacement(operation);
  }

 private:
  // Release 0.2.2 knows a result by its operation's name.
  bool LacksTag(Op op) const { return op == Op::kOutput && release_ == Release::k022; }

  // How many attributes Moose has a field for.
  size_t FieldCount(Op op) const {
    const auto& defs = Definition(op).attributes;
    if (LacksTag(op)) return 0;
    return std::ranges::find(defs, Presence::kExtension, &AttributeDef::presence) - defs.begin();
  }

  bool HasMooseForm(const Operation& operation) const {
    const std::span<const Attribute> attributes = operation.attributes;
    if (LacksTag(operation.op)) return attributes[0] == Attribute(operation.name);
    return Exists(operation.op, release_) && std::ranges::none_of(attributes, IsNegative) &&
           std::ranges::all_of(attributes.subspan(FieldCount(operation.op)), IsAbsent);
  }

  void CodeOperator(Operation& operation) {
    std::string name(HasMooseForm(operation) ? Name(operation.op) : kExtended);
    if (CodeVariant(codec_, operators_, "operator", name) < 0) return CodeExtended(operation);
    const OpDef& def = SetOperator(operation, name);
    const size_t fields = FieldCount(def.op);
    codec_.Record(1 + fields);
    CodeSignature(operation.signature);
    for (size_t i = 0; i < fields; ++i) {
      Attribute& value = operation.attributes[i];
      const bool is_optional = def.attributes[i].presence == Presence::kOptional;
      bool present = !is_optional || !IsAbsent(value);
      if (is_optional) codec_.Present(present);
      if (present) CodeAttribute(codec_, def.attributes[i].kind, value);
      if (IsNegative(value))
        codec_.Fail("the attribute {} is out of range", def.attributes[i].name);
    }
    if (LacksTag(def.op)) operation.attributes[0] = operation.name;
  }

  // (operator's name, signature, list of (attribute's name, value)). Names keep such files
  // readable when the table of operators changes.
  void CodeExtended(Operation& operation) {
    if (release_ == Release::k022) {
      return codec_.Fail("{}", LacksTag(operation.op)
                                   ? "in release 0.2.2 an Output's tag must be its name"
                                   : "release 0.2.2 lacks this operator or one of its attributes");
    }
    std::string name(Name(operation.op));
    codec_.Record(3);
    CodeText(codec_, name);
    const OpDef& def = SetOperator(operation, name);
    CodeSignature(operation.signature);
    std::vector<std::string> given;
    for (size_t i = 0; i < def.attributes.size(); ++i) {
      if (!IsAbsent(operation.attributes[i])) given.emplace_back(def.attributes[i].name);
    }
    CodeList(codec_, given, [&](std::string& attribute) {
      codec_.Record(2);
      CodeText(codec_, attribute);
      const auto found = std::ranges::find(def.attributes, attribute, &AttributeDef::name);
      if (found == def.attributes.end() || std::ranges::count(given, attribute) > 1) {
        return codec_.Fail("the attribute {} is unknown or given twice", Excerpt(attribute));
      }
      CodeAttribute(codec_, found->kind, operation.attributes[found - def.attributes.begin()]);
    });
    for (size_t i = 0; i < def.attributes.size(); ++i) {
      if (def.attributes[i].presence == Presence::kRequired && IsAbsent(operation.attributes[i])) {
        codec_.Fail("{} needs the attribute {}", def.name, def.attributes[i].name);
      }
    }
  }

  const OpDef& SetOperator(Operation& operation, std::string_view name) {
    const std::optional<Op> op = OpNamed(name);
    if (!op) codec_.Fail("unknown operator {}", Excerpt(name));
    operation.op = op.value_or(Op::kIdentity);
    operation.attributes.resize(Definition(operation.op).attributes.size());
    return Definition(operation.op);
  }

  void CodeSignature(Signature& signature) {
    static const auto& forms =
        *new Alternatives{{"Nullary", "Unary", "Binary", "Ternary", "Variadic"}};
    constexpr size_t kVariadic = 4;
    const auto code_type = [&](Type& type) { CodeType(codec_, type); };
    std::string name(kExtended);
    if (signature.variadic || signature.arguments.size() < kVariadic) {
      name = forms.names[signature.variadic ? kVariadic : signature.arguments.size()];
    }
    const int form = CodeVariant(codec_, forms, "form of signature", name);
    if (form < 0) {
      codec_.Record(2);
      CodeList(codec_, signature.arguments, code_type);
    } else {
      signature.variadic = form == kVariadic;
      signature.arguments.resize(signature.variadic ? 1 : form);
      codec_.Record(signature.arguments.size() + 1);
      std::ranges::for_each(signature.arguments, code_type);
    }
    code_type(signature.result);
  }

  void CodePlacement(Operation& operation) {
    static const auto& kinds = *new Alternatives{
        std::vector<std::string>(std::begin(kPlacementNames), std::end(kPlacementNames))};
    std::string name = kinds.names[static_cast<int>(operation.kind)];
    const int kind = CodeVariant(codec_, kinds, "placement", name);
    if (kind < 0) return codec_.Fail("unknown placement");
    operation.kind = static_cast<Placement::Kind>(kind);
    const size_t count = Placement{operation.kind}.members().size();
    codec_.Record(1);
    if (count > 1) codec_.Record(count);
    for (size_t i = 0; i < count; ++i) CodeText(codec_, operation.roles[i]);
  }

  Codec& codec_;
  const Release release_;
  const Alternatives operators_;
};

Status Link(Operation operation, Linker& linker) {
  Node node;
  node.name = std::move(operation.name);
  node.op = operation.op;
  node.attributes = std::move(operation.attributes);
  node.argument_types = std::move(operation.signature.arguments);
  node.variadic = operation.signature.variadic;
  node.result = operation.signature.result;
  for (const std::string& name : operation.operands) {
    ASSIGN_OR_RETURN(node.operands.emplace_back(), linker.Operand(name));
  }
  node.placement.kind = operation.kind;
  for (size_t i = 0; i < node.placement.members().size(); ++i) {
    ASSIGN_OR_RETURN(node.placement.roles[i], linker.Role(operation.roles[i]));
  }
  return linker.Add(std::move(node));
}

Operation Unlink(const Graph& graph, NodeId id, const NodeNames& names) {
  const Node& node = graph[id];
  Operation operation{names[id], node.op, WrittenSignature(graph, node), node.attributes};
  operation.attributes.resize(Definition(node.op).attributes.size());
  for (const NodeId operand : node.operands) operation.operands.push_back(names[operand]);
  operation.kind = node.placement.kind;
  std::ranges::transform(node.placement.members(), operation.roles.begin(),
                         [&](RoleId role) { return graph.roles[role]; });
  return operation;
}

struct Attempt {
  StatusOr<Graph> graph;
  size_t operations_read = 0;
};

Attempt ReadRelease(std::string_view bytes, Format format, std::string_view file, Release release) {
  const auto codec = format == Format::kMsgpack ? MsgpackReader(bytes) : BincodeReader(bytes);
  Schema schema(*codec, release);
  Linker linker(file);
  size_t count = 0;
  codec->Record(1);
  codec->Length(count);
  for (size_t i = 0; i < count; ++i) {
    Operation operation;
    schema.Code(operation);
    if (codec->ok()) codec->Check(Link(std::move(operation), linker));
    if (!codec->ok()) return {At(fmt::format("operation {}", i + 1), codec->status()), i};
  }
  codec->Finish();
  if (!codec->ok()) return {codec->status(), count};
  return {std::move(linker).Finish(), count};
}

}  // namespace

StatusOr<Graph> ReadBinary(std::string_view bytes, Format format, std::string_view file) {
  // A file does not state its release. If neither fits, the one that got further explains best.
  Attempt best = ReadRelease(bytes, format, file, Release::kLatest);
  if (best.graph.ok()) return std::move(best.graph);
  Attempt old = ReadRelease(bytes, format, file, Release::k022);
  if (old.graph.ok()) return std::move(old.graph);
  return At(fmt::format("{}: cannot read it as {}", file,
                        format == Format::kMsgpack ? "msgpack" : "bincode"),
            (old.operations_read > best.operations_read ? old : best).graph.status());
}

StatusOr<std::string> WriteBinary(const Graph& graph, Format format, Release release) {
  std::string bytes;
  const auto codec = format == Format::kMsgpack ? MsgpackWriter(bytes) : BincodeWriter(bytes);
  Schema schema(*codec, release);
  const NodeNames names(graph);
  size_t count = graph.size();
  codec->Record(1);
  codec->Length(count);
  for (NodeId id = 0; id < graph.size(); ++id) {
    Operation operation = Unlink(graph, id, names);
    schema.Code(operation);
    if (!codec->ok()) return At(graph.Describe(id), codec->status());
  }
  return bytes;
}

}  // namespace moose
