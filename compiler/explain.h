#pragma once

#include <string>

#include "compiler/options.h"
#include "compiler/program.h"

namespace moose {

// Rounds and bytes for each source operation and party, and each kernel call with its algorithm.
StatusOr<std::string> Explain(const Program& program, const Shapes& shapes,
                              const CompileOptions& options);

}  // namespace moose
