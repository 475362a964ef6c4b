#include "worker/plan_cache.h"

#include <algorithm>
#include <chrono>

#include "ir/crypto.h"
#include "ir/interruption.h"

namespace moose {
namespace {

constexpr size_t kMostEntries = 256;
constexpr size_t kPartOfMemory = 8;

std::string KeyOf(const Program& program, const CompileOptions& options) {
  return fmt::format("{} {} {} {}", program.digest, static_cast<int>(options.guard),
                     options.links.microseconds, options.links.bits_per_second);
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
    return entry->program == program && entry->shapes == shapes;
  });
  if (found != entries_.end()) {
    entries_.splice(entries_.begin(), entries_, found);
    return entries_.front();
  }
  if (entries_.size() == kMostEntries) entries_.pop_back();
  const auto& entry = entries_.emplace_front(std::make_shared<Entry>());
  entry->program = program;
  entry->shapes = shapes;
  return entry;
}

std::shared_ptr<const SizedPlan> PlanCache::Find(const Entry& entry, RoleId role) {
  const std::lock_guard lock(mutex_);
  const auto found = entry.plans.find(role);
  return found == entry.plans.end() ? nullptr : found->second;
}

void PlanCache::Keep(Entry& entry, RoleId role, std::shared_ptr<const SizedPlan> plan) {
  const std::lock_guard lock(mutex_);
  const size_t bytes = entry.memory.bytes() + plan->memory.plan;
  size_t room = MemoryLimit() / kPartOfMemory;
  if (bytes > room || !entry.plans.emplace(role, std::move(plan)).second) return;
  entry.memory.Force(bytes);
  entries_.remove_if([&](const auto& kept) {
    if (kept->memory.bytes() > room) return true;
    room -= kept->memory.bytes();
    return false;
  });
}

StatusOr<std::shared_ptr<const SizedPlan>> PlanCache::Get(const Program& program,
                                                          const Shapes& shapes,
                                                          const CompileOptions& options,
                                                          RoleId role) {
  const std::shared_ptr<Entry> entry = Touch(KeyOf(program, options), Digest(shapes));
  if (auto plan = Find(*entry, role)) return plan;
  std::unique_lock compiling(entry->compiling, std::defer_lock);
  while (!compiling.try_lock_for(std::chrono::milliseconds(50))) Checkpoint();
  if (auto plan = Find(*entry, role)) return plan;

  return Metered("compiling the program", [&]() -> StatusOr<std::shared_ptr<const SizedPlan>> {
    ASSIGN_OR_RETURN(const Cpu cpu, ChosenCpu());
    std::shared_ptr<const Schedule> schedule = entry->schedule.lock();
    if (schedule == nullptr) {
      ASSIGN_OR_RETURN(Schedule compiled, Compile(program.graph, shapes, options));
      entry->schedule = schedule = std::make_shared<const Schedule>(std::move(compiled));
    }
    compiling.unlock();
    Checkpoint();
    ASSIGN_OR_RETURN(Plan plan, MakePlan(program.graph, *schedule, role, cpu));
    const MemoryEstimate memory = EstimateMemory(*schedule, plan, role);
    auto sized = std::make_shared<const SizedPlan>(SizedPlan{std::move(plan), memory});
    Keep(*entry, role, sized);
    return sized;
  });
}

PlanCache::Guess PlanCache::Latest(const Program& program, const CompileOptions& options,
                                   RoleId role) {
  const std::string key = KeyOf(program, options);
  const std::lock_guard lock(mutex_);
  const auto found = std::ranges::find(entries_, key, &Entry::program);
  if (found == entries_.end() || !(*found)->plans.contains(role)) return {};
  const SizedPlan& plan = *(*found)->plans.at(role);
  return {{(*found)->shapes, plan.digest}, plan.memory};
}

}  // namespace moose
