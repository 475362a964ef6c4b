#include "compiler/options.h"

#include <cmath>

namespace moose {

StatusOr<Links> LinksOf(double latency_ms, double megabits_per_second) {
  if (latency_ms == 0 && megabits_per_second == 0) return Links{};
  if (latency_ms >= 0 && latency_ms <= 1e4 && megabits_per_second >= 1e-3 &&
      megabits_per_second <= 1e6) {
    return Links{std::llround(latency_ms * 1e3), std::llround(megabits_per_second * 1e6)};
  }
  return InvalidArgument(
      "links have a latency_ms from 0 to 10000, and megabits_per_second from 0.001 to 1000000");
}

}  // namespace moose
