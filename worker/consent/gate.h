// The one way from a job to a worker's files.
#pragma once

#include <absl/functional/function_ref.h>

#include <condition_variable>
#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "worker/consent/audit_log.h"
#include "worker/consent/terms.h"

namespace moose {

// One job's view of the storage: the files that were approved for it, and no others.
class Grant : public Storage {
 public:
  // Puts in the audit log how the job ended.
  virtual void Finish(const StatusOr<PartyResult>& outcome) = 0;
};

// Thread-safe.
class ConsentGate {
 public:
  // `storage` is null for a worker without files, and `state` empty for one without that folder.
  static StatusOr<std::unique_ptr<ConsentGate>> Create(std::unique_ptr<Storage> storage,
                                                       const std::filesystem::path& state);
  ~ConsentGate();

  // A job that uses its role's files needs an approval, and its start is on disk when this
  // returns. Any other job is granted no file, and waits for no disk. The job must outlive the
  // grant. A refusal is meant for the submitter, and says what to do. `before_counting` is called
  // before one of a limited number of runs is spent, and its error ends the job.
  StatusOr<std::unique_ptr<Grant>> Admit(const Job& job,
                                         absl::FunctionRef<Status()> before_counting);

 private:
  class JobGrant;

  ConsentGate(std::unique_ptr<Storage> storage, std::filesystem::path state);

  Status Approve(const Job& job, absl::FunctionRef<Status()> before_counting);
  Status Refusal(const Job& job, const Terms& asked, const Status& why) const;
  std::string WhatLeaves(const Job& job, const std::string& digest);
  // For records that no run depends on: a failure is only logged.
  void Record(nlohmann::json record);
  void Warn(const Status& status);

  const bool has_files_;
  const std::unique_ptr<Storage> storage_;
  const std::filesystem::path state_;
  std::optional<AuditLog> audit_;
  std::mutex mutex_;  // Guards the next three.
  std::map<std::string, std::string> what_leaves_;
  absl::Time last_warning_ = absl::InfinitePast();
  bool closing_ = false;
  std::condition_variable closes_;
  std::thread syncer_;
};

}  // namespace moose
