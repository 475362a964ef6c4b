// Passes are tested text in, text out.
#pragma once

#include <string>
#include <string_view>

#include "ir/formats.h"

namespace moose {

inline Graph FromText(std::string_view text) {
  return ReadGraph(text, Format::kTextual, "f").value();
}

// With a line break in front, like the raw strings that it is compared with; or the error.
inline std::string ToText(const StatusOr<Graph>& graph) {
  return graph.ok() ? "\n" + WriteGraph(*graph, Format::kTextual).value() : Message(graph.status());
}

}  // namespace moose
