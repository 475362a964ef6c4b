#include "worker/program_cache.h"

#include <algorithm>

namespace moose {
namespace {

constexpr size_t kMaxPrograms = 256;
constexpr size_t kMaxFileBytes = size_t{256} << 20;

}  // namespace

std::shared_ptr<const Program> ProgramCache::Find(const std::string& fingerprint) {
  const std::lock_guard lock(mutex_);
  const auto found = std::ranges::find(entries_, fingerprint, &Entry::fingerprint);
  if (found == entries_.end()) return nullptr;
  entries_.splice(entries_.begin(), entries_, found);
  return found->program;
}

StatusOr<std::shared_ptr<const Program>> ProgramCache::Add(ProgramFile file) {
  std::string fingerprint = file.Fingerprint();
  if (auto known = Find(fingerprint)) return known;
  ASSIGN_OR_RETURN(auto program, Program::Create(std::move(file)));
  const std::lock_guard lock(mutex_);
  entries_.push_front({std::move(fingerprint), program});
  file_bytes_ += program->file.bytes.size();
  while (entries_.size() > kMaxPrograms || (file_bytes_ > kMaxFileBytes && entries_.size() > 1)) {
    file_bytes_ -= entries_.back().program->file.bytes.size();
    entries_.pop_back();
  }
  return program;
}

}  // namespace moose
