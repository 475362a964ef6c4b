// From flags to programs, arguments and folders.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "choreographer/commands/commands.h"
#include "compiler/program.h"
#include "worker/engine.h"
#include "worker/session_file.h"
#include "worker/storage.h"

namespace moose {

// The graph as it is written, which need not be a whole program.
StatusOr<Graph> ReadGraphFile(const ProgramFlags& flags);
StatusOr<std::shared_ptr<const Program>> ReadProgram(const ProgramFlags& flags);
// Without a path in `flags`, the program that the session file names.
StatusOr<std::shared_ptr<const Program>> ReadProgram(ProgramFlags flags, const SessionFile& session,
                                                     const std::string& session_path);

// "2x3" or "2,3"; "scalar" for rank 0.
StatusOr<Dims> ParseExtents(std::string_view text);

// Refuses a name that is neither an Input's argument nor a Load or a Select.
Status CheckShapeNames(const Graph& graph, const Shapes& shapes);

// Each is a .npy or .csv file, or else a number, extents or text, as its Input's type asks.
// Leaves out the arguments that no result depends on.
StatusOr<NamedTensors> ReadArguments(const Program& program, const InputFlags& flags);

StatusOr<std::map<std::string, std::shared_ptr<Storage>>> OpenFolders(const Program& program,
                                                                      const Assignments& folders);

}  // namespace moose
