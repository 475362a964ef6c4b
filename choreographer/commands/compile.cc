#include <unistd.h>

#include <algorithm>
#include <iostream>

#include "choreographer/commands/commands.h"
#include "choreographer/commands/inputs.h"
#include "compiler/passes.h"
#include "worker/files.h"

namespace moose {

Status CompileCommand(const CompileFlags& flags) {
  if (flags.output.empty() && flags.output_format != Format::kTextual && isatty(STDOUT_FILENO)) {
    return InvalidArgument("a binary format is not for a terminal; name a file with -o");
  }
  const std::vector<std::string> passes = flags.passes.value_or(DefaultPasses());
  ASSIGN_OR_RETURN(Graph graph, ReadGraphFile(flags.program));
  RETURN_IF_ERROR(CheckShapeNames(graph, flags.shapes));
  ASSIGN_OR_RETURN(
      graph, RunPasses(std::move(graph), passes, flags.shapes, flags.program.options, std::cout));

  // The program's text would spoil a drawing that is piped to `dot`, and would repeat a last dump.
  const bool passes_printed =
      std::ranges::count(passes, "print") > 0 || (!passes.empty() && passes.back() == "dump");
  if (flags.output.empty() && passes_printed) return OkStatus();
  ASSIGN_OR_RETURN(const std::string bytes, WriteGraph(graph, flags.output_format));
  if (!flags.output.empty()) return WriteFile(flags.output, bytes);
  std::cout << bytes;
  return OkStatus();
}

}  // namespace moose
