#include "worker/plan_cache.h"

#include <algorithm>

#include "ir/crypto.h"

namespace moose {
namespace {

constexpr size_t kMostEntries = 256;
constexpr size_t kMostNodes = 8'000'000;

std::string KeyOf(const Program& program, const CompileOptions& options) {
  return program.digest + static_cast<char>(options.guard);
}

}  // namespace

std::string Digest(const Shapes& shapes) {
  Sha256 hash;
  for (const auto& [name, dims] : shapes) hash.AddField(name).AddField(ToString(dims));
  return hash.Finish();
}

std::shared_ptr<PlanCache::Entry> PlanCache::Touch(const std::string& program,
                                                   const std::string& shapes) {
  const std::lock_guard lock(mutex_);
  const auto found = std::ranges::find_if(entries_, [&](const auto& entry) {
    return entry->program == program && entry->digests.shapes == shapes;
  });
  if (found != entries_.end()) {
    entries_.splice(entries_.begin(), entries_, found);
    return entries_.front();
  }
  size_t kept = 0, nodes = 0;
  entries_.remove_if([&](const auto& entry) {
    nodes += entry->size;
    return ++kept >= kMostEntries || nodes > kMostNodes;
  });
  const auto& entry = entries_.emplace_front(std::make_shared<Entry>());
  entry->program = program;
  entry->digests.shapes = shapes;
  return entry;
}

StatusOr<std::shared_ptr<const Plan>> PlanCache::Get(const Program& program, const Shapes& shapes,
                                                     const CompileOptions& options, RoleId role) {
  const std::shared_ptr<Entry> entry = Touch(KeyOf(program, options), Digest(shapes));
  std::unique_lock compiling(entry->compiling);
  if (const auto found = entry->plans.find(role); found != entry->plans.end()) return found->second;

  ASSIGN_OR_RETURN(const Cpu cpu, ChosenCpu());
  std::shared_ptr<const Schedule> schedule = entry->schedule.lock();
  if (schedule == nullptr) {
    ASSIGN_OR_RETURN(Schedule compiled, Compile(program.graph, shapes, options));
    entry->schedule = schedule = std::make_shared<const Schedule>(std::move(compiled));
    const std::lock_guard lock(mutex_);
    entry->digests.plan = schedule->digest;
    entry->size = schedule->graph.size();
  }
  compiling.unlock();
  ASSIGN_OR_RETURN(Plan plan, MakePlan(program.graph, *schedule, role, cpu));
  compiling.lock();
  return entry->plans[role] = std::make_shared<const Plan>(std::move(plan));
}

PlanCache::Digests PlanCache::Latest(const Program& program, const CompileOptions& options) {
  const std::string key = KeyOf(program, options);
  const std::lock_guard lock(mutex_);
  const auto found = std::ranges::find(entries_, key, &Entry::program);
  return found == entries_.end() ? Digests{} : (*found)->digests;
}

}  // namespace moose
