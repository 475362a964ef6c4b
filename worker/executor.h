#pragma once

#include <vector>

#include "compiler/plan.h"
#include "networking/rendezvous.h"
#include "worker/engine.h"

namespace moose {

struct PendingSave {
  Tensor value;
  NodeId origin;
  Dims stored_as;  // See Plan::Save.
};

struct Execution {
  NamedTensors outputs;
  std::vector<PendingSave> saves;
  int64_t bytes_sent = 0;
};

// Runs a plan on the calling thread. `feeds` are the Inputs and Loads, under their keys in Shapes
// and of the types that the plan was made for. Message keys start at `first_key`, and errors name
// operations of `source`.
StatusOr<Execution> Execute(const Plan& plan, const Graph& source, const NamedTensors& feeds,
                            const RunKeys& keys, Rendezvous& rendezvous, uint64_t first_key,
                            Activity& activity);

}  // namespace moose
