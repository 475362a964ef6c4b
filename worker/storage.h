#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string_view>

#include "ir/status.h"
#include "ir/tensor.h"

namespace moose {

// What Load reads and Save writes at one party. Thread-safe.
class Storage {
 public:
  virtual ~Storage() = default;

  // The result has `dtype`.
  virtual StatusOr<Tensor> Load(std::string_view key, std::string_view query, DType dtype) = 0;

  // Whether Save would accept this key and type, so that a run can fail before it does its work.
  virtual Status CheckSave(std::string_view key, const TensorType& type) = 0;

  // Puts a prepared value in its place. Dropping it instead leaves the storage as it was.
  using Publish = std::function<Status()>;

  // Does all of a Save that needs room or time, so that a run can still fail with nothing changed.
  virtual StatusOr<Publish> Prepare(std::string_view key, const Tensor& value) = 0;

  // While it lasts, nobody else can reserve the key, in this process or another.
  using Reservation = std::shared_ptr<void>;

  // Null if the key is taken.
  virtual StatusOr<Reservation> Reserve(std::string_view key) = 0;

  // Replaces the value whole or not at all.
  Status Save(std::string_view key, const Tensor& value) {
    ASSIGN_OR_RETURN(Publish publish, Prepare(key, value));
    return publish();
  }
};

// `.npy`, `.csv` and `.shares` files beneath `root`, and nothing outside it.
StatusOr<std::unique_ptr<Storage>> OpenFolderStorage(const std::filesystem::path& root);

// Refuses everything, and names the flag that gives a worker a folder.
std::unique_ptr<Storage> NoStorage();

}  // namespace moose
