// libFuzzer's entry points. It leaves flags with two dashes to us:
//   moose-fuzz --list
//   moose-fuzz --target=NAME --seed=CORPUS [--programs=FOLDER]   writes the target's seeds
//   moose-fuzz --target=NAME CORPUS [libFuzzer's flags]
#include <algorithm>
#include <cstdlib>

#include "ir/memory.h"
#include "tests/fuzz/targets.h"
#include "worker/files.h"

namespace {

const moose::fuzz::Target* target = nullptr;

}  // namespace

extern "C" int LLVMFuzzerInitialize(const int* argc, char*** argv) {
  using namespace moose;
  const auto flag = [&](std::string_view prefix) -> std::string {
    for (const std::string_view argument : std::span(*argv, *argc)) {
      if (argument.starts_with(prefix)) return std::string(argument.substr(prefix.size()));
    }
    return "";
  };
  const auto found = std::ranges::find(fuzz::Targets(), flag("--target="), &fuzz::Target::name);
  if (found == fuzz::Targets().end()) {
    for (const fuzz::Target& each : fuzz::Targets()) fmt::print("{}\n", each.name);
    std::exit(flag("--target=").empty() ? 0 : 2);
  }
  target = &*found;
  if (const std::string corpus = flag("--seed="); !corpus.empty()) {
    int count = 0;
    for (const std::string& seed : target->seeds(fuzz::SeedPrograms(flag("--programs=")))) {
      MOOSE_CHECK(WriteFile(fmt::format("{}/seed-{}", corpus, count++), seed).ok());
    }
    std::exit(0);
  }
  // Far below libFuzzer's limits, so that whatever escapes the budget is a finding.
  SetMemoryLimit(size_t{128} << 20);
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  target->run({data, size}).IgnoreError();
  return 0;
}
