#pragma once

#include "ir/graph.h"
#include "worker/executor.h"
#include "worker/state/share_file.h"
#include "worker/storage.h"

namespace moose {

// Replaces one party's part of a secret in two steps, so that whenever a party stops, one whole
// save is on disk at all three.
class SecretSave {
 public:
  // Refuses a key that another session is saving, since the parties might end with different ones.
  static StatusOr<SecretSave> Begin(const Graph& graph, const PendingSave& save, RoleId role,
                                    std::string sharing, std::string key, Storage& storage);

  // The file with the new part beside the old one.
  StatusOr<Storage::Publish> Prepare() const;
  // Once all parties have published that: the file with the new part alone.
  Status Settle();

 private:
  SecretSave(Storage& storage, std::string key) : storage_(&storage), key_(std::move(key)) {}

  Storage* storage_;
  std::string key_;
  std::vector<StoredPart> saves_;
  Storage::Reservation reservation_;
};

}  // namespace moose
