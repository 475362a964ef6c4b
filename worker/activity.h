// What a party is doing in a session: for `moose status`, the progress line and `--trace`.
// It holds names of operations and times, and never a value.
#pragma once

#include <absl/time/clock.h>

#include <atomic>
#include <string>
#include <vector>

namespace moose {

struct Span {
  std::string name;
  absl::Time start;
  absl::Duration duration;
};

struct SessionState {
  std::string id, role, submitter, program;
  double seconds = 0;
  double progress = 0;  // The share of its plan's steps that are done.
};

// Only the progress may be read by a second thread.
class Activity {
 public:
  explicit Activity(bool tracing) : tracing_(tracing) {}

  double progress() const { return progress_.load(std::memory_order_relaxed); }
  void set_progress(double done) { progress_.store(done, std::memory_order_relaxed); }

  bool tracing() const { return tracing_; }
  // Ends the span before, unless that has the same name.
  void Begin(std::string_view name);
  std::vector<Span> Finish();

 private:
  bool tracing_;
  std::atomic<double> progress_ = 0;
  std::vector<Span> spans_;
};

}  // namespace moose
