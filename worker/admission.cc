#include "worker/admission.h"

namespace moose {

Status Admission::Admit(Rendezvous& rendezvous, const MemoryEstimate& estimate) {
  const size_t bytes = session_bytes_ + estimate.plan + estimate.running;
  if (!reserved_.Resize(bytes)) {
    return DoesNotFit("the session", bytes + estimate.inputs, reserved_.bytes() + estimate.inputs);
  }
  // A peer that is done with one stage or handshake may go on to the next.
  rendezvous.AllowUnread(2 * (session_bytes_ + estimate.received));
  return OkStatus();
}

}  // namespace moose
