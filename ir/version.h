#pragma once

#include <string_view>

namespace moose {

std::string_view Version();

}  // namespace moose
