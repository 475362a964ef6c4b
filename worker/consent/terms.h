// What a party is asked to allow, and what an approval allows.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "worker/engine.h"

namespace moose {

// As --guard spells it.
std::string_view Name(Guard guard);
std::optional<Guard> GuardNamed(std::string_view name);

// In hexadecimal. Covers the program's meaning and the guard setting, and not its layout.
std::string ConsentDigest(const Program& program, const CompileOptions& options);

struct Terms {
  using Choices = std::map<std::string, std::set<std::string>>;

  // As a session file gives them. A member without an identity is, as in a run, whoever is named
  // like its role or its endpoint.
  static StatusOr<Terms> Of(const Program& program, const CompileOptions& options,
                            const std::vector<Member>& members);

  // Exactly what the job asks of its role.
  static StatusOr<Terms> AskedBy(const Job& job);

  // Equal terms, and only they, have equal ids.
  std::string Id() const;

  // How `asked`, which has the same digest, goes beyond these terms. Empty if it does not.
  std::string Excess(const Terms& asked) const;

  std::string digest;
  Guard guard = Guard::kFast;
  Choices players;        // For each role the identities that may play it.
  std::string role;       // The one that the worker may play; empty for any.
  std::string submitter;  // Empty for any that the worker admits.
  Choices arguments;      // The values that may arrive as a key or query, by argument.
};

// The arguments that name a file or its columns at the role, or at any if `role` is empty.
std::set<std::string> FileArguments(const Program& program, const std::string& role);

}  // namespace moose
