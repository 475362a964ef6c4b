#pragma once

#include <string>

#include "networking/transport.h"
#include "worker/session_runner.h"

namespace moose {

inline constexpr char kStatusMethod[] = "/moose.v1.Status/Get";

// Answers every identity that the worker trusts. Call it before the transport starts.
void ServeStatus(Transport& transport, const SessionRunner& runner, std::string choreographer);

}  // namespace moose
