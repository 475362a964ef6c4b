#include "protocols/rows/shuffle.h"

#include "protocols/bound.h"

namespace moose {
namespace {

Pair Pick(const Pair& order, const Pair& x) { return {Pick(order[0], x[0]), Pick(order[1], x[1])}; }

Shared AsShared(const Shared& like, const Pair& shares) {
  Shared x = Shared::Additive(*like.trio, shares, like.dims);
  x.modulus = like.modulus;
  return x;
}

}  // namespace

int PositionBits(int64_t extent) { return extent <= 2 ? 1 : BitLength(extent - 1); }

std::array<Wire, 2> DrawPermutation(Builder& builder, RoleId first, RoleId second,
                                    const Dims& lines) {
  const auto [one, other] = builder.Draw(first, second, DType::kRing64, lines, 64);
  return {Emit(Op::kPermutation, {one}), Emit(Op::kPermutation, {other})};
}

Wire Place(Wire order, Wire x) { return x ? Emit(Op::kPlace, {order, x}, {x.dims().back()}) : x; }

Shuffler::Shuffler(Trio& trio, const Dims& lines) : trio_(trio) {
  for (const int i : {0, 1}) {
    orders_[i] = DrawPermutation(trio.builder(), trio.evaluator(i), trio.dealer(), lines);
  }
}

Column Shuffler::Forward(const Shared& x) const {
  if (!x.is_masked()) return Forward(Column::Of(x));
  const Split split = SplitMasked(x, x.modulus);
  return Through({.width = x.modulus}, split.known[0], split.mask, false);
}

Column Shuffler::Through(const Column& x, bool backward) const {
  const int first = backward, second = 1 - first;
  const Wire others = x.shares[second];
  const Mask pad = trio_.DrawMask(second, others.dtype(), others.dims(), x.width);
  const Wire padded = x.by_xor ? others ^ pad.parts[second] : others - pad.parts[second];
  const Wire received = Transmit(padded, trio_.evaluator(first), x.width);
  const Wire masked = x.by_xor ? x.shares[first] ^ received : x.shares[first] + received;
  return Through(x, masked, pad.sum, backward);
}

Column Shuffler::Through(Column like, Wire evaluators, Wire dealers, bool backward) const {
  const auto move = [&](Wire order, Wire x) { return backward ? Place(order, x) : Pick(order, x); };
  const int first = backward, second = 1 - first;
  for (const int i : {first, second}) {
    if (i == second) evaluators = Transmit(evaluators, trio_.evaluator(second), like.width);
    const Mask pad = trio_.DrawMask(i, dealers.dtype(), dealers.dims(), like.width);
    evaluators = move(orders_[i][0], evaluators);
    dealers = move(orders_[i][1], dealers);
    evaluators = like.by_xor ? evaluators ^ pad.parts[i] : evaluators + pad.parts[i];
    dealers = like.by_xor ? dealers ^ pad.sum : dealers - pad.sum;
  }
  like.shares[first] = Transmit(dealers, trio_.evaluator(first), like.width);
  like.shares[second] = evaluators;
  return like;
}

Pair Shuffler::RevealShuffled(const Column& permutation) const {
  const Column x = Forward(permutation);
  const auto at = [&](int i) {
    const Wire others = Transmit(x.shares[1 - i], trio_.evaluator(i), x.width);
    return Emit(Op::kPositions, {x.shares[i], others}, {x.width, int64_t{x.by_xor}});
  };
  return {at(0), at(1)};
}

Shared Shuffle(const Shared& x) {
  Trio& trio = *x.trio;
  const Dims line = {x.dims.back()};
  const Column shuffled = Shuffler(trio, line).Forward(x);
  // The dealer knows the order so far.
  const auto [one, other] =
      DrawPermutation(trio.builder(), trio.evaluator(0), trio.evaluator(1), line);
  return AsShared(x, Pick(Pair{one, other}, shuffled.shares));
}

Ordering::Ordering(Trio& trio, const Column& sources)
    : shuffler_(trio, sources.shares[0].dims()),
      shuffled_sources_(shuffler_.RevealShuffled(sources)) {}

Ordering Ordering::OfRanks(Trio& trio, const Column& ranks) {
  Ordering ordering(trio, ranks);
  ordering.inverted_ = true;
  return ordering;
}

Shared Ordering::Picked(const Shared& x) const {
  return AsShared(x, shuffler_.Backward({Pick(shuffled_sources_, Shares(x)), x.modulus}).shares);
}

Shared Ordering::Placed(const Shared& y) const {
  const Pair shuffled = shuffler_.Forward(y).shares;
  return AsShared(
      y, {Place(shuffled_sources_[0], shuffled[0]), Place(shuffled_sources_[1], shuffled[1])});
}

}  // namespace moose
