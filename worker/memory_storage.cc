#include "worker/memory_storage.h"

namespace moose {

StatusOr<Tensor> MemoryStorage::Load(std::string_view key, std::string_view query, DType dtype) {
  ASSIGN_OR_RETURN(Tensor value, Find(key));
  if (!query.empty()) {
    return InvalidArgument("{:?} is held in memory, but a query is for a CSV file", key);
  }
  if (value.dtype() != dtype) {
    return InvalidArgument("{:?} holds {}, not {}", key, Name(value.dtype()), Name(dtype));
  }
  return value;
}

StatusOr<Storage::Publish> MemoryStorage::Prepare(std::string_view key, const Tensor& value) {
  const Tensor copy(value.type(), Buffer::CopyOf(value.buffer().view()));
  return Publish([this, key = std::string(key), copy] {
    const std::lock_guard lock(mutex_);
    values_[key] = copy;
    return OkStatus();
  });
}

StatusOr<Storage::Reservation> MemoryStorage::Reserve(std::string_view key) {
  const std::lock_guard lock(mutex_);
  const auto [reserved, is_new] = reserved_.emplace(key);
  if (!is_new) return nullptr;
  return Reservation(this, [own = reserved](MemoryStorage* storage) {
    const std::lock_guard again(storage->mutex_);
    storage->reserved_.erase(own);
  });
}

StatusOr<Tensor> MemoryStorage::Find(std::string_view key) {
  const std::lock_guard lock(mutex_);
  const auto found = values_.find(std::string(key));
  if (found == values_.end()) return Error(StatusCode::kNotFound, "{:?}: {}", key, when_missing_);
  return found->second;
}

std::map<std::string, Tensor> MemoryStorage::TakeAll() {
  const std::lock_guard lock(mutex_);
  return std::exchange(values_, {});
}

}  // namespace moose
