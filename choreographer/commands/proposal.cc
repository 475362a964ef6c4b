#include "choreographer/commands/proposal.h"

#include <algorithm>
#include <filesystem>

#include "choreographer/commands/inputs.h"
#include "ir/quoting.h"
#include "worker/consent/refusals.h"
#include "worker/csv/query.h"
#include "worker/data_file.h"
#include "worker/session_file.h"

namespace moose {
namespace {

StatusOr<Proposal> FromRefusal(const ProposalFlags& flags) {
  if (!flags.session.empty() || flags.guard_given || flags.program.format) {
    return InvalidArgument(
        "{} is a folder. That of a refused program states its own roles, guard and format, so "
        "leave out --session, --guard and --input-format",
        flags.program.path);
  }
  ASSIGN_OR_RETURN(KeptProgram kept, ReadKept(flags.program.path));
  ASSIGN_OR_RETURN(auto program, ProgramOf(kept));
  return Proposal{std::move(program), std::move(kept.name), std::move(kept.asked)};
}

StatusOr<Proposal> FromFiles(const ProposalFlags& flags) {
  if (flags.session.empty()) return InvalidArgument("give --session FILE: it says who plays whom");
  ASSIGN_OR_RETURN(const SessionFile session, ReadSessionFile(flags.session));
  ASSIGN_OR_RETURN(auto program, ReadProgram(flags.program, session, flags.session));
  ASSIGN_OR_RETURN(Terms terms, Terms::Of(*program, flags.program.options, session.members));
  return Proposal{program, program->file.name, std::move(terms)};
}

std::string ColumnsOf(std::string_view query) {
  const StatusOr<CsvQuery> parsed = CsvQuery::Parse(query);
  if (!parsed.ok()) return fmt::format("everything, or an error: the query is {}", Shown(query));
  if (parsed->columns.empty()) return "all columns";
  std::vector<std::string> names;
  std::ranges::transform(parsed->columns, std::back_inserter(names), Shown);
  return fmt::format("column{} {}", names.size() == 1 ? "" : "s", fmt::join(names, ", "));
}

std::set<std::string> ValuesOf(const FileText& text, const Terms& terms) {
  if (!text.is_argument) return {text.text};
  const auto listed = terms.arguments.find(text.text);
  return listed == terms.arguments.end() ? std::set<std::string>() : listed->second;
}

std::string Describe(const FileText& text, const Terms& terms,
                     std::string (*describe)(std::string_view)) {
  std::vector<std::string> choices;
  for (const std::string& value : ValuesOf(text, terms)) choices.push_back(describe(value));
  if (!text.is_argument) return choices[0];
  if (choices.empty()) choices = {"no value is listed"};
  return fmt::format("the argument {}: {}", Shown(text.text), fmt::join(choices, "; or "));
}

}  // namespace

StatusOr<Proposal> ReadProposal(const ProposalFlags& flags) {
  std::error_code error;
  const bool is_folder = std::filesystem::is_directory(flags.program.path, error);
  ASSIGN_OR_RETURN(Proposal proposal, is_folder ? FromRefusal(flags) : FromFiles(flags));
  Terms& terms = proposal.terms;
  if (!flags.role.empty()) terms.role = flags.role;
  if (!flags.submitter.empty()) terms.submitter = flags.submitter;
  const Graph& graph = proposal.program->graph;
  if (!terms.role.empty() && graph.FindRole(terms.role) < 0) {
    std::vector<std::string> roles;
    std::ranges::transform(graph.roles, std::back_inserter(roles), Shown);
    return InvalidArgument("--as {}: the program has no such role; it has {}", Shown(terms.role),
                           fmt::join(roles, ", "));
  }
  const std::set<std::string> names = FileArguments(*proposal.program, "");
  for (const auto& [name, values] : flags.allowed) {
    if (!names.contains(name)) {
      return InvalidArgument("--allow {}: no key or query of the program is that argument",
                             Shown(name));
    }
    terms.arguments[name] = values;
  }
  const auto is_text = [](const auto& entry) { return std::ranges::all_of(entry.second, IsUtf8); };
  if (!std::ranges::all_of(terms.arguments, is_text) || !IsUtf8(terms.submitter)) {
    return InvalidArgument("--allow and --submitter take UTF-8 text");
  }
  return proposal;
}

std::string Shown(std::string_view text) {
  const auto is_plain = [](char c) { return IsRoleCharacter(c) || c == '/'; };
  const bool is_ours = text == "everyone" || text == "nobody";
  if (!text.empty() && !is_ours && std::ranges::all_of(text, is_plain)) return std::string(text);
  return fmt::format("{:?}", text);
}

std::string DescribeKey(const FileUse& use, const Terms& terms) {
  return Describe(use.key, terms, Shown);
}

std::string DescribeColumns(const FileUse& use, const Terms& terms) {
  // A .npy file is read whole, whatever the query says.
  const std::set<std::string> keys = ValuesOf(use.key, terms);
  const auto arrays = std::ranges::count_if(keys, [](const std::string& key) {
    return DataFormatOf(key).value_or(DataFormat::kCsv) == DataFormat::kNpy;
  });
  if (arrays > 0 && arrays == std::ssize(keys)) return "the whole array";
  return Describe(*use.query, terms, ColumnsOf) + (arrays > 0 ? "; all of a .npy file" : "");
}

std::string DescribeChoices(const std::set<std::string>& choices) {
  std::vector<std::string> shown;
  // Names before addresses.
  std::transform(choices.rbegin(), choices.rend(), std::back_inserter(shown), Shown);
  return fmt::to_string(fmt::join(shown, " or "));
}

}  // namespace moose
