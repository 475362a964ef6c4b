#include "worker/consent/terms.h"

#include <algorithm>

#include "compiler/review.h"
#include "ir/crypto.h"
#include "ir/quoting.h"
#include "worker/players.h"

namespace moose {
namespace {

// 128 bits, since whoever could find two terms with one id could swap them after a review.
constexpr size_t kIdBytes = 16;

void AddChoices(Sha256& hash, const Terms::Choices& choices) {
  hash.AddField(fmt::to_string(choices.size()));
  for (const auto& [name, values] : choices) {
    hash.AddField(name).AddField(fmt::to_string(values.size()));
    for (const std::string& value : values) hash.AddField(value);
  }
}

// The first name and value of `asked` that `allowed` lacks.
std::optional<std::pair<std::string, std::string>> FirstUnlisted(const Terms::Choices& allowed,
                                                                 const Terms::Choices& asked) {
  for (const auto& [name, values] : asked) {
    const auto listed = allowed.find(name);
    for (const std::string& value : values) {
      if (listed == allowed.end() || !listed->second.contains(value)) return {{name, value}};
    }
  }
  return std::nullopt;
}

}  // namespace

std::string_view Name(Guard guard) {
  return guard == Guard::kFast ? "fast" : guard == Guard::kCareful ? "careful" : "off";
}

std::optional<Guard> GuardNamed(std::string_view name) {
  for (const Guard guard : {Guard::kFast, Guard::kCareful, Guard::kOff}) {
    if (Name(guard) == name) return guard;
  }
  return std::nullopt;
}

std::string ConsentDigest(const Program& program, const CompileOptions& options) {
  return ToHex(Sha256()
                   .AddField("moose consent 1")
                   .AddField(program.digest)
                   .AddField(Name(options.guard))
                   .Finish());
}

StatusOr<Terms> Terms::Of(const Program& program, const CompileOptions& options,
                          const std::vector<Member>& members) {
  Terms terms{ConsentDigest(program, options), options.guard};
  ASSIGN_OR_RETURN(const std::vector<Member> players, PlayersOf(program, members));
  for (const Member& player : players) {
    terms.players[player.role] = player.identity.empty() ? std::set{player.role, player.endpoint}
                                                         : std::set{player.identity};
  }
  return terms;
}

StatusOr<Terms> Terms::AskedBy(const Job& job) {
  ASSIGN_OR_RETURN(Terms terms, Of(*job.program, job.options, job.members));
  terms.role = job.role;
  terms.submitter = job.submitter;
  for (const std::string& name : FileArguments(*job.program, job.role)) {
    const auto argument = job.arguments.find(name);
    if (argument == job.arguments.end() || argument->second.dtype() != DType::kString) {
      return InvalidArgument("argument {} is missing, or is not a string", Excerpt(name));
    }
    terms.arguments[name].emplace(argument->second.AsString());
  }
  return terms;
}

std::string Terms::Id() const {
  Sha256 hash;
  hash.AddField(digest).AddField(role).AddField(submitter);
  AddChoices(hash, players);
  AddChoices(hash, arguments);
  return ToHex(hash.Finish().substr(0, kIdBytes));
}

std::string Terms::Excess(const Terms& asked) const {
  if (const auto player = FirstUnlisted(players, asked.players)) {
    return fmt::format("it does not let {} play {}", Excerpt(player->second),
                       SpellRole(player->first));
  }
  if (!role.empty() && role != asked.role) return "it is for another role";
  if (!submitter.empty() && submitter != asked.submitter) {
    return fmt::format("it does not let {} submit", Excerpt(asked.submitter));
  }
  if (const auto argument = FirstUnlisted(arguments, asked.arguments)) {
    return fmt::format("it does not list {} for the argument {}", Excerpt(argument->second),
                       Excerpt(argument->first));
  }
  return "";
}

std::set<std::string> FileArguments(const Program& program, const std::string& role) {
  std::set<std::string> names;
  for (const FileUse& use : FileUses(program)) {
    if (!role.empty() && program.graph.roles[use.role] != role) continue;
    if (use.key.is_argument) names.insert(use.key.text);
    if (use.query && use.query->is_argument) names.insert(use.query->text);
  }
  return names;
}

}  // namespace moose
