#pragma once

#include <string>

#include "models/import.h"

namespace moose {

struct ImportFlags {
  std::string model;
  std::string program;  // Empty for standard output.
  std::string weights;  // Empty for a program that holds them.
  ImportOptions options;
};

Status ImportCommand(const ImportFlags& flags);

}  // namespace moose
