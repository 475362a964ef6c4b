#pragma once

#include "compiler/disclosure.h"

namespace moose {

// Refuses a schedule with an unexplained message, and names its operation.
Status CheckDisclosures(const Graph& source, const Schedule& schedule);

}  // namespace moose
