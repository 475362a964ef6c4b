// Moose's msgpack and bincode files: see docs/text-format.md. Others reach them through
// ir/formats.h.
#pragma once

#include <string>
#include <string_view>

#include "ir/formats.h"

namespace moose {

StatusOr<Graph> ReadBinary(std::string_view bytes, Format format, std::string_view file);
StatusOr<std::string> WriteBinary(const Graph& graph, Format format, Release release);

}  // namespace moose
