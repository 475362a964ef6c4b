#include "compiler/expression.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <atomic>
#include <set>

#include "compiler/passes.h"
#include "compiler/signatures.h"
#include "ir/names.h"
#include "ir/quoting.h"
#include "ir/text.h"

namespace moose {

StatusOr<Site> Site::Create(Placement::Kind kind, std::vector<std::string> roles) {
  const size_t wanted = Placement{kind}.members().size();
  if (roles.size() != wanted) {
    return InvalidArgument("a {} placement has {} members, not {}",
                           kPlacementNames[static_cast<int>(kind)], wanted, roles.size());
  }
  for (const std::string& role : roles) {
    if (role.empty() || role.size() > kMaxNameBytes) {
      return InvalidArgument("a role's name must have from 1 to {} bytes", kMaxNameBytes);
    }
    if (std::ranges::count(roles, role) > 1) {
      return InvalidArgument("the members of a placement must differ, but {} is repeated",
                             SpellRole(role));
    }
  }
  return Site{kind, std::move(roles)};
}

Expression::Operation::~Operation() {
  while (!operands.empty()) {
    const std::shared_ptr<Operation> last = std::move(operands.back().operation_);
    operands.pop_back();
    if (last.use_count() != 1) continue;
    std::ranges::move(std::exchange(last->operands, {}), std::back_inserter(operands));
  }
}

Expression::Expression(const Operation& checked)
    : operation_(std::make_shared<Operation>(checked)) {
  static std::atomic<uint64_t> made = 0;
  operation_->serial = made++;
}

StatusOr<Expression> Expression::Create(const Operation& operation,
                                        const std::optional<Type>& declared) {
  absl::InlinedVector<Type, 4> types;
  for (const Expression& operand : operation.operands) types.push_back(operand->result);
  Expression expression(operation);
  Operation& own = *expression.operation_;
  ASSIGN_OR_RETURN(own.result, ResultType(own.op, types, declared));
  const OpDef& def = Definition(own.op);
  own.attributes.resize(def.attributes.size());
  for (size_t i = 0; i < def.attributes.size(); ++i) {
    if (def.attributes[i].presence == Presence::kRequired && own.attributes[i].index() == 0) {
      return InvalidArgument("{} needs the attribute {}", def.name, def.attributes[i].name);
    }
  }
  return expression;
}

// Takes a checked graph's types as they are: its author may have used more than the logical ones.
class Inliner {
 public:
  Inliner(const Graph& graph, const RoleMap& roles, const std::string& source)
      : graph_(graph), roles_(roles), source_(source) {}

  Status Bind(const Node& input, const Expression& value) {
    const Type& given = value->result;
    const Type& wanted = input.result;
    const bool same_precision =
        wanted.family != Family::kLogical ||
        (given.integral == wanted.integral && given.fractional == wanted.fractional);
    if (given.dtype != wanted.dtype || !same_precision) {
      return InvalidArgument("the input {} is {}, but must be {}",
                             Excerpt(input.Get<std::string>("arg_name")), ToString(given),
                             ToString(wanted));
    }
    values_.push_back(value);
    return OkStatus();
  }

  Status Copy(const Node& node) {
    if (node.op == Op::kSend || node.op == Op::kReceive || node.op == Op::kDraw) {
      return InvalidArgument("{} has been lowered; only its source can be inlined", graph_.file);
    }
    Expression::Operation operation{.op = node.op,
                                    .attributes = node.attributes,
                                    .label = SnakeCase(Name(node.op)),
                                    .source = source_,
                                    .result = node.result};
    if (node.result.dtype == DType::kShape) operation.result = LogicalType(DType::kShape);
    for (const NodeId operand : node.operands) operation.operands.push_back(values_[operand]);
    ASSIGN_OR_RETURN(operation.site, SiteOf(node.placement));
    values_.push_back(Expression(operation));
    return OkStatus();
  }

  const Expression& operator[](NodeId id) const { return values_[id]; }

 private:
  StatusOr<std::shared_ptr<const Site>> SiteOf(const Placement& placement) {
    std::shared_ptr<const Site>& site = sites_[{placement.kind, placement.roles}];
    if (site != nullptr) return site;
    std::vector<std::string> names;
    for (const RoleId role : placement.members()) {
      const auto renamed = roles_.find(graph_.roles[role]);
      names.push_back(renamed == roles_.end() ? graph_.roles[role] : renamed->second);
    }
    ASSIGN_OR_RETURN(Site created, Site::Create(placement.kind, std::move(names)));
    return site = std::make_shared<Site>(std::move(created));
  }

  const Graph& graph_;
  const RoleMap& roles_;
  const std::string& source_;
  std::vector<Expression> values_;
  std::map<std::pair<Placement::Kind, std::array<RoleId, 3>>, std::shared_ptr<const Site>> sites_;
};

StatusOr<NamedExpressions> Inline(Graph graph, const std::map<std::string, Expression>& inputs,
                                  const RoleMap& roles, const std::string& source) {
  ASSIGN_OR_RETURN(graph, SortTopologically(std::move(graph)));
  Inliner inliner(graph, roles, source);
  std::set<std::string> bound;
  std::vector<bool> used(graph.size());
  for (const Node& node : graph.nodes) {
    for (const NodeId operand : node.operands) used[operand] = true;
    const auto input =
        node.op == Op::kInput ? inputs.find(node.Get<std::string>("arg_name")) : inputs.end();
    if (input != inputs.end()) bound.insert(input->first);
    RETURN_IF_ERROR(input == inputs.end() ? inliner.Copy(node) : inliner.Bind(node, input->second));
  }
  for (const auto& [name, value] : inputs) {
    if (bound.contains(name)) continue;
    return InvalidArgument("{} has no Input named {}", graph.file, Excerpt(name));
  }
  NamedExpressions results;
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    if (node.op == Op::kOutput && node.operands.size() == 1) {
      results.emplace_back(node.Get<std::string>("tag"), inliner[node.operands[0]]);
    } else if (node.op == Op::kSave && !used[id]) {
      results.emplace_back(node.name, inliner[id]);
    }
  }
  return results;
}

std::string SnakeCase(std::string_view name) {
  std::string snake;
  for (size_t i = 0; i < name.size(); ++i) {
    if (i > 0 && absl::ascii_isupper(name[i]) && absl::ascii_islower(name[i - 1])) snake += '_';
    snake += absl::ascii_tolower(name[i]);
  }
  return snake;
}

}  // namespace moose
