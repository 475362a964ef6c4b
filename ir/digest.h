#pragma once

#include <string>

#include "ir/graph.h"

namespace moose {

// SHA-256 of everything that a graph means, and of nothing about its layout or file.
std::string Digest(const Graph& graph);

}  // namespace moose
