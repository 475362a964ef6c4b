// What a front end builds a program from: typed operations that point at their operands.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "ir/graph.h"
#include "ir/status.h"

namespace moose {

// A placement that belongs to no graph.
struct Site {
  static StatusOr<Site> Create(Placement::Kind kind, std::vector<std::string> roles);

  Placement::Kind kind;
  std::vector<std::string> roles;
};

// From a role's old name to its new one.
using RoleMap = std::map<std::string, std::string>;

// Immutable and cheap to copy. It may be part of any number of programs.
class Expression {
 public:
  struct Operation {
    Op op;
    std::vector<Expression> operands;
    Attributes attributes;  // Those at the end may be left out.
    std::shared_ptr<const Site> site;
    std::string label;   // The operation is named `label_N`.
    std::string source;  // Where its author wrote it, such as "model.py:14".
    Type result;
    uint64_t serial = 0;  // Above those of its operands, and of all that was made before it.

    ~Operation();  // Does not recurse, however long the chain of operands.
  };

  // Checks the operands' types and works out the result's; see ResultType for `declared`.
  static StatusOr<Expression> Create(const Operation& operation,
                                     const std::optional<Type>& declared);

  const Operation* operator->() const { return operation_.get(); }
  const Operation& operator*() const { return *operation_; }

 private:
  explicit Expression(const Operation& checked);

  friend class Inliner;
  std::shared_ptr<Operation> operation_;
};

using NamedExpressions = std::vector<std::pair<std::string, Expression>>;

// The operations of `graph` as expressions. An Input whose argument `inputs` names is replaced by
// that expression, wherever it is placed; the others stay Inputs. Returns the operand of each
// Output under its tag, and each Save that no Output takes under its name.
StatusOr<NamedExpressions> Inline(Graph graph, const std::map<std::string, Expression>& inputs,
                                  const RoleMap& roles, const std::string& source);

// "IndexAxis" as "index_axis".
std::string SnakeCase(std::string_view name);

}  // namespace moose
