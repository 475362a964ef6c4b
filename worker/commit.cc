#include "worker/commit.h"

#include <set>

#include "worker/data_file.h"
#include "worker/inputs.h"
#include "worker/state/saving.h"

namespace moose {
namespace {

// Tells those who save that we have come this far, and if we do, waits for everyone else.
Status Meet(const Job& job, RoleId self, const std::set<RoleId>& savers, Rendezvous& rendezvous,
            uint64_t key) {
  for (const RoleId saver : savers) {
    if (saver != self) rendezvous.Send(saver, key, {});
  }
  rendezvous.Flush();
  for (RoleId peer = 0; peer < job.program->graph.roles.size() && savers.contains(self); ++peer) {
    if (peer != self) RETURN_IF_ERROR(rendezvous.Receive(peer, key).status());
  }
  return OkStatus();
}

}  // namespace

Status CheckSaves(const Job& job, const Plan& plan, Storage& storage) {
  const Graph& graph = job.program->graph;
  for (const Plan::Save& save : plan.saves) {
    const std::string_view key = FileString(job, save.origin, 0);
    Status status = CheckKeyFitsPlacement(key, graph[save.origin].placement.is_secret());
    if (status.ok()) status = storage.CheckSave(key, save.type);
    if (!status.ok()) return At(graph.Describe(save.origin), status);
  }
  return OkStatus();
}

Status Commit(const Job& job, RoleId self, const Handshake& handshake,
              const std::vector<PendingSave>& saves, Storage& storage, Rendezvous& rendezvous,
              uint64_t first_key) {
  const Graph& graph = job.program->graph;
  std::vector<std::pair<NodeId, Storage::Publish>> prepared;
  std::vector<std::pair<NodeId, SecretSave>> secrets;
  const auto prepare = [&](const PendingSave& save) -> StatusOr<Storage::Publish> {
    // Not the key that reached the Save: it may have come from another party's arguments.
    const std::string key(FileString(job, save.origin, 0));
    if (!graph[save.origin].placement.is_secret()) return storage.Prepare(key, save.value);
    ASSIGN_OR_RETURN(SecretSave secret,
                     SecretSave::Begin(graph, save, self, handshake.RunId(), key, storage));
    return secrets.emplace_back(save.origin, std::move(secret)).second.Prepare();
  };
  for (const PendingSave& save : saves) {
    StatusOr<Storage::Publish> publish = Metered("saving the file", [&] { return prepare(save); });
    if (!publish.ok()) return At(graph.Describe(save.origin), publish.status());
    prepared.emplace_back(save.origin, *std::move(publish));
  }

  std::set<RoleId> savers, keepers;
  for (const auto& [id, strings] : job.program->file_strings) {
    if (graph[id].op != Op::kSave) continue;
    const auto members = graph[id].placement.members();
    savers.insert(members.begin(), members.end());
    if (graph[id].placement.is_secret()) keepers.insert(members.begin(), members.end());
  }
  RETURN_IF_ERROR(Meet(job, self, savers, rendezvous, first_key));
  for (auto& [origin, publish] : prepared) RETURN_IF_ERROR(At(graph.Describe(origin), publish()));
  if (keepers.empty()) return OkStatus();
  RETURN_IF_ERROR(Meet(job, self, keepers, rendezvous, first_key + 1));
  for (auto& [origin, secret] : secrets)
    RETURN_IF_ERROR(At(graph.Describe(origin), secret.Settle()));
  return OkStatus();
}

}  // namespace moose
