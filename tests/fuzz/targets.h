// Each way in which bytes from outside reach a parser of ours. scripts/fuzz runs them under
// libFuzzer, and the tests replay their seeds.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ir/status.h"

namespace moose::fuzz {

using Seeds = std::vector<std::string>;

struct Target {
  std::string_view name;
  // Whether the input was accepted. A finding ends the process.
  Status (*run)(std::string_view input);
  // Valid inputs, given some programs in the text format.
  Seeds (*seeds)(const Seeds& programs);
};

std::span<const Target> Targets();

// The examples' programs, and the files in `more`, if it is a folder.
Seeds SeedPrograms(const std::string& more = "");

// Parts an input into several values, in a way that survives insertions.
inline constexpr char kSeparator[] = "\n--\n";

Status RunPeerStream(std::string_view input);
Seeds PeerStreamSeeds(const Seeds& programs);
Status RunClientStream(std::string_view input);
Seeds ClientStreamSeeds(const Seeds& programs);
Status RunOnnx(std::string_view input);
Seeds OnnxSeeds(const Seeds& programs);
Status RunStateFolder(std::string_view input);
Seeds StateFolderSeeds(const Seeds& programs);

}  // namespace moose::fuzz
