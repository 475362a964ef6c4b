#pragma once

#include <string_view>

namespace moose {

// Nothing that we store has a float, and reading a large one as an integer is undefined. So reading
// any of them as a number throws.
template <typename Json>
Json ParseStoredJson(std::string_view text) {
  return Json::parse(text, [](int, typename Json::parse_event_t, Json& value) {
    if (value.is_number_float()) value = "not an integer";
    return true;
  });
}

}  // namespace moose
