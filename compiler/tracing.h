// From the expressions that a front end's function returns to a program.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/expression.h"

namespace moose {

// What floats become on a replicated placement, which can only hold fixed point.
inline constexpr Type kImplicitFixed{Family::kLogical, DType::kFixed128, Family::kOpen, 24, 40};

// A graph whose operations may remember where their author wrote them. That stays with the author:
// the program's text does not have it, so it neither reaches a worker nor changes the digest.
struct Traced {
  Graph graph;
  std::vector<std::string> sources;  // By line of the graph's text. Empty if it was not traced.

  // Puts the author's file and line wherever a message or report names a line of the graph's text.
  std::string Locate(std::string_view message) const;
};

// Keeps what the results depend on, each operation once, depth first. Result number k goes to an
// Output tagged `output_k` on its own placement, unless it is an Output. On a replicated placement
// constants become mirrored, and floats are kImplicitFixed from where they come in to where they
// leave. `file` is the name of the program in errors.
StatusOr<Traced> Trace(std::span<const Expression> results, const RoleMap& roles, std::string file);

}  // namespace moose
