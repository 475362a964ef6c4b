// Reads public tables at a secret index, with no round.
//
// The dealer deals a one-hot vector of the index's mask as XOR shares e1 and e2. Read as integers,
// e1 - e2 is that vector or its negative, and only the dealer knows which. The evaluators turn
// their shares by the part of the index that they know, and add up the entries that they select.
// Cost: one bit for each row, however many tables are read. Privacy: the only message is a Deal.
#pragma once

#include <span>

#include "protocols/shared.h"

namespace moose {

// A value or its negative. The sign hides nothing; it is carried along because removing it takes
// a product, which a later one can include.
struct UpToSign {
  Shared value;
  Wire negated;  // Bits at the dealer.

  // The factor 1 or -1 that gives the true value.
  Shared Sign() const;
  Shared Resolved() const { return Sign() * value; }
  // The true value where the bit is 1, otherwise 0.
  Shared Where(const Shared& bit) const;
};

class Lookup {
 public:
  // How the evaluators' part of the index and the dealer's make it up.
  enum class Combine { kAdd, kXor };

  // `index` is planes, of which the shares of the mask are not used.
  Lookup(Trio& trio, const Opened& index, Combine combine);

  int rows() const { return selectors_[0].type().bits; }
  Wire negated() const { return negated_; }

  // table[index] modulo 2^modulus, additive.
  UpToSign Read(std::span<const int128> table, int modulus) const;

 private:
  Trio& trio_;
  Pair selectors_;
  Wire negated_;
};

}  // namespace moose
