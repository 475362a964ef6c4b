#include <iostream>

#include "choreographer/commands/commands.h"
#include "choreographer/commands/inputs.h"

namespace moose {

Status StatsCommand(const ProgramFlags& flags, std::string (*table)(const Graph&, bool),
                    bool broken_down) {
  ASSIGN_OR_RETURN(const Graph graph, ReadGraphFile(flags));
  std::cout << table(graph, broken_down);
  return OkStatus();
}

}  // namespace moose
