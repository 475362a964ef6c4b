#pragma once

#include <string>

namespace moose {

// The operator table as Markdown, with costs that are counted on compiled programs.
std::string OperatorReference();

}  // namespace moose
