// What each message of a schedule can tell its receiver.
//
// The graph's structure alone decides whether a message is hidden. Each one that is not must be
// matched, one to one, with a value that the source program hands to that party. This does not
// show that the protocols compute that value; their tests do.
#pragma once

#include <string>
#include <vector>

#include "compiler/schedule.h"

namespace moose {

// A value of the source program that an operation takes to a party in the clear.
struct Disclosure {
  RoleId receiver;
  NodeId value;
  NodeId operation;  // The first that needs the value there.
};

// In program order. Shapes, which are public, are left out.
std::vector<Disclosure> DeclaredDisclosures(const Graph& source);

struct ClassifiedSend {
  enum class Kind : uint8_t {
    kEmpty,        // A unit, such as a barrier's verdict.
    kPublic,       // Follows from the program's constants.
    kRandom,       // A fresh draw and nothing else, such as a seed.
    kPadded,       // Uniform, since it adds a draw that the receiver lacks and has not met before.
    kTag,          // One of two MACs under such a key: shows only whether two values are equal.
    kShuffled,     // Positions under a fresh permutation that the receiver lacks, and so uniform.
    kPseudonyms,   // A table's ids under a fresh key that the receiver lacks.
    kReveal,       // The one part of a declared secret that the receiver lacks.
    kMove,         // A declared clear value.
    kUnexplained,  // A fault in a protocol.
  };

  Kind kind = Kind::kUnexplained;
  NodeId send;  // In the schedule's graph.
  RoleId sender, receiver;
  NodeId draw = -1;   // The Draw behind a random, padded or tagged message.
  NodeId value = -1;  // In the source: what is revealed or moved.
};

// In the order of the graph. `schedule` was compiled from `source`. Linear for each receiver.
std::vector<ClassifiedSend> ClassifySends(const Graph& source, const Schedule& schedule);

// What each party learns, by source operation, as lines of text.
std::string DescribeDisclosures(const Graph& source, const Schedule& schedule);

}  // namespace moose
