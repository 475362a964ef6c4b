#include "worker/config_file.h"

#include <algorithm>

#include "ir/quoting.h"
#include "worker/toml.h"

namespace moose {
namespace {

StatusOr<std::string> TextOf(std::string_view key, const toml::node& value) {
  if (const auto text = value.value_exact<std::string>()) return *text;
  if (const auto number = value.value_exact<int64_t>()) return fmt::to_string(*number);
  if (const auto flag = value.value_exact<bool>()) return fmt::to_string(*flag);
  return InvalidArgument("line {}: {} must be a string, a whole number, true or false",
                         value.source().begin.line, Excerpt(key));
}

}  // namespace

StatusOr<std::map<std::string, std::vector<std::string>>> ParseConfig(std::string_view toml) try {
  std::map<std::string, std::vector<std::string>> flags;
  for (const auto& [key, value] : ParseToml(toml)) {
    std::string flag(key.str());
    std::ranges::replace(flag, '_', '-');
    if (flag != "peers" || !value.is_table()) {
      ASSIGN_OR_RETURN(flags[flag].emplace_back(), TextOf(flag, value));
      continue;
    }
    for (const auto& [identity, address] : *value.as_table()) {
      ASSIGN_OR_RETURN(const std::string text, TextOf(identity.str(), address));
      flags["peer"].push_back(fmt::format("{}={}", identity.str(), text));
    }
  }
  return flags;
} catch (const toml::parse_error& error) {
  return InvalidArgument("line {}: {}", error.source().begin.line, error.description());
}

}  // namespace moose
