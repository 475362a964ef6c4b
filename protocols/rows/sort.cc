#include "protocols/rows/sort.h"

#include "protocols/comparison.h"
#include "protocols/order.h"
#include "protocols/truncation.h"

namespace moose {
namespace {

constexpr DType kWord = DType::kRing64;
// With more, the one-hot costs more than the passes that it saves.
constexpr int kDigitBits = 3;

// A position fits half a word, and a pass holds sixteen numbers of that size for each row.
constexpr DType kHalfWord = DType::kUint32;
static_assert(kMaxElements <= int64_t{1} << 32);

Pair Cast(const Pair& x, DType dtype) {
  return x.Map([&](Wire part) { return Cast(part, dtype); });
}

// The dealer's numbers [mask = j], for each j below 2^bits.
std::vector<Wire> OneHot(Wire mask, int bits) {
  const Wire one = mask.builder().Scalar(mask.host(), kHalfWord, 1);
  std::vector<Wire> hot;
  for (int i = 0; i < bits; ++i) {
    const Wire bit = Cast(Extract(mask, i, 1), kHalfWord);
    if (i == 0) hot = {one - bit, bit};
    for (size_t j = 0, lower = hot.size(); i > 0 && j < lower; ++j) {
      hot.push_back(hot[j] * bit);
      hot[j] = hot[j] - hot.back();
    }
  }
  return hot;
}

// Where a stable sort by this digit puts each row. The evaluators work out its rank for each value
// of the digit's mask, and the one-hot of the true mask picks among them.
Column Ranks(Trio& trio, const Pair& digit, int bits) {
  const Dims dims = digit[0].dims();
  const int width = PositionBits(dims.back());
  const auto deal = [&](Wire x) { return Cast(trio.Deal(Cast(x, kWord), width).parts, kHalfWord); };
  const Split opened = OpenByXor(trio, digit, bits);
  const std::vector<Wire> dealers = OneHot(opened.mask, bits);
  std::vector<Pair> hot(dealers.size());
  hot[0] = {trio.builder().Scalar(trio.evaluator(0), kHalfWord, 1)};
  for (size_t j = 1; j < hot.size(); ++j) {
    hot[j] = deal(dealers[j]);
    hot[0] = hot[0] - hot[j];
  }

  Pair candidates;
  for (const int i : {0, 1}) {
    std::vector<Wire> operands = {Cast(opened.known[i], kHalfWord)};
    for (const Pair& each : hot) operands.push_back(each[i]);
    candidates[i] = trio.builder().Emit(Op::kDigitRanks, trio.evaluator(i), operands);
  }
  const auto candidate = [&](int64_t j) {
    return candidates.Map([&](Wire all) { return View(all, *Layout::Index(all.dims(), 0, j)); });
  };

  // The one-hot adds up to 1, so only the differences from the first candidate are opened. What
  // an evaluator sends is summed apart, so that the candidates need not outlive the round.
  Pair before = candidate(0), after;
  Wire masks;
  for (int j = 1; j < hot.size(); ++j) {
    const Opened difference = trio.Open(Cast(candidate(j) - candidate(0), kWord), width);
    before = before + hot[j] * Cast(difference.sent, kHalfWord);
    after = after + hot[j] * Cast(difference.received, kHalfWord);
    masks = masks + dealers[j] * Cast(difference.mask.sum, kHalfWord);
  }
  return {Cast(before + after + deal(masks), kWord), width};
}

}  // namespace

std::vector<Column> SortKeys(Number x, bool descending, bool is_unsigned) {
  Trio& trio = *x.shares.trio;
  if (x.ring() == DType::kBit) {
    const Pair bits = Shares(descending ? Not(x.shares) : x.shares);
    return {{bits.Map([](Wire part) { return Cast(part, kWord); }), 1, true}};
  }
  x = Narrowed(x);
  if (is_unsigned && x.bound.below > 0) x.bound = {0, ~uint128{0} >> (128 - x.bits())};
  const int width = std::clamp(BitLength(CappedSum(x.bound.below, x.bound.above)), 1, x.bits());
  const Shared from_zero = descending ? -x.shares + x.bound.above : x.shares + x.bound.below;
  std::vector<Column> keys;
  for (const Pair& word : XorShares(from_zero, width)) {
    keys.push_back({trio.Solid(word, kWord, x.shares.dims),
                    std::min(64, width - 64 * static_cast<int>(keys.size())), true});
  }
  return keys;
}

Column PublicColumn(Trio& trio, Wire at_first_evaluator, int width) {
  return {trio.Solid({at_first_evaluator}, kWord, at_first_evaluator.dims()), width, true};
}

Wire PositionsInLines(Builder& builder, RoleId host, const Dims& dims) {
  return BroadcastTo(Iota(builder, host, {dims.back()}), dims);
}

std::vector<Column> SortColumns(Trio& trio, std::vector<Column> columns, size_t keys,
                                bool keep_keys) {
  const Dims dims = columns[0].shares[0].dims();
  for (size_t k = 0; k < keys; ++k) {
    Column& key = columns[k];
    for (int first = 0, width = key.width; first < width; first += kDigitBits) {
      const int bits = std::min(kDigitBits, width - first);
      const Column ranks = Ranks(trio, keep_keys ? key.shares >> first : key.shares, bits);
      if (!keep_keys) key = {key.shares >> bits, key.width - bits, true};
      // The dealer cannot follow a reordering with its masks, so the rows stay with the evaluators.
      const Shuffler shuffler(trio, dims);
      const Pair places = shuffler.RevealShuffled(ranks);
      for (Column& column : columns) {
        if (column.width == 0) continue;
        const Pair shuffled = shuffler.Forward(column).shares;
        column.shares = {Place(places[0], shuffled[0]), Place(places[1], shuffled[1])};
      }
    }
  }
  if (!keep_keys) columns.erase(columns.begin(), columns.begin() + keys);
  return columns;
}

Ordering SortedOrder(Trio& trio, std::vector<Column> keys, const Dims& dims) {
  const size_t count = keys.size();
  keys.push_back(PublicColumn(trio, PositionsInLines(trio.builder(), trio.evaluator(0), dims),
                              PositionBits(dims.back())));
  return {trio, SortColumns(trio, std::move(keys), count, false)[0]};
}

Shared Sources(Trio& trio, const Ordering& ordering, const Dims& dims) {
  const Pair own = {PositionsInLines(trio.builder(), trio.evaluator(0), dims)};
  Shared positions = Shared::Additive(trio, own, dims);
  // They travel in as few bits as they need, and Rescale needs two more.
  positions.modulus = BitLength(dims.back()) + 2;
  return Rescale(ordering.Apply(positions), positions.modulus, 0, kWord);
}

// Sorted together, each index follows the position that it names. The positions bring the steps
// from each element to the next, and the indices zeros, so a running sum hands out the elements.
Shared Gather(const Shared& indices, const Shared& x) {
  Trio& trio = *x.trio;
  if (x.ring == DType::kBit) {
    const Pair sums = Shares(Gather(indices, ToInteger(x, kWord)));
    const Pair bits = sums.Map([](Wire part) { return Extract(part, 0, 1, DType::kBit); });
    return Shared::Additive(trio, bits, bits[0].dims());
  }
  const int64_t extent = x.dims.back(), count = indices.count();
  const int width = PositionBits(extent);
  Column key = PublicColumn(trio, Iota(trio.builder(), trio.evaluator(0), {extent}), width);
  const Pair wanted = XorShares(indices, width)[0];
  for (const int i : {0, 1}) key.shares[i] = Emit(Op::kConcat, {key.shares[i], wanted[i]}, {0});
  const Ordering ordering = SortedOrder(trio, {key}, {extent + count});
  const Shared steps = Padded(x - Padded(Along(x, 0, extent - 1), 1, 0), 0, count);
  return Along(ordering.Undo(CumSum(ordering.Apply(steps))), extent, count);
}

}  // namespace moose
