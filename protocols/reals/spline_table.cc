// Each row is a truncated Chebyshev series. The terms that it leaves out bound its error at every
// point of the row, so no degree is chosen on trust.
#include "protocols/reals/spline_table.h"

#include <map>
#include <mutex>
#include <optional>

#include "protocols/carries.h"
#include "protocols/reals/modulus.h"

namespace moose {
namespace {

constexpr int kFewestIndexBits = 4, kMostIndexBits = 8;
constexpr int kLargestStretch = 15;
// Computed beyond any degree in use. The series falls by more than half with each term, so twice
// these bound all the later ones, and what those add to the earlier ones.
constexpr int kSpareTerms = 2;
constexpr int kBitsWorthARound = 150;

using Series = std::vector<Real>;

// Interpolates at the zeros of a Chebyshev polynomial.
class Chebyshev {
 public:
  explicit Chebyshev(int terms) : at_nodes_(terms, Series(terms, 1)) {
    for (int node = 0; node < terms; ++node) {
      const Real x = at_nodes_[1][node] = Cos((Real::Pi() * (2 * node + 1)).Over(2 * terms));
      for (int i = 2; i < terms; ++i) {
        at_nodes_[i][node] = 2 * x * at_nodes_[i - 1][node] - at_nodes_[i - 2][node];
      }
    }
  }

  Series Fit(absl::FunctionRef<Real(Real)> function) const {
    const int terms = static_cast<int>(at_nodes_.size());
    Series series(terms);
    for (int node = 0; node < terms; ++node) {
      const Real weight = function(at_nodes_[1][node]).TimesTwoTo(1).Over(terms);
      for (int i = 0; i < terms; ++i) series[i] = series[i] + weight * at_nodes_[i][node];
    }
    series[0] = series[0].TimesTwoTo(-1);
    return series;
  }

 private:
  std::vector<Series> at_nodes_;
};

// The first terms of a Chebyshev series, by powers of τ. Clenshaw's recurrence, on polynomials.
Series Powers(const Series& series, int degree) {
  Series next(degree + 1), after(degree + 1);
  for (int i = degree; i >= 0; --i) {
    after[0] = series[i] - after[0];
    for (int power = 1; power <= degree; ++power) {
      after[power] = next[power - 1].TimesTwoTo(i > 0 ? 1 : 0) - after[power];
    }
    std::swap(next, after);
  }
  return next;
}

// How far the terms from `first` on can take the sum.
Real Reach(const Series& series, size_t first) {
  Real reach;
  for (size_t i = first; i < series.size(); ++i) {
    reach = reach + Abs(series[i]) * (i + kSpareTerms < series.size() ? 1 : 3);
  }
  return reach;
}

// Nothing if even the highest degree errs too much.
std::optional<int> LeastDegree(const SplineGoal& goal, const std::vector<Series>& rows) {
  size_t degree = 1;
  for (const Series& row : rows) {
    const Real least = std::max(Abs(row[0]) - Reach(row, 1), Real(0));
    const Real allowed = goal.absolute + goal.relative * least - Real(5, -2);
    while (allowed < Reach(row, degree + 1)) {
      if (++degree + kSpareTerms >= row.size()) return std::nullopt;
    }
  }
  return degree;
}

// The shortest segments of which 2^index_bits cover the inputs.
SplineTable Segments(const SplineGoal& goal, int index_bits) {
  SplineTable best;
  for (int stretch = 1; stretch <= kLargestStretch; stretch += 2) {
    SplineTable table{goal.lowest, goal.highest, stretch, 0, index_bits};
    do {
      ++table.shift;
      table.first_row = (goal.lowest * stretch >> table.shift) - 1;
      table.last_row = goal.highest * stretch >> table.shift;
    } while (table.last_row - table.first_row >= 1 << index_bits);
    if (stretch == 1 || Real(best.stretch, table.shift) < Real(stretch, best.shift)) best = table;
  }
  return best;
}

// The steps round by less than 2·degree units in all: a half for each coefficient and each
// shortened τ, and one for each division but the last. Guard bits make that a quarter.
int GuardBits(int degree) { return BitLength(8 * degree - 1); }

void Fill(SplineTable& table, const std::vector<Series>& rows, int degree) {
  const int guard_bits = GuardBits(degree), size = 1 << table.index_bits;
  table.coefficients.assign(degree + 1, std::vector<int128>(size));
  std::vector<uint128> largest_sums(degree + 1);
  int128 j = table.first_row;
  for (const Series& row : rows) {
    const Series powers = Powers(row, degree);
    uint128 sum = 2 * uint128(degree);
    for (int i = degree; i >= 0; --i) {
      const int128 coefficient = powers[i].TimesTwoTo(guard_bits).Rounded();
      table.coefficients[i][j & (size - 1)] = coefficient;
      sum += Bound::Of(coefficient).magnitude();
      largest_sums[i] = std::max(largest_sums[i], sum);
    }
    const Real reach = Reach(row, 1) + Real(1, -2);
    table.bound = table.bound.Or(Bound::Of((row[0] - reach).Floor()))
                      .Or(Bound::Of((row[0] + reach).Ceiling()));
    ++j;
  }
  for (int i = 0; i < degree; ++i) {
    // A shorter τ saves four bits for each that it lacks, but needs a Deal of its own.
    const int enough = BitLength(largest_sums[i + 1]) + 1;
    const int dealt = i == 0 ? table.shift : table.steps[0].offset_bits;
    const int saved = 4 * (dealt - enough) - (i == 0 ? 0 : enough + BitLength(largest_sums[i]));
    const int offset_bits = saved > 0 ? enough : dealt, more = i == 0 ? guard_bits : 0;
    table.steps.push_back(
        {offset_bits, offset_bits + more, offset_bits + ModulusFor(largest_sums[i], more)});
  }
}

std::optional<SplineTable> Fit(const SplineGoal& goal, const Chebyshev& chebyshev, int index_bits) {
  SplineTable table = Segments(goal, index_bits);
  const Real segment = Real(1, table.shift - goal.input_fractional).Over(table.stretch);
  std::vector<Series> rows;
  for (int128 j = table.first_row; j <= table.last_row; ++j) {
    rows.push_back(chebyshev.Fit([&](Real offset) {
      return goal.function((offset + (j + 1)) * segment).TimesTwoTo(goal.output_fractional);
    }));
  }
  const std::optional<int> degree = LeastDegree(goal, rows);
  if (!degree) return std::nullopt;
  Fill(table, rows, *degree);
  if (std::ranges::max(table.steps, {}, &SplineTable::Step::modulus).modulus > 128) {
    return std::nullopt;
  }
  return table;
}

// In bits sent for each element. Turning and summing a row is worth a part of a bit.
int Cost(const SplineTable& table, bool lean) {
  const int columns = static_cast<int>(table.coefficients.size());
  int bits = ((13 + columns) << table.index_bits) / 10 + 2 * table.steps.back().modulus;
  for (const SplineTable::Step& step : table.steps) {
    bits += 3 * step.modulus + step.drop + (lean ? 0 : kBitsWorthARound);
  }
  return bits;
}

SplineTable Cheapest(const SplineGoal& goal, bool lean) {
  const Chebyshev chebyshev(7 + goal.output_fractional / 5);
  std::optional<SplineTable> best;
  for (int index_bits = kMostIndexBits; index_bits >= kFewestIndexBits; --index_bits) {
    std::optional<SplineTable> table = Fit(goal, chebyshev, index_bits);
    if (!table) break;
    if (!best || Cost(*table, lean) < Cost(*best, lean)) best = std::move(table);
  }
  if (!best) Refuse(InvalidArgument("no table is that precise: use fewer fractional bits"));
  return *std::move(best);
}

}  // namespace

const SplineTable& TableFor(const std::string& name, bool lean,
                            absl::FunctionRef<SplineGoal()> goal) {
  static std::mutex mutex;
  static auto& tables = *new std::map<std::pair<std::string, bool>, SplineTable>;
  const std::pair key(name, lean);
  const std::lock_guard lock(mutex);
  auto found = tables.find(key);
  if (found == tables.end()) found = tables.emplace(key, Cheapest(goal(), key.second)).first;
  return found->second;
}

}  // namespace moose
