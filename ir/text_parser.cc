#include <algorithm>

#include "ir/names.h"
#include "ir/quoting.h"
#include "ir/text.h"
#include "ir/text_scanner.h"
#include "ir/text_values.h"

namespace moose {
namespace {

int16_t ReadPrecision(Scanner& in) {
  const size_t start = in.Position();
  const auto bits = in.Number<int16_t>();
  if (bits < 0) in.Fail(start, "a precision cannot be negative");
  return bits;
}

// As in Moose, the name inside <...> need only begin with a known one: Shape<Mirrored3> is read.
Type ReadShapeKind(Scanner& in) {
  constexpr std::pair<std::string_view, Family> kKinds[] = {{"Host", Family::kHost},
                                                            {"Replicated", Family::kReplicated},
                                                            {"Additive", Family::kAdditive},
                                                            {"Mirrored", Family::kMirrored},
                                                            {"Unknown", Family::kOpen}};
  const size_t start = in.Position();
  const std::string_view word = in.Word();
  for (const auto& [name, family] : kKinds) {
    if (word.starts_with(name)) return {Family::kLogical, DType::kShape, family};
  }
  in.Fail(start, "unknown kind of shape {}; expected Host, Replicated, Additive or Mirrored",
          Excerpt(word));
  return {};
}

Type ReadTensorDType(Scanner& in) {
  const size_t start = in.Position();
  const std::string_view word = in.Word();
  if (word.starts_with("Unknown")) return {Family::kLogical, DType::kUnknown};
  if (word.starts_with("Bool")) return {Family::kLogical, DType::kBit};
  for (int i = 0; i <= static_cast<int>(DType::kUint64); ++i) {
    Type type{Family::kLogical, static_cast<DType>(i)};
    if (!kNumbers.Has(type.dtype) || !word.starts_with(Name(type.dtype))) continue;
    if (kFixed.Has(type.dtype)) {
      if (!in.Take('(')) in.FailExpecting("a precision, as in Fixed128(14, 23)");
      type.integral = ReadPrecision(in);
      in.Expect(",");
      type.fractional = ReadPrecision(in);
      in.Expect(")");
    }
    return type;
  }
  in.Fail(start, "unknown dtype {}", Excerpt(word));
  return {};
}

Type ReadType(Scanner& in) {
  const size_t start = in.Position();
  const std::string_view name = in.Word();
  if (name.empty()) in.FailExpecting("a type");
  if (name == "Tensor" || name == "Shape") {
    in.Expect("<");
    const Type type = name == "Tensor" ? ReadTensorDType(in) : ReadShapeKind(in);
    in.Expect(">");
    return type;
  }
  const std::optional<Type> type = TypeNamed(name);
  if (!type) in.Fail(start, "unknown type {}", Excerpt(name));
  if (in.Take('<')) {  // Moose ignores this on other types.
    in.SkipUpTo('>');
    in.Expect(">");
  }
  return type.value_or(Type{});
}

std::string ListAttributes(const OpDef& def) {
  std::vector<std::string_view> names;
  for (const AttributeDef& attribute : def.attributes) names.push_back(attribute.name);
  return names.empty() ? "none" : fmt::format("{}", fmt::join(names, ", "));
}

class Parser {
 public:
  Parser(std::string_view text, std::string_view file) : in_(text, file), linker_(file) {}

  StatusOr<Graph> Parse() && {
    while (!in_.AtEnd()) ReadOperation();
    RETURN_IF_ERROR(in_.status());
    return std::move(linker_).Finish();
  }

 private:
  void ReadOperation() {
    Node node;
    const size_t start = in_.Position();
    const Scanner::Location location = in_.Locate(start);
    node.line = location.line;
    node.column = location.column;
    node.name = in_.Name("the name of an operation");
    in_.Expect("=");
    ReadOperator(node);
    ReadSignature(node);
    if (in_.Take('(')) in_.Items(')', [&] { node.operands.push_back(ReadOperand()); });
    node.placement = ReadPlacement();
    if (in_.ok()) in_.Check(start, linker_.Add(std::move(node)));
  }

  void ReadOperator(Node& node) {
    const size_t start = in_.Position();
    const std::string_view name = in_.Word();
    if (name.empty()) return in_.FailExpecting("an operator");
    const std::optional<Op> op = OpNamed(name);
    if (!op) return in_.Fail(start, "unknown operator {}", Excerpt(name));
    node.op = *op;
    const OpDef& def = Definition(*op);
    node.attributes.resize(def.attributes.size());
    if (in_.Take('{')) {
      while (in_.ok() && !in_.Take('}')) ReadNamedAttribute(def, node.attributes);
    }
    // Release 0.2.2 has no tags, and knows a result by its operation's name.
    if (*op == Op::kOutput && node.attributes[0].index() == 0) node.attributes[0] = node.name;
    for (size_t i = 0; i < def.attributes.size(); ++i) {
      if (def.attributes[i].presence == Presence::kRequired && node.attributes[i].index() == 0) {
        in_.Fail(start, "{} needs the attribute {}", def.name, def.attributes[i].name);
      }
    }
  }

  void ReadNamedAttribute(const OpDef& def, Attributes& attributes) {
    const size_t start = in_.Position();
    const std::string_view name = in_.Word();
    if (name.empty()) return in_.FailExpecting("an attribute or \"}\"");
    const auto found = std::ranges::find(def.attributes, name, &AttributeDef::name);
    if (found == def.attributes.end()) {
      return in_.Fail(start, "{} has no attribute {}; it has {}", def.name, Excerpt(name),
                      ListAttributes(def));
    }
    Attribute& value = attributes[found - def.attributes.begin()];
    if (value.index() != 0) return in_.Fail(start, "the attribute {} is given twice", name);
    in_.Expect("=");
    value = ReadAttribute(in_, found->kind);
    in_.Take(',');
  }

  void ReadSignature(Node& node) {
    if (!in_.Take(':')) {
      // Old files leave it out where the result is a seed.
      if (!Definition(node.op).signature.ends_with('E')) {
        in_.FailExpecting("a signature such as \": (T, T) -> T\"");
      }
      node.result = Type::Host(DType::kSeed);
      return;
    }
    node.variadic = in_.Take('[');
    if (node.variadic) {
      node.argument_types.push_back(ReadType(in_));
      in_.Expect("]");
    } else {
      in_.Expect("(");
      in_.Items(')', [&] { node.argument_types.push_back(ReadType(in_)); });
    }
    in_.Expect("->");
    node.result = ReadType(in_);
  }

  NodeId ReadOperand() {
    const size_t start = in_.Position();
    return in_.ValueOf(start, linker_.Operand(in_.Name("the name of an operand")));
  }

  Placement ReadPlacement() {
    const size_t start = in_.Position();
    if (!in_.Take('@')) in_.FailExpecting("a placement such as @Host(alice)");
    const std::string_view name = in_.Word();
    const auto* const kind = std::ranges::find(kPlacementNames, name);
    if (kind == std::end(kPlacementNames)) {
      in_.Fail(start, "unknown placement {}; expected Host, Replicated, Additive or Mirrored3",
               Excerpt(name));
      return {};
    }
    Placement placement{static_cast<Placement::Kind>(kind - kPlacementNames)};
    const size_t needed = placement.members().size();
    size_t count = 0;
    in_.Expect("(");
    in_.Items(')', [&] {
      const size_t at = in_.Position();
      const RoleId role = in_.ValueOf(at, linker_.Role(in_.Role()));
      if (count < needed) placement.roles[count] = role;
      ++count;
    });
    if (count != needed) {
      in_.Fail(start, "@{} takes {} role{}, not {}", name, needed, needed == 1 ? "" : "s", count);
    }
    return placement;
  }

  Scanner in_;
  Linker linker_;
};

}  // namespace

StatusOr<Graph> ParseText(std::string_view text, std::string_view file) {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) {
    return InvalidArgument("{}:1:1: the file is UTF-16; save it as UTF-8", file);
  }
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  return Parser(text, file).Parse();
}

std::optional<Type> ParseType(std::string_view text) {
  Scanner in(text, "");
  const Type type = ReadType(in);
  return in.ok() && in.AtEnd() ? std::optional(type) : std::nullopt;
}

}  // namespace moose
