// The text format: see docs/text-format.md. Others reach it through ir/formats.h.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "ir/graph.h"
#include "ir/status.h"

namespace moose {

StatusOr<Graph> ParseText(std::string_view text, std::string_view file);
std::string PrintText(const Graph& graph);

// The inverse of ToString(Type).
std::optional<Type> ParseType(std::string_view text);

// "@Host(alice)", with quotes where a role needs them.
std::string PrintPlacement(const Graph& graph, const Placement& placement);

// In the order of Placement::Kind.
inline constexpr std::string_view kPlacementNames[] = {"Host", "Replicated", "Additive",
                                                       "Mirrored3"};

}  // namespace moose
