// Files change only once every party has finished and has its own on disk, so a failed run leaves
// them as they were.
#pragma once

#include "worker/executor.h"
#include "worker/handshake.h"

namespace moose {

// So that a run can fail before it does its work.
Status CheckSaves(const Job& job, const Plan& plan, Storage& storage);

// Every party calls it, with or without saves. It uses two message keys from `first_key` on.
Status Commit(const Job& job, RoleId self, const Handshake& handshake,
              const std::vector<PendingSave>& saves, Storage& storage, Rendezvous& rendezvous,
              uint64_t first_key);

}  // namespace moose
