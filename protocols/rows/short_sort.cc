#include "protocols/rows/short_sort.h"

#include "protocols/comparison.h"
#include "protocols/rows/sort.h"
#include "protocols/truncation.h"

namespace moose {
namespace {

constexpr DType kWord = DType::kRing64;

struct Size {
  int64_t length, pairs;  // Of a line, and in all lines.
};
constexpr Size kLargestThatPay[] = {
    {16, kMaxElements},  // Fewer bytes than the passes, and no more memory.
    {32, 1 << 22},       // About as many bytes, in half the time.
    {128, 1 << 13},      // Less time than the rounds that they save.
};

// Rescale takes two bits more than a key has, and the difference of two results two more again.
int ComparedBits(const Number& x) { return x.bound.signed_bits() + 4; }

// A key past its bound, which the guard finds only later, could make the comparisons go round in
// a circle. Rescale keeps every other key, and turns that one into some number in range.
Shared Confined(const Number& x) {
  Shared keys = Rescale(x.shares, ComparedBits(x) - 2, 0, x.ring());
  keys.modulus = ComparedBits(x);
  return Masked(keys);
}

// The two positions of each pair in a line.
struct Pairs {
  explicit Pairs(int64_t length) {
    std::vector<uint64_t> firsts, seconds;
    for (int64_t second = 1; second < length; ++second) {
      for (int64_t first = 0; first < second; ++first) {
        firsts.push_back(first);
        seconds.push_back(second);
      }
    }
    earlier = Tensor::Of({kWord, {std::ssize(firsts)}}, firsts);
    later = Tensor::Of({kWord, {std::ssize(seconds)}}, seconds);
  }
  Tensor earlier, later;
};

}  // namespace

bool PaysToCompareAllPairs(const Number& x) {
  const int64_t length = x.shares.dims.back(), count = x.shares.count();
  if (!x.fixed || ComparedBits(x) > x.shares.modulus || length < 2 || count == 0) return false;
  return std::ranges::any_of(kLargestThatPay, [&](const Size& largest) {
    return length <= largest.length && count * (length - 1) / 2 <= largest.pairs;
  });
}

Ordering OrderByAllPairs(const Number& x, bool descending) {
  Trio& trio = *x.shares.trio;
  const Dims& dims = x.shares.dims;
  const Pairs pairs(dims.back());
  Dims compared = dims;
  compared.back() = pairs.earlier.type().count();
  const Shared rise = MapLinear(Confined(x), compared, [&](Wire part) {
    return Pick(ConstantBeside(part, pairs.later), part) -
           Pick(ConstantBeside(part, pairs.earlier), part);
  });
  Shared swapped = ToInteger(IsNegative(descending ? -rise : rise, ComparedBits(x)), kWord);
  swapped.modulus = PositionBits(dims.back());

  // A pair that is out of order moves one of its elements a place back, and the other forward.
  const Pair moves = Shares(swapped).Map([&](Wire part) {
    const auto by = [&](const Tensor& positions) {
      return Emit(Op::kPlace, {ConstantBeside(part, positions), part}, {dims.back()});
    };
    return by(pairs.earlier) - by(pairs.later);
  });
  const Pair ranks = moves + Pair{PositionsInLines(trio.builder(), trio.evaluator(0), dims)};
  return Ordering::OfRanks(trio, {ranks, swapped.modulus});
}

}  // namespace moose
