#include "worker/log.h"

#include <absl/strings/str_replace.h>
#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

namespace moose {
namespace {

constexpr size_t kMaxLineBytes = 8192;

spdlog::logger& Logger() {
  static spdlog::logger& logger = []() -> spdlog::logger& {
    // Never destroyed: a session may still log while the process exits.
    auto* made = new spdlog::logger("moose", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    made->set_pattern("%Y-%m-%dT%H:%M:%S.%eZ %l %v", spdlog::pattern_time_type::utc);
    return *made;
  }();
  return logger;
}

}  // namespace

void LogLine(Severity severity, std::string_view text) {
  constexpr spdlog::level::level_enum kLevels[] = {spdlog::level::info, spdlog::level::warn,
                                                   spdlog::level::err};
  const std::string quoted = fmt::format("{:?}", text.substr(0, kMaxLineBytes));
  Logger().log(kLevels[static_cast<int>(severity)],
               absl::StrReplaceAll(quoted.substr(1, quoted.size() - 2), {{"\\\"", "\""}}));
}

}  // namespace moose
