// A worker's state folder. An input is the contents of its files, in the order of their paths.
#include <absl/strings/str_split.h>
#include <nlohmann/json.hpp>

#include "tests/fuzz/targets.h"
#include "tests/support/program_text.h"
#include "tests/temp_folder.h"
#include "worker/consent/approvals.h"
#include "worker/consent/audit_log.h"
#include "worker/consent/refusals.h"

namespace moose::fuzz {
namespace {

namespace fs = std::filesystem;

// With an approval, a refused program and an audit log.
struct State {
  State() {
    test::ProgramText text;
    text.Output(text.Input(test::Reals({1}), "alice", test::kReal), "y", "alice");
    const auto program = text.Parse().value();
    asked = Terms::AskedBy({.program = program,
                            .members = {{"alice", "alice"}},
                            .submitter = "analyst",
                            .role = "alice"})
                .value();
    const TempFolder folder;
    AuditLog log(folder.path());
    MOOSE_CHECK(Approvals(folder.path()).Add({.terms = asked, .max_runs = 2}).ok() &&
                KeepRefused(folder.path(), asked, program->file).ok() &&
                log.Append({{"event", "started"}}).ok() && log.Sync().ok() &&
                log.Append({{"event", "finished"}}).ok());
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder.path())) {
      const std::string name = entry.path().lexically_relative(folder.path());
      if (entry.is_regular_file()) files[name] = folder.Read(name);
    }
  }

  Terms asked;
  std::map<std::string, std::string> files;
};

const State& GoodState() {
  static const State state;
  return state;
}

}  // namespace

Status RunStateFolder(std::string_view input) {
  const TempFolder folder;
  std::vector<std::string> parts = absl::StrSplit(std::string(input), kSeparator);
  parts.resize(GoodState().files.size());
  for (size_t i = 0; const auto& [name, good] : GoodState().files) folder.Write(name, parts[i++]);

  Status status = Approvals(folder.path()).Claim(GoodState().asked).status();
  ASSIGN_OR_RETURN(const auto refused, ListKept(folder.path()));
  for (const KeptProgram& kept : refused) status.Update(ProgramOf(kept).status());
  status.Update(
      VerifyAuditLog(folder.path(), {}, [](const nlohmann::json&, std::string_view) {}).status());
  status.Update(AuditLog(folder.path()).Append({{"event", "worker_started"}}));
  return status;
}

Seeds StateFolderSeeds(const Seeds&) {
  std::string input;
  for (const auto& [name, bytes] : GoodState().files) input += bytes + kSeparator;
  return {input};
}

}  // namespace moose::fuzz
