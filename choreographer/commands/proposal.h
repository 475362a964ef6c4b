// A program and the terms on which a party is to review or approve it.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "choreographer/commands/commands.h"
#include "compiler/review.h"
#include "worker/consent/terms.h"

namespace moose {

struct Proposal {
  std::shared_ptr<const Program> program;
  std::string name;  // Of the program's file, as its author has it.
  Terms terms;
};

StatusOr<Proposal> ReadProposal(const ProposalFlags& flags);

// Another's text for a person to read: quoted and escaped unless it is a plain word, so that it
// can neither pass for ours nor act on a terminal.
std::string Shown(std::string_view text);

// The file that a Load or Save names, and the columns that a Load reads, in words.
std::string DescribeKey(const FileUse& use, const Terms& terms);
std::string DescribeColumns(const FileUse& use, const Terms& terms);

// "lab or 127.0.0.1:50001"
std::string DescribeChoices(const std::set<std::string>& choices);

}  // namespace moose
