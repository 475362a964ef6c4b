// Session files: who plays each role, and optionally which program. They are Moose's TOML.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/options.h"
#include "ir/formats.h"
#include "networking/rendezvous.h"

namespace moose {

struct SessionFile {
  // Empty if the file names no program.
  std::filesystem::path program;
  Format format = Format::kTextual;
  // In file order. An identity is empty unless the file states it.
  std::vector<Member> members;
  Links links;
  // The file's name without its last extension, which is Moose's default session id.
  std::string default_session_id;
};

// `path` is what errors show. The program's path is left as it is written.
StatusOr<SessionFile> ParseSessionFile(std::string_view text, const std::filesystem::path& path);

// A relative program path counts from the working directory, as in Moose, or else, if there is no
// such file, from the session file's folder.
StatusOr<SessionFile> ReadSessionFile(const std::filesystem::path& path);

}  // namespace moose
