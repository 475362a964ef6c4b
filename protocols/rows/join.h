// Inner joins on ids that are unique within each table.
#pragma once

#include <span>

#include "protocols/number.h"

namespace moose {

struct JoinedTable {
  Number ids;      // [rows], of a ring.
  Number columns;  // [columns, rows], fixed point of one type in all tables.
};

// Both give [1 + all columns, the fewest rows], in an order that no party knows: for each id that
// all tables have, a 1 and each table's columns; and zeros for the rest.

// Discloses nothing. Duplicate ids are reported to the guard.
// Cost: a sort of all ids together, and about 13k bits for each cell.
Number Join(std::span<const JoinedTable> tables);

// For two tables that two different members hold in the clear. The third member matches their
// pseudonyms, and learns how many ids they have in common and nothing else.
// Cost: under 200 bits for each row, and about 11k bits for each cell.
Number JoinByTags(std::span<const JoinedTable> tables);

}  // namespace moose
