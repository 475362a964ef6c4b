// What a program does with each party's data, worked out from its source alone: no data and no
// shapes. Only the sharing that our own lowering inserts counts as hiding, so a mask that the
// program adds itself hides nothing here.
#pragma once

#include <bitset>
#include <optional>
#include <string>
#include <vector>

#include "compiler/options.h"
#include "compiler/program.h"

namespace moose {

using RoleSet = std::bitset<kMaxRoles>;

// What a value depends on, beyond constants, shapes and randomness.
struct Provenance {
  RoleSet files;  // The roles whose stored data goes into it.
  // Those of them whose data gets here without being computed with on shares.
  RoleSet exposed;
  // Those whose data gets here without being combined on shares with another's.
  RoleSet unmixed;
  bool arguments = false;  // Whether the submitter's arguments go into it.

  Provenance& operator|=(const Provenance& other);
  bool operator==(const Provenance&) const = default;
};

// A key or a query.
struct FileText {
  std::string text;  // The constant, or the name of the argument.
  bool is_argument = false;
};

struct FileUse {
  NodeId operation;
  RoleId role;
  FileText key;
  std::optional<FileText> query;  // A Save has none.
};

// In program order.
std::vector<FileUse> FileUses(const Program& program);

// Something that parties or the submitter come to know.
struct Learning {
  enum class Kind : uint8_t {
    kClear,     // A value that another party holds in the clear.
    kRevealed,  // A value that was secret-shared.
    kOutput,    // A value that goes to the submitter.
    kShape,     // Of an input.
    kCount,     // Of the positions that a Select keeps.
    kOutcome,   // Whether an operation fails on its values.
    kGuard,     // Whether the guard trips anywhere in a trio's work.
    kMatches,   // How many ids the tables of a join by tags have in common.
  };

  Kind kind;
  NodeId value;      // What it is, or is about.
  NodeId operation;  // The first that brings it about.
  RoleSet holders;   // Who has the value, or its shares, before.
  RoleSet learners;
  bool submitter = false;  // Whether the submitter learns it too.
  Provenance from;

  bool is_value() const { return kind <= Kind::kOutput; }
  // Whether anyone but `owner` learns something of `owner`'s files by it.
  bool Concerns(RoleId owner) const;
};

// A value is split into shares, or its shares move. Any two of the trio could rebuild it.
struct Sharing {
  NodeId value;
  NodeId operation;
  RoleSet holders;
  RoleSet trio;
  Provenance from;
};

struct Warning {
  enum class Kind : uint8_t {  // The gravest first.
    kInClear,                  // The owner's data leaves with no secret computation on the way.
    kOnlySecret,  // The learner knows, or chooses, all else that the value is computed from.
    kSignal,      // A count or a failure can carry the owner's data.
  };

  Kind kind;
  RoleId owner;
  size_t learning;  // A position in Review::learnings.
};

struct Review {
  std::vector<FileUse> files;
  std::vector<Learning> learnings;  // In program order; the guard's come last.
  std::vector<Sharing> sharings;
  std::vector<Warning> warnings;
  std::vector<NodeId> protecting;  // Operations that hide small groups, or add noise.
  std::vector<NodeId> saturating;  // Operations that clamp where they would otherwise fail.
  std::vector<NodeId> wrapping;    // Ring arithmetic on stored data, which no guard checks.
};

// Linear in the program. A program that lowering would refuse gets a review all the same.
Review ReviewProgram(const Program& program, const CompileOptions& options);

// What an operation of Review::protecting does, such as "leaves out groups of fewer than 5 rows".
std::string DescribeProtection(const Node& node);

// "clear", "revealed" and so on, as JSON and the audit log spell them.
std::string_view Name(Learning::Kind kind);

std::vector<std::string> RoleNames(const Graph& graph, const RoleSet& roles);

}  // namespace moose
