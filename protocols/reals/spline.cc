#include "protocols/reals/spline.h"

#include "protocols/comparison.h"
#include "protocols/reals/modulus.h"

namespace moose {
namespace {

Shared Stretched(const Shared& x, const SplineTable& table, int bits) {
  return Modulo(Masked(x, bits), bits) * table.stretch;
}

// τ, from the bits of m and of λ below the row's index. If it takes only the higher of them, adding
// 1 centres the error.
Shared Offset(Trio& trio, const Split& x, int shift, int bits, int modulus) {
  const DType ring = RingFor(modulus);
  const auto field = [&](Wire part) { return Extract(part, shift - bits, bits, ring); };
  Shared offset = Modulo(Shared::Zero(trio, ring, x.mask.dims()), modulus);
  offset.known = x.known.Map(field) + ((bits < shift ? 1 : 0) - Power(bits));
  offset.mask = trio.Deal(field(x.mask), modulus);
  return offset;
}

// The width at which a value can be compared with both ends of [lowest, highest].
int TestWidth(Bound bound, int128 lowest, int128 highest) {
  return (bound - Bound::Of(lowest).Or(Bound::Of(highest + 1))).signed_bits();
}

Bound RowBound(Bound bound, const SplineTable& table) {
  return bound.Times(table.stretch).ShiftedDown(table.shift) + Bound{1, 0};
}

Region Between(const Shared& x, Bound bound, int128 lowest, int128 highest) {
  const bool may_be_below = -static_cast<int128>(bound.below) < lowest;
  const bool may_be_above = static_cast<int128>(bound.above) > highest;
  std::vector<int128> edges;
  if (may_be_below) edges.push_back(lowest);
  if (may_be_above) edges.push_back(highest + 1);
  const Shared never = Shared::Zero(*x.trio, DType::kBit, {});
  if (edges.empty()) return {Not(never), never};
  const std::vector<Shared> under = Below(x, TestWidth(bound, lowest, highest), edges);
  const Shared below = may_be_below ? Masked(under.front()) : never;
  const Shared above = may_be_above ? Not(Masked(under.back())) : never;
  return {Not(below + above), above};
}

}  // namespace

UpToSign Spline(const Shared& x, const SplineTable& table, int modulus) {
  Trio& trio = *x.trio;
  const std::vector<SplineTable::Step>& steps = table.steps;
  const Split split = SplitMasked(Stretched(x, table, table.input_bits()), table.input_bits());
  const auto row = [&](Wire part) {
    return Extract(part, table.shift, table.index_bits, DType::kRing64);
  };
  const Lookup lookup(trio,
                      ToPlanes(Split{split.known.Map(row), row(split.mask)}, table.index_bits),
                      Lookup::Combine::kAdd);

  const auto offset = [&](const SplineTable::Step& step) {
    int widest = 0;  // One Deal serves all steps that take as many bits.
    for (const SplineTable::Step& other : steps) {
      if (other.offset_bits == step.offset_bits) widest = std::max(widest, other.modulus);
    }
    return Modulo(Offset(trio, split, table.shift, step.offset_bits, widest), step.modulus);
  };
  Shared sum = Masked(lookup.Read(table.coefficients.back(), steps.back().modulus).value);
  for (size_t i = steps.size(); i-- > 0;) {
    const SplineTable::Step& step = steps[i];
    const Shared coefficient =
        lookup.Read(table.coefficients[i], step.modulus - step.offset_bits).value;
    sum = Reduced(sum * offset(step) + Extended(coefficient, step.offset_bits), step.drop,
                  i > 0 ? steps[i - 1].modulus : modulus);
  }
  return {sum, lookup.negated()};
}

Region Locate(const Shared& x, Bound bound, const SplineTable& table) {
  return Between(x, bound, table.lowest, table.highest);
}

Region LocateRow(const Shared& x, Bound bound, const SplineTable& table) {
  const int bits = BitsRead(bound, table);
  const Shared row = HighBits(Stretched(x, table, bits), table.shift, bits - table.shift);
  // No test is needed on a side where the inputs stay within the table.
  Bound rows = RowBound(bound, table);
  if (static_cast<int128>(bound.above) <= table.highest) {
    rows = rows.And({rows.below, static_cast<uint128>(table.last_row)});
  }
  return Between(row, rows, table.first_row, table.last_row);
}

int BitsRead(Bound bound, const SplineTable& table) {
  const int row_bits = TestWidth(RowBound(bound, table), table.first_row, table.last_row);
  return table.shift + std::max(row_bits, table.index_bits);
}

}  // namespace moose
