// Users' text, written so that it stays text and the text format reads it back.
#pragma once

#include <string>
#include <string_view>

namespace moose {

constexpr bool IsDigit(char c) { return c >= '0' && c <= '9'; }
constexpr bool IsNameCharacter(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || IsDigit(c) || c == '_';
}
constexpr bool IsRoleCharacter(char c) {
  return IsNameCharacter(c) || c == '-' || c == '.' || c == ':';
}

bool IsUtf8(std::string_view text);

// In double quotes, with escapes for quotes, backslashes and control characters.
std::string Quote(std::string_view text);

// Quoted only if the grammar needs it.
std::string SpellName(std::string_view name);
std::string SpellRole(std::string_view role);

// For a message: quoted, and cut short if it is long.
std::string Excerpt(std::string_view text);

}  // namespace moose
