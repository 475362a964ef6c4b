// Into and out of a trio.
#pragma once

#include "protocols/shared.h"

namespace moose {

// Secret-shares a ring or bit tensor that any one host knows.
// Cost: one round, k bits; 2k from a host outside the trio.
// Privacy: each receiver lacks a mask. The owner's own two parts add up to the value.
Shared Share(Trio& trio, Wire x);

// Renames ordinary replicated shares. `part(holder, other)` is the holder's copy of the part that
// these two have in common.
Shared FromReplicated(Trio& trio, absl::FunctionRef<Wire(RoleId, RoleId)> part);

// The other way round, under new masks: the part that `holder` has in common with `other`. Unlike
// those of an owner's own sharing, no party's two add up to the value. Cost: one round, 2k bits.
Wire ReplicatedPart(const Shared& x, RoleId holder, RoleId other);

// Discloses x, a number of `signed_bits` bits, to one host inside the trio or outside it. No
// message leaves before `permit`, a unit at the dealer, if there is one.
// Cost: one round, `signed_bits` bits; twice that from additive form to others than evaluators.
// Privacy: each message is uniform, or follows from the output and the receiver's own parts.
Wire Reveal(const Shared& x, RoleId to, int signed_bits, Wire permit = {});

// Each evaluator shares its additive share with the other trio, as an ordinary owner would, so any
// overlap of members is safe. Cost: one round, at most 4k bits.
Shared MoveToTrio(const Shared& x, Trio& to, Wire permit = {});

}  // namespace moose
