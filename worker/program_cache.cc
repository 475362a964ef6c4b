#include "worker/program_cache.h"

#include <algorithm>

#include "ir/footprint.h"

namespace moose {
namespace {

constexpr size_t kMaxPrograms = 256;
constexpr size_t kPartOfMemory = 16;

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
  const size_t room = MemoryLimit() / kPartOfMemory;
  const size_t bytes =
      program->file.name.size() + program->file.bytes.size() + Footprint(program->graph);
  if (bytes > room) return program;
  const std::lock_guard lock(mutex_);
  entries_.push_front({std::move(fingerprint), program});
  entries_.front().memory.Force(bytes);
  bytes_ += bytes;
  while (entries_.size() > kMaxPrograms || bytes_ > room) {
    bytes_ -= entries_.back().memory.bytes();
    entries_.pop_back();
  }
  return program;
}

}  // namespace moose
