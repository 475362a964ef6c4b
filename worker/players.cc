#include "worker/players.h"

#include <algorithm>

namespace moose {

StatusOr<std::vector<Member>> PlayersOf(const Program& program, std::span<const Member> members) {
  std::vector<Member> players;
  for (const std::string& role : program.graph.roles) {
    if (const auto count = std::ranges::count(members, role, &Member::role); count != 1) {
      return InvalidArgument("{} has the role {:?}, but the session {}", program.file.name, role,
                             count == 0 ? "does not say who plays it" : "lists it twice");
    }
    players.push_back(*std::ranges::find(members, role, &Member::role));
  }
  return players;
}

}  // namespace moose
