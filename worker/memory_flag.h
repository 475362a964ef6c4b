// The flag that both programs have for their memory budget.
#pragma once

#include <CLI/CLI.hpp>

#include "ir/memory.h"

namespace moose {

inline void AddMaxMemory(CLI::App& app) {
  constexpr size_t kLeast = size_t{16} << 20, kMost = size_t{1} << 50;
  app.add_option_function<size_t>(
         "--max-memory", SetMemoryLimit,
         "Refuse work past this much memory, such as 8GiB (default: 3/4 of what there is)")
      ->transform(CLI::AsSizeValue(/*kb_is_1000=*/true).description(""))
      ->check(CLI::Range(kLeast, kMost).description(""))
      ->type_name("SIZE");
}

}  // namespace moose
