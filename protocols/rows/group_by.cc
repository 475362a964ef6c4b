#include "protocols/rows/group_by.h"

#include "protocols/comparison.h"
#include "protocols/guard.h"
#include "protocols/order.h"
#include "protocols/rows/sort.h"

namespace moose {
namespace {

Number Lines(const Number& x, int64_t first, int64_t count) {
  return View(x, Layout::Range(x.shares.dims, 0, first, count));
}

Number Line(const Number& x, int64_t index) {
  return View(x, *Layout::Index(x.shares.dims, 0, index));
}

// Every second position of the last axis.
Shared Alternate(const Shared& x, int64_t start, int64_t length) {
  return View(x, Layout::Strided(x.dims, static_cast<int>(x.dims.size()) - 1, start, length, 2));
}

// For each row, the largest value of its group so far. `joins` says whether a row is in the group
// of the one before. This is Brent and Kung's scan: pairs are merged, scanned, and split again.
Shared RunningMaxima(const Number& like, const Shared& x, const Shared& joins) {
  const int64_t lines = x.dims[0], rows = x.dims[1], pairs = rows / 2, later = (rows - 1) / 2;
  if (rows < 2) return x;
  const auto merged = [&](const Shared& earlier, int64_t start, int64_t length) {
    const Shared own = Alternate(x, start, length);
    const Shared larger = Less(like.With(own, like.bound), like.With(earlier, like.bound));
    return Masked(Mux(Product(larger, Alternate(joins, start, length)), earlier, own));
  };
  const Shared odd =
      RunningMaxima(like, merged(Alternate(x, 0, pairs), 1, pairs),
                    Masked(Product(Alternate(joins, 0, pairs), Alternate(joins, 1, pairs))));
  std::vector<Shared> evens = {Along(x, 0, 1)};
  if (later > 0) evens.push_back(merged(Along(odd, 0, later), 2, later));
  const Layout upright = Layout::Dense({lines, later + 1, 1});
  const Shared both =
      Concat({{View(Concat(evens, 1), upright), View(Padded(odd, 0, rows % 2), upright)}}, 2);
  return Along(View(both, Layout::Dense({lines, 2 * (later + 1)})), 0, rows);
}

// Moves the rows whose bit is 1 to the front, and returns the bits as they then lie.
Shared MoveToFront(const Shared& wanted, Number& table) {
  const Number bits{table.guard, wanted};
  const Ordering ordering = SortedOrder(*wanted.trio, SortKeys(bits, true), wanted.dims);
  table = table.With(ordering.Apply(table.shares), table.bound);
  return Masked(ordering.Apply(wanted));
}

}  // namespace

Number GroupBy(const Shared& valid, Number keys, Number values, const Aggregates& aggregates) {
  Trio& trio = *valid.trio;
  const int64_t rows = valid.count(), key_count = keys.shares.dims[0];
  const int64_t extremes = aggregates.minima + aggregates.maxima;
  const int64_t sums = values.shares.dims[0] - extremes;
  const uint128 one = Power(values.fractional());
  if (BitLength(rows) + values.fractional() + 2 > values.bits()) {
    Refuse(InvalidArgument("the type cannot count {} rows", rows));
  }
  keys = Narrowed(keys);
  values = Narrowed(values);
  values.guard->Limit(values, (Power(values.bits() - 1) - 1) / rows);

  std::vector<Column> bits;
  for (int64_t k = key_count; k-- > 0;) {
    std::ranges::copy(SortKeys(Line(keys, k)), std::back_inserter(bits));
  }
  bits.push_back(SortKeys({keys.guard, valid}, true)[0]);
  const Ordering ordering = SortedOrder(trio, std::move(bits), {rows});
  const Shared counted = Masked(ordering.Apply(valid));
  keys = keys.With(Masked(ordering.Apply(keys.shares)), keys.bound);
  values = values.With(ordering.Apply(values.shares), values.bound);

  // The valid rows come first, so a valid row follows a valid one.
  Shared same = Along(counted, 1, rows - 1);
  for (int64_t k = 0; k < key_count; ++k) {
    const Number key = Line(keys, k);
    same = Product(same, Equal(key.With(Along(key.shares, 0, rows - 1), key.bound),
                               key.With(Along(key.shares, 1, rows - 1), key.bound)));
  }
  same = Masked(same);

  // At its last row, a group has its extremes, and the count and sums of all groups so far.
  const auto at = [&](RoleId host) {
    return Cast(Iota(trio.builder(), host, {1, rows}, 1), values.ring()) * one;
  };
  std::vector<Shared> parts = {
      Shared::Public(trio, {at(trio.evaluator(0)), at(trio.evaluator(1))}, at(trio.dealer())),
      CumSum(Lines(values, 0, sums).shares), keys.shares};
  if (extremes > 0) {
    const Number negated = Negate(Lines(values, sums, aggregates.minima));
    const Number x =
        Concat({{negated, Lines(values, sums + aggregates.minima, aggregates.maxima)}}, 0);
    const Number largest = x.With(RunningMaxima(x, Masked(x.shares), Padded(same, 1, 0)), x.bound);
    parts.push_back(-Lines(largest, 0, aggregates.minima).shares);
    parts.push_back(Lines(largest, aggregates.minima, aggregates.maxima).shares);
  }
  const Bound counts = {0, rows * one};
  Number table = values.With(Concat(parts, 0),
                             counts.Or(keys.bound).Or(values.bound.Times(sums > 0 ? rows : 1)));
  Shared shown = MoveToFront(Product(counted, Not(Padded(same, 0, 1))), table);

  const Shared totals = Lines(table, 0, 1 + sums).shares;
  const Number own = table.With(totals - Padded(Along(totals, 0, rows - 1), 1, 0), table.bound);
  table = Concat({{Lines(own, 0, 1), Lines(table, 1 + sums, key_count), Lines(own, 1, sums),
                   Lines(table, 1 + sums + key_count, extremes)}},
                 0);
  if (aggregates.min_count > 1) {
    const uint128 least = std::min(aggregates.min_count, rows + 1) * one;
    const Shared small = IsNegative(Line(own, 0).shares + -least, BitLength((rows + 1) * one) + 1);
    shown = MoveToFront(Product(shown, Not(small)), table);
  }
  // The other rows hold keys and partial sums.
  return table.With(Mux(shown, table.shares, Shared::Zero(trio, table.ring(), {})), table.bound);
}

}  // namespace moose
