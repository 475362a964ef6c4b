#pragma once

#include "ir/memory.h"
#include "worker/engine.h"
#include "worker/state/loading.h"

namespace moose {

// What one party brings to a run: its arguments and what it loads, under their keys in Shapes.
struct Inputs {
  NamedTensors values;
  Shapes shapes;
  StoredParts stored;  // The parties have yet to choose among these.
  Reservation memory;
};

StatusOr<Inputs> ReadInputs(const Job& job, RoleId role, Storage& storage);

// The key of a Load or Save (`index` 0), or a Load's query (1), given the arguments.
std::string_view FileString(const Job& job, NodeId operation, int index);

}  // namespace moose
