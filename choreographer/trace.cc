#include "choreographer/trace.h"

#include <nlohmann/json.hpp>

namespace moose {

std::string TraceJson(const RunResult& result) {
  absl::Time origin = absl::InfiniteFuture();
  for (const auto& [role, stats] : result.stats) {
    if (!stats.trace.empty()) origin = std::min(origin, stats.trace.front().start);
  }
  nlohmann::json events = nlohmann::json::array();
  int party = 0;
  for (const auto& [role, stats] : result.stats) {
    ++party;
    events.push_back(
        {{"ph", "M"}, {"name", "process_name"}, {"pid", party}, {"args", {{"name", role}}}});
    for (const Span& span : stats.trace) {
      events.push_back({{"ph", "X"},
                        {"name", span.name},
                        {"pid", party},
                        {"tid", party},
                        {"ts", absl::ToDoubleMicroseconds(span.start - origin)},
                        {"dur", absl::ToDoubleMicroseconds(span.duration)}});
    }
  }
  return nlohmann::json{{"traceEvents", events}}.dump(-1, ' ', false,
                                                      nlohmann::json::error_handler_t::replace);
}

}  // namespace moose
