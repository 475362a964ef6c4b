// Computations as files: the text format, and Moose's two binary formats.
#pragma once

#include <string>
#include <string_view>

#include "ir/graph.h"
#include "ir/status.h"

namespace moose {

inline constexpr int64_t kMaxProgramBytes = int64_t{1} << 30;

enum class Format : uint8_t { kTextual, kMsgpack, kBincode };

// The release of Moose that a binary file is for: 0.2.2 has neither Select nor tags on Outputs.
enum class Release : uint8_t { kLatest, k022 };

// "textual", "msgpack" (or "binary", as session files say) or "bincode".
StatusOr<Format> FormatNamed(std::string_view name);

// `file` is the name that errors show. Checks syntax, attributes and that no name is defined
// twice. Operands may be undefined or defined later, and signatures are not checked.
StatusOr<Graph> ReadGraph(std::string_view bytes, Format format, std::string_view file);

// ReadGraph reads back whatever this writes. Only the binary formats can fail, on what Moose lacks.
StatusOr<std::string> WriteGraph(const Graph& graph, Format format,
                                 Release release = Release::kLatest);

}  // namespace moose
