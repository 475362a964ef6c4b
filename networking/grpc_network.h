#pragma once

#include <memory>

#include "networking/rendezvous.h"
#include "networking/transport.h"

namespace moose {

// Reaches each peer over one long-lived link, which either end dials when a run first needs it.
class GrpcNetwork : public Network {
 public:
  // Made before the transport starts, and shuts it down when destroyed.
  static std::unique_ptr<GrpcNetwork> Create(Transport& transport);

  // Aborts every run, those joined later too, because this worker is shutting down.
  virtual void Leave() = 0;
};

}  // namespace moose
