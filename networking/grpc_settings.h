// Where we depart from gRPC's defaults, and what its errors mean.
#pragma once

#include <grpcpp/grpcpp.h>

#include <memory>
#include <string>

#include "ir/status.h"

namespace moose {

// The settings that hold for the whole process. Call it before any other use of gRPC.
void PrepareProcessForGrpc();

// A channel with a connection of its own.
std::shared_ptr<grpc::Channel> NewChannel(
    const std::string& endpoint, const std::shared_ptr<grpc::ChannelCredentials>& credentials);

// `port` receives the real port when the server is built.
void ConfigureServer(grpc::ServerBuilder& builder, const std::string& address,
                     const std::shared_ptr<grpc::ServerCredentials>& credentials, int* port);

// Says why a call to `endpoint` was not accepted, and what to do about it.
Status ExplainDialFailure(const grpc::Status& status, const std::string& endpoint, bool encrypted);

}  // namespace moose
