#include "ir/formats.h"

#include "ir/binary.h"
#include "ir/memory.h"
#include "ir/quoting.h"
#include "ir/text.h"

namespace moose {

StatusOr<Format> FormatNamed(std::string_view name) {
  if (name == "textual") return Format::kTextual;
  if (name == "msgpack" || name == "binary") return Format::kMsgpack;
  if (name == "bincode") return Format::kBincode;
  return InvalidArgument("unknown format {}; expected textual, msgpack or bincode", Excerpt(name));
}

StatusOr<Graph> ReadGraph(std::string_view bytes, Format format, std::string_view file) {
  if (bytes.size() > kMaxProgramBytes) {
    return InvalidArgument("{}: the program is past the limit of 1 GiB", file);
  }
  return Metered(fmt::format("{}: reading the program", file), [&] {
    Charge(2 * bytes.size());  // For the file, and the strings that are copied from it.
    return format == Format::kTextual ? ParseText(bytes, file) : ReadBinary(bytes, format, file);
  });
}

StatusOr<std::string> WriteGraph(const Graph& graph, Format format, Release release) {
  if (format == Format::kTextual) return PrintText(graph);
  return WriteBinary(graph, format, release);
}

}  // namespace moose
