#include "protocols/rows/join.h"

#include "protocols/comparison.h"
#include "protocols/guard.h"
#include "protocols/rows/sort.h"
#include "protocols/sharing.h"

namespace moose {
namespace {

int64_t RowsOf(const JoinedTable& table) { return table.ids.shares.count(); }
int64_t FewestRows(std::span<const JoinedTable> tables) {
  return RowsOf(std::ranges::min(tables, {}, RowsOf));
}

Wire Range(Wire vector, int64_t start, int64_t length) {
  return View(vector, Layout::Range(vector.dims(), 0, start, length));
}

Pair Range(const Pair& vector, int64_t start, int64_t length) {
  return vector.Map([&](Wire part) { return Range(part, start, length); });
}

// From each table's columns with the matches first, in one order, and a bit for each match.
Number Assembled(std::span<const JoinedTable> tables, std::vector<Shared> parts,
                 const Shared& matched) {
  const Number& like = tables[0].columns;
  const uint128 one = Power(like.fractional());
  Bound bound = {0, one};
  for (const JoinedTable& table : tables) bound = bound.Or(table.columns.bound);
  const Shared zero = Shared::Zero(*matched.trio, like.ring(), {});
  const Shared ones =
      View(ToInteger(matched, like.ring()) * one, Layout::Dense({1, matched.count()}));
  // In the order of the ids, the matches would show how they rank among all of them.
  return like.With(Shuffle(Concat({{ones, Mux(matched, Concat(parts, 0), zero)}}, 0)), bound);
}

// Whether each row's bits equal those of the next.
Shared SameAsNext(Trio& trio, const Pair& shares, int width) {
  const int64_t pairs = shares[0].dims()[0] - 1;
  const Pair rows = Range(shares, 0, pairs), next = Range(shares, 1, pairs);
  return Cancel(trio, {rows[0] ^ next[0], rows[1] ^ next[1]}, width);
}

}  // namespace

Number Join(std::span<const JoinedTable> tables) {
  Trio& trio = *tables[0].ids.shares.trio;
  Builder& builder = trio.builder();
  const auto count = static_cast<int64_t>(tables.size());
  const int table_bits = PositionBits(count);
  const int row_bits = PositionBits(RowsOf(std::ranges::max(tables, {}, RowsOf)));

  // Each id is sorted with its address: the number of its table, and its row there.
  std::vector<Shared> all_ids;
  std::vector<Wire> addresses;
  for (int64_t t = 0; t < count; ++t) {
    all_ids.push_back(tables[t].ids.shares);
    addresses.push_back(Iota(builder, trio.evaluator(0), {RowsOf(tables[t])}, t << row_bits));
  }
  const Shared ids = Concat(all_ids, 0);
  std::vector<Column> columns;
  for (const Pair& word : XorShares(ids, ids.modulus)) columns.push_back({word, 64, true});
  const size_t words = columns.size();
  columns.push_back(PublicColumn(trio, builder.Emit(Op::kConcat, trio.evaluator(0), addresses, {0}),
                                 row_bits + table_bits));
  columns = SortColumns(trio, std::move(columns), words, true);
  const Pair address = columns.back().shares;

  Shared same = SameAsNext(trio, columns[0].shares, 64);
  for (size_t i = 1; i < words; ++i) same = Product(same, SameAsNext(trio, columns[i].shares, 64));
  same = Masked(same);
  tables[0].columns.guard->Report(Product(same, SameAsNext(trio, address >> row_bits, table_bits)),
                                  std::string(kDuplicateIds));

  // Without duplicates, a match is a run of as many equal ids as there are tables.
  const int64_t starts = ids.count() - count + 1;
  Shared run = Along(same, 0, starts);
  for (int64_t t = 1; t + 1 < count; ++t) run = Product(run, Along(same, t, starts));
  Shared unmatched = Shared::Constant(trio, DType::kBit, 1);
  for (int64_t t = 0; t < count; ++t) unmatched = unmatched + Padded(run, t, count - 1 - t);

  // One more pass gives each table its own stretch again, with its matches first.
  const Pair bit = Shares(unmatched).Map([](Wire part) { return Cast(part, DType::kRing64); });
  const Pair table = address >> row_bits << 1;
  const Column key = {{table[0] ^ bit[0], table[1] ^ bit[1]}, table_bits + 1, true};
  columns = SortColumns(trio, {key, {address, row_bits, true}}, 1, true);

  const int64_t fewest = FewestRows(tables);
  std::vector<Shared> parts;
  int64_t first = 0;
  for (const JoinedTable& each : tables) {
    const Ordering ordering(trio, {Range(columns[1].shares, first, RowsOf(each)), row_bits, true});
    parts.push_back(Along(ordering.Apply(each.columns.shares), 0, fewest));
    first += RowsOf(each);
  }
  const Pair missing = Range(columns[0].shares, 0, fewest).Map([](Wire part) {
    return Extract(part, 0, 1, DType::kBit);
  });
  return Assembled(tables, parts, Masked(Not(Shared::Additive(trio, missing, {fewest}))));
}

Number JoinByTags(std::span<const JoinedTable> tables) {
  const auto owner_of = [](const JoinedTable& table) {
    const Wire ids = table.ids.owners_copy, columns = table.columns.owners_copy;
    return ids && columns && ids.host() == columns.host() ? ids.host() : RoleId{-1};
  };
  const std::array<RoleId, 2> owners = {owner_of(tables.front()), owner_of(tables.back())};
  if (tables.size() != 2 || owners[0] < 0 || owners[1] < 0 || owners[0] == owners[1]) {
    Refuse(InvalidArgument(
        "a join by tags takes two tables, each held in the clear by another member of the trio"));
  }
  Trio& trio = *tables[0].ids.shares.trio;
  Builder& builder = trio.builder();
  const auto matcher = static_cast<RoleId>(trio.evaluator(0) + trio.evaluator(1) + trio.dealer() -
                                           owners[0] - owners[1]);

  // Each owner first puts its rows in an order of its own, so the matcher learns no row's number.
  const std::array<Wire, 2> key = builder.Draw(owners[0], owners[1], DType::kPrfKey, {}, 128);
  std::array<Wire, 2> own_order, tags;
  for (const int t : {0, 1}) {
    own_order[t] = DrawPermutation(builder, owners[t], owners[t], {RowsOf(tables[t])})[0];
    const Wire ids = Cast(tables[t].ids.owners_copy, DType::kRing128);
    tags[t] = Pick(own_order[t], Emit(Op::kPseudonyms, {key[t], ids})).MoveTo(matcher);
  }
  const Wire match = Emit(Op::kMatch, {tags[0], tags[1]});

  // A shuffle whose second permutation the matcher chooses, so that the two give the order it
  // wants.
  const int64_t fewest = FewestRows(tables);
  std::vector<Shared> parts;
  for (const int t : {0, 1}) {
    const int64_t rows = RowsOf(tables[t]);
    const Wire columns = Pick(own_order[t], tables[t].columns.owners_copy);
    const int width = WordBits(columns.dtype());
    const auto first = DrawPermutation(builder, owners[t], matcher, {rows});
    const auto pad = builder.Draw(owners[t], matcher, columns.dtype(), columns.dims(), width);
    const Wire wanted = Range(match, t * RowsOf(tables[0]), fewest);
    const Wire second = Pick(wanted, Place(first[1], Iota(builder, matcher, {rows})));
    const Wire others = Pick(Transmit(second, owners[1 - t], PositionBits(rows)),
                             Transmit(Pick(first[0], columns) + pad[0], owners[1 - t], width));
    parts.push_back(Share(trio, others) - Share(trio, Pick(second, pad[1])));
  }
  const Wire matched = Range(match, RowsOf(tables[0]) + RowsOf(tables[1]), fewest);
  return Assembled(tables, parts, Share(trio, Extract(matched, 0, 1, DType::kBit)));
}

}  // namespace moose
