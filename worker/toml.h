#pragma once

#include <toml++/toml.h>

#include <memory>
#include <string>
#include <string_view>

namespace moose {

// Throws toml::parse_error. toml++ recurses once for each part of a dotted key, without a limit.
inline toml::table ParseToml(std::string_view text, const std::string& path = "") {
  constexpr int kMaxDotsInLine = 1000;
  toml::source_position at{1, 1};
  for (int dots = 0; const char c : text) {
    at.line += c == '\n';
    dots = c == '\n' ? 0 : dots + (c == '.');
    if (dots > kMaxDotsInLine) {
      throw toml::parse_error("a line has more than 1000 dots", at,
                              std::make_shared<const std::string>(path));
    }
  }
  return toml::parse(text, path);
}

}  // namespace moose
