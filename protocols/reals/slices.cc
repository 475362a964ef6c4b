#include "protocols/reals/slices.h"

#include <algorithm>
#include <vector>

#include "protocols/guard.h"

namespace moose {
namespace {

// Each slice is compiled on its own, and an eighth of the working values is less than the operands.
constexpr int64_t kMostSlices = 8;
// The bits of a slice's operand, in rounds. With so many, its further rounds hardly count.
constexpr int64_t kRoundsOfBits = 16;
constexpr int64_t kFewestBits = int64_t{1} << 25;

int64_t SlicesFor(const Number& x) {
  const int128 bits =
      std::max<int128>(int128{x.shares.trio->BitsPerRound()} * kRoundsOfBits, kFewestBits);
  const int128 slices = (int128{x.shares.count()} * x.bits() + bits - 1) / bits;
  return static_cast<int64_t>(std::min<int128>(slices, kMostSlices));
}

// The first that is long enough, since slices of axis 0 are not copied.
std::optional<int> AxisFor(const Dims& dims, std::optional<int> whole_axis, int64_t slices) {
  for (int axis = 0; axis < dims.size(); ++axis) {
    if (axis != whole_axis && dims[axis] >= slices) return axis;
  }
  return std::nullopt;
}

// Only what the evaluators hold needs to wait: masks and deals run just before they are used.
void WaitFor(const Shared& earlier, Shared& x) {
  // Of the dealer's own value they hold nothing else, so it is opened anew.
  if (!x.known && !x.own) x = Shared::Additive(*x.trio, Shares(x), x.dims);
  for (const int i : {0, 1}) {
    const Wire done =
        std::max(earlier.known[i], earlier.own[i], [](Wire a, Wire b) { return a.id() < b.id(); });
    for (Wire* part : {&x.known[i], &x.own[i]}) {
      if (*part && done) *part = Emit(Op::kAfter, {*part, done});
    }
  }
}

}  // namespace

Number InSlices(std::span<const Number> operands, std::optional<int> whole_axis,
                SlicedFunction function) {
  const Number& first = operands[0];
  const Dims& dims = first.shares.dims;
  const int64_t slices = SlicesFor(first);
  const std::optional<int> axis = AxisFor(dims, whole_axis, slices);
  const auto repeats = [&](const Number& x) { return x.shares.dims != dims; };
  if (slices < 2 || !axis || !first.guard->pools_faults() ||
      std::ranges::any_of(operands, repeats)) {
    return function(operands);
  }

  std::vector<Number> results;
  for (int64_t i = 0; i < slices; ++i) {
    const int64_t start = dims[*axis] * i / slices, end = dims[*axis] * (i + 1) / slices;
    std::vector<Number> parts;
    for (const Number& x : operands) {
      Number& part = parts.emplace_back(View(x, Layout::Range(dims, *axis, start, end - start)));
      if (i > 0 && !part.shares.is_public()) WaitFor(results.back().shares, part.shares);
    }
    Number& y = results.emplace_back(function(parts));
    // One part to keep for the Concat, in place of three.
    if (y.shares.width == 0) {
      y.shares = Shared::Additive(*y.shares.trio, Shares(y.shares), y.shares.dims);
    }
  }
  return Concat(results, *axis);
}

}  // namespace moose
