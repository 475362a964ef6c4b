#pragma once

#include <string>
#include <string_view>

#include "ir/status.h"

namespace moose {

// Accepts only a plain `host:port`, with an IPv6 address in brackets. gRPC would take other text
// for a URI, and reach a Unix socket or a discovery service with it.
Status CheckEndpoint(std::string_view endpoint, bool encrypted);

// `localhost`, or a loopback address. No name is looked up.
bool IsLoopback(std::string_view host);

std::string JoinHostPort(std::string_view host, int port);

}  // namespace moose
