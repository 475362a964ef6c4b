// Permutations that no party knows. They act on the last axis.
#pragma once

#include "protocols/shared.h"

namespace moose {

// The evaluators' shares of `width` bits for each element: the parts of a sum, or of an XOR.
struct Column {
  Pair shares;
  int width = 0;
  bool by_xor = false;

  static Column Of(const Shared& x) { return {Shares(x), x.modulus}; }
};

// The bits of a position along an axis of that extent.
int PositionBits(int64_t extent);

// A fresh uniform permutation of each line, which both hosts know.
std::array<Wire, 2> DrawPermutation(Builder& builder, RoleId first, RoleId second,
                                    const Dims& lines);

// x[order], and the other way round.
inline Wire Pick(Wire order, Wire x) { return x ? Emit(Op::kPick, {order, x}) : x; }
Wire Place(Wire order, Wire x);

// Two permutations in a row, each of which one evaluator lacks. The dealer knows both.
// Cost of each use: two rounds and three times the width; from a masked value, a round and a third
// less. Privacy: every message has a fresh pad, whatever the uses have in common.
class Shuffler {
 public:
  // One pair of permutations for each line of `lines`. Columns may have further axes in front.
  Shuffler(Trio& trio, const Dims& lines);

  Column Forward(const Column& x) const { return Through(x, false); }
  Column Backward(const Column& x) const { return Through(x, true); }
  Column Forward(const Shared& x) const;

  // Shuffles shares of a permutation, and shows the result to the evaluators alone. What they see
  // is uniform, since each lacks a permutation. Call it once: a second would show how two relate.
  Pair RevealShuffled(const Column& permutation) const;

 private:
  Column Through(const Column& x, bool backward) const;
  // Of the value whose parts are with the evaluator that goes first, and with the dealer.
  Column Through(Column like, Wire evaluators, Wire dealers, bool backward) const;

  Trio& trio_;
  std::array<std::array<Wire, 2>, 2> orders_;  // By evaluator: its own copy, and the dealer's.
};

// In a uniformly random order that no party knows, the same for each line; additive.
// Cost, once opened: 2 rounds and 4k bits.
Shared Shuffle(const Shared& x);

// A secret permutation, ready to be applied to any number of values.
// Cost: 3 rounds and 5 times the width. Each use, once opened: 3 rounds and 5k bits.
class Ordering {
 public:
  // From the position that each element of the result comes from.
  Ordering(Trio& trio, const Column& sources);
  // From the position that each element goes to.
  static Ordering OfRanks(Trio& trio, const Column& ranks);

  // Both are additive.
  Shared Apply(const Shared& x) const { return inverted_ ? Placed(x) : Picked(x); }
  Shared Undo(const Shared& y) const { return inverted_ ? Picked(y) : Placed(y); }

 private:
  Shared Picked(const Shared& x) const;
  Shared Placed(const Shared& y) const;

  Shuffler shuffler_;
  Pair shuffled_sources_;
  bool inverted_ = false;
};

}  // namespace moose
