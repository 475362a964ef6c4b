#include "choreographer/commands/progress_line.h"

#include <unistd.h>

#include <chrono>
#include <condition_variable>
#include <iostream>
#include <mutex>

namespace moose {
namespace {

constexpr int kQuietSeconds = 2;
constexpr char kClearLine[] = "\r\x1b[K";

void Update(Runtime& runtime, const std::string& session_id, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any stopped;
  const auto start = std::chrono::steady_clock::now();
  bool shown = false;
  for (int seconds = kQuietSeconds;; ++seconds) {
    stopped.wait_until(lock, stop, start + std::chrono::seconds(seconds), [] { return false; });
    if (stop.stop_requested()) break;
    const std::optional<double> done = runtime.Progress(session_id);
    std::cerr << kClearLine
              << (done ? fmt::format("{:.0f}% after {} s", 100 * *done, seconds)
                       : fmt::format("waiting for the parties, {} s", seconds));
    shown = true;
  }
  if (shown) std::cerr << kClearLine;
}

}  // namespace

ProgressLine::ProgressLine(Runtime& runtime, std::string session_id) {
  if (isatty(STDERR_FILENO) == 0) return;
  updates_ = std::jthread([&runtime, id = std::move(session_id)](const std::stop_token& stop) {
    Update(runtime, id, stop);
  });
}

}  // namespace moose
