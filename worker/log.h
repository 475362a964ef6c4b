// The worker's log, on standard error. Never pass it data, shares or keys.
#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <string_view>

namespace moose {

enum class Severity : uint8_t { kInfo, kWarning, kError };

// One line, whatever the text holds: control characters are escaped, and a long text is cut.
void LogLine(Severity severity, std::string_view text, std::string_view session_id = {});

// From now on each line is a JSON object. Call it before the process has a second thread.
void LogAsJson();

template <typename... Args>
void Log(Severity severity, fmt::format_string<Args...> format, const Args&... args) {
  LogLine(severity, fmt::vformat(format, fmt::make_format_args(args...)));
}

template <typename... Args>
void LogSession(std::string_view session_id, Severity severity, fmt::format_string<Args...> format,
                const Args&... args) {
  LogLine(severity, fmt::vformat(format, fmt::make_format_args(args...)), session_id);
}

}  // namespace moose
