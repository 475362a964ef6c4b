#pragma once

#include "compiler/schedule.h"

namespace moose {

// How long a run takes from its handshake on, if only its messages take time. `links` are stated.
int64_t PredictMicroseconds(const Schedule& schedule, const Links& links);

}  // namespace moose
