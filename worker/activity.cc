#include "worker/activity.h"

namespace moose {
namespace {

constexpr size_t kMostSpans = 200'000;
constexpr size_t kLongestName = 120;

}  // namespace

void Activity::Begin(std::string_view name) {
  if (!tracing_) return;
  name = spans_.size() + 1 < kMostSpans ? name.substr(0, kLongestName)
                                        : "the rest, which is not traced";
  if (!spans_.empty() && spans_.back().name == name) return;
  const absl::Time now = absl::Now();
  if (!spans_.empty()) spans_.back().duration = now - spans_.back().start;
  spans_.push_back({std::string(name), now});
}

std::vector<Span> Activity::Finish() {
  if (!spans_.empty()) spans_.back().duration = absl::Now() - spans_.back().start;
  return std::move(spans_);
}

}  // namespace moose
