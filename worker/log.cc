#include "worker/log.h"

#include <absl/strings/str_replace.h>
#include <nlohmann/json.hpp>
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

bool as_json = false;

std::string Escaped(std::string_view text, std::string_view session_id) {
  const std::string session = session_id.empty() ? "" : fmt::format("session '{}': ", session_id);
  const std::string quoted = fmt::format("{:?}", session + std::string(text));
  return absl::StrReplaceAll(quoted.substr(1, quoted.size() - 2), {{"\\\"", "\""}});
}

std::string JsonFields(std::string_view text, std::string_view session_id) {
  nlohmann::json fields = {{"message", text}};
  if (!session_id.empty()) fields["session"] = session_id;
  const std::string object = fields.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  return object.substr(1, object.size() - 2);
}

}  // namespace

void LogAsJson() {
  as_json = true;
  Logger().set_pattern(R"({"time":"%Y-%m-%dT%H:%M:%S.%eZ","level":"%l",%v})",
                       spdlog::pattern_time_type::utc);
}

void LogLine(Severity severity, std::string_view text, std::string_view session_id) {
  constexpr spdlog::level::level_enum kLevels[] = {spdlog::level::info, spdlog::level::warn,
                                                   spdlog::level::err};
  text = text.substr(0, kMaxLineBytes);
  Logger().log(kLevels[static_cast<int>(severity)],
               as_json ? JsonFields(text, session_id) : Escaped(text, session_id));
}

}  // namespace moose
