#include "ir/quoting.h"

#include <fmt/format.h>
#include <openssl/asn1.h>

#include <algorithm>

namespace moose {

bool IsUtf8(std::string_view text) {
  while (!text.empty()) {
    unsigned long code = 0;
    const int size = UTF8_getc(reinterpret_cast<const unsigned char*>(text.data()),
                               static_cast<int>(std::min<size_t>(text.size(), 4)), &code);
    if (size <= 0 || code > 0x10ffff) return false;
    text.remove_prefix(size);
  }
  return true;
}

std::string Quote(std::string_view text) {
  std::string quoted = "\"";
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    switch (c) {
      case '"': quoted += "\\\""; break;
      case '\\': quoted += "\\\\"; break;
      case '\n': quoted += "\\n"; break;
      case '\r': quoted += "\\r"; break;
      case '\t': quoted += "\\t"; break;
      default:
        if (byte < 0x20 || byte == 0x7f) {
          quoted += fmt::format("\\u{{{:x}}}", byte);
        } else {
          quoted += c;
        }
    }
  }
  return quoted + '"';
}

std::string SpellName(std::string_view name) {
  const bool bare = !name.empty() && std::ranges::all_of(name, IsNameCharacter);
  return bare && !IsDigit(name[0]) ? std::string(name) : Quote(name);
}

std::string SpellRole(std::string_view role) {
  const bool bare = !role.empty() && std::ranges::all_of(role, IsRoleCharacter);
  return bare ? std::string(role) : Quote(role);
}

std::string Excerpt(std::string_view text) {
  constexpr size_t kLongest = 64;
  if (text.size() <= kLongest) return Quote(text);
  size_t size = kLongest;
  while (size > 0 && (text[size] & 0xc0) == 0x80) --size;  // Not inside a character.
  return Quote(text.substr(0, size)) + "...";
}

}  // namespace moose
