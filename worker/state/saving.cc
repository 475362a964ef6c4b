#include "worker/state/saving.h"

#include "compiler/lowering.h"
#include "ir/quoting.h"

namespace moose {

StatusOr<SecretSave> SecretSave::Begin(const Graph& graph, const PendingSave& save, RoleId role,
                                       std::string sharing, std::string key, Storage& storage) {
  SecretSave own(storage, std::move(key));
  ASSIGN_OR_RETURN(own.reservation_, storage.Reserve(own.key_));
  if (own.reservation_ == nullptr) {
    return Error(StatusCode::kAborted, "{} is already being saved", Excerpt(own.key_));
  }
  const StatusOr<Tensor> file = storage.Load(own.key_, "", DType::kUint8);
  if (!file.ok() && file.status().code() != StatusCode::kNotFound) return file.status();
  if (file.ok()) {
    // A damaged file is replaced, but not one that a later release could still read.
    StatusOr<std::vector<StoredPart>> earlier = DecodeShareFile(*file);
    if (earlier.status().code() == StatusCode::kUnimplemented) {
      return At(Excerpt(own.key_), earlier.status());
    }
    if (earlier.ok()) own.saves_ = *std::move(earlier);
  }
  const Node& node = graph[save.origin];
  const auto [first, second] = OtherMembers(node.placement, role);
  own.saves_.push_back({.sharing = std::move(sharing),
                        .value = fmt::to_string(save.origin),
                        .type = ToString(StoredType::Of(save.stored_as).type()),
                        .signed_bits = static_cast<int>(save.stored_as.back()),
                        .holder = graph.roles[role],
                        .others = {graph.roles[first], graph.roles[second]},
                        .parts = save.value});
  return own;
}

StatusOr<Storage::Publish> SecretSave::Prepare() const {
  return storage_->Prepare(key_, EncodeShareFile(saves_));
}

Status SecretSave::Settle() {
  saves_.back().settled = true;
  return storage_->Save(key_, EncodeShareFile({saves_.back()}));
}

}  // namespace moose
