#include "worker/session_file.h"

#include <algorithm>

#include "networking/endpoint.h"
#include "worker/files.h"
#include "worker/toml.h"

namespace moose {
namespace {

constexpr int64_t kMaxSessionBytes = 1 << 20;

std::string Where(const toml::source_region& source) {
  return fmt::format("{}:{}:{}", source.path ? *source.path : "", source.begin.line,
                     source.begin.column);
}

Status Fault(const toml::node& node, std::string_view why) {
  return InvalidArgument("{}: {}", Where(node.source()), why);
}

// Empty if the key is absent and not required.
StatusOr<std::string> Text(const toml::table& table, std::string_view key, bool required) {
  const toml::node* node = table.get(key);
  if (node == nullptr) {
    if (required) return Fault(table, fmt::format("the key `{}` is missing", key));
    return std::string();
  }
  const std::string text = node->value_exact<std::string>().value_or("");
  if (text.empty() || std::ranges::any_of(text, [](uint8_t c) { return c < ' '; })) {
    return Fault(*node, fmt::format("`{}` must be one line of text in quotes", key));
  }
  return text;
}

StatusOr<std::vector<Member>> ReadMembers(const toml::array& roles) {
  if (roles.size() > kMaxRoles) return Fault(roles, fmt::format("more than {} roles", kMaxRoles));
  std::vector<Member> members;
  for (const toml::node& node : roles) {
    const toml::table& role = *node.as_table();
    Member member;
    ASSIGN_OR_RETURN(member.role, Text(role, "name", /*required=*/true));
    ASSIGN_OR_RETURN(member.endpoint, Text(role, "endpoint", /*required=*/true));
    ASSIGN_OR_RETURN(member.identity, Text(role, "identity", /*required=*/false));
    if (const Status status = CheckEndpoint(member.endpoint, /*encrypted=*/true); !status.ok()) {
      return Fault(*role.get("endpoint"), Message(status));
    }
    if (std::ranges::count(members, member.role, &Member::role) > 0) {
      return Fault(role, fmt::format("the role {:?} is listed twice", member.role));
    }
    members.push_back(std::move(member));
  }
  return members;
}

Status ReadComputation(const toml::node& node, SessionFile& session) {
  const toml::table* computation = node.as_table();
  if (computation == nullptr) return Fault(node, "[computation] must be a table with a `path`");
  ASSIGN_OR_RETURN(session.program, Text(*computation, "path", /*required=*/false));
  ASSIGN_OR_RETURN(const std::string name, Text(*computation, "format", /*required=*/false));
  if (name.empty()) return OkStatus();
  const StatusOr<Format> format = FormatNamed(name);
  if (!format.ok()) return Fault(*computation->get("format"), Message(format.status()));
  session.format = *format;
  return OkStatus();
}

StatusOr<Links> ReadLinks(const toml::node& node) {
  const toml::node_view links(node);
  const StatusOr<Links> stated =
      LinksOf(links["latency_ms"].value_or(-1.0), links["megabits_per_second"].value_or(-1.0));
  return stated.ok() ? stated : Fault(node, Message(stated.status()));
}

}  // namespace

StatusOr<SessionFile> ParseSessionFile(std::string_view text, const std::filesystem::path& path) {
  toml::table root;
  try {
    root = ParseToml(text, path.string());
  } catch (const toml::parse_error& error) {
    return InvalidArgument("{}: a session file is TOML in UTF-8: {}", Where(error.source()),
                           error.description());
  }
  SessionFile session{.default_session_id = path.stem()};
  const toml::array* roles = root["roles"].as_array();
  if (roles == nullptr || !roles->is_array_of_tables()) {
    return InvalidArgument("{}: each role needs a [[roles]] table with `name` and `endpoint`",
                           path.string());
  }
  ASSIGN_OR_RETURN(session.members, ReadMembers(*roles));
  if (const toml::node* links = root.get("links")) {
    ASSIGN_OR_RETURN(session.links, ReadLinks(*links));
  }
  if (const toml::node* computation = root.get("computation")) {
    RETURN_IF_ERROR(ReadComputation(*computation, session));
  }
  return session;
}

StatusOr<SessionFile> ReadSessionFile(const std::filesystem::path& path) {
  ASSIGN_OR_RETURN(const Buffer text, ReadFile(path, kMaxSessionBytes));
  ASSIGN_OR_RETURN(SessionFile session, ParseSessionFile(text.view(), path));
  const std::filesystem::path beside = path.parent_path() / session.program;
  std::error_code ignored;
  if (!session.program.empty() && !exists(session.program, ignored) && exists(beside, ignored)) {
    session.program = beside;
  }
  return session;
}

}  // namespace moose
