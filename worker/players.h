#pragma once

#include <span>
#include <vector>

#include "compiler/program.h"
#include "networking/rendezvous.h"

namespace moose {

// The one member for each of the program's roles, in their order, so that a RoleId finds it.
StatusOr<std::vector<Member>> PlayersOf(const Program& program, std::span<const Member> members);

}  // namespace moose
