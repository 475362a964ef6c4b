// A stable radix sort along the last axis, and what is built from it. Its messages depend on the
// shapes alone, and ties show nothing. docs/protocols.md has the privacy argument.
#pragma once

#include <vector>

#include "protocols/number.h"
#include "protocols/rows/shuffle.h"

namespace moose {

// Words whose order as one unsigned number, lowest word first, is that of x or its reverse. There
// are as few bits as the bound needs. With `is_unsigned`, x's top bit is no sign.
std::vector<Column> SortKeys(Number x, bool descending = false, bool is_unsigned = false);

// Public numbers, as XOR shares.
Column PublicColumn(Trio& trio, Wire at_first_evaluator, int width);
// Each element's position in its line, as Ring64.
Wire PositionsInLines(Builder& builder, RoleId host, const Dims& dims);

// Orders all columns by the first `keys` of them, of which the last counts most. All are Ring64
// words, shared by XOR. The keys are left out of the result unless `keep_keys`.
// Cost for every 3 bits of the keys, with positions of w bits: 4 rounds, 27w + 6 bits, and 3 for
// each bit of the columns that is still needed.
std::vector<Column> SortColumns(Trio& trio, std::vector<Column> columns, size_t keys,
                                bool keep_keys);

// The permutation that sorts by these keys, for lines of `dims`.
Ordering SortedOrder(Trio& trio, std::vector<Column> keys, const Dims& dims);

// Where each element of the result came from, as Ring64.
Shared Sources(Trio& trio, const Ordering& ordering, const Dims& dims);

// x[..., indices] for a vector of indices, each of which must be below x's last extent.
// Cost: a sort of all positions and indices together, by the bits of a position.
Shared Gather(const Shared& indices, const Shared& x);

}  // namespace moose
