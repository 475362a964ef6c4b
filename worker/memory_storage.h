#pragma once

#include <map>
#include <mutex>
#include <set>
#include <string>

#include "worker/storage.h"

namespace moose {

// Holds any value under any key, for parties that run in one process. It knows no queries.
class MemoryStorage : public Storage {
 public:
  // `when_missing` is what the error says after a key that is not there.
  explicit MemoryStorage(std::string when_missing) : when_missing_(std::move(when_missing)) {}

  StatusOr<Tensor> Load(std::string_view key, std::string_view query, DType dtype) override;
  Status CheckSave(std::string_view, const TensorType&) override { return OkStatus(); }
  // Keeps a copy, since the value may be an argument that its caller goes on to change.
  StatusOr<Publish> Prepare(std::string_view key, const Tensor& value) override;
  StatusOr<Reservation> Reserve(std::string_view key) override;

  StatusOr<Tensor> Find(std::string_view key);
  std::map<std::string, Tensor> TakeAll();

 private:
  const std::string when_missing_;
  std::mutex mutex_;
  std::map<std::string, Tensor> values_;
  std::set<std::string> reserved_;
};

}  // namespace moose
