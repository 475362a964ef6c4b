// Results under masks that random tests never meet, and the rounding of products.
#include <gmock/gmock.h>

#include <cmath>
#include <set>

#include "protocols/comparison.h"
#include "protocols/matrix_product.h"
#include "protocols/order.h"
#include "protocols/sharing.h"
#include "protocols/truncation.h"
#include "tests/protocols/bench.h"
#include "tests/support/program_text.h"

namespace moose::test {
namespace {

// Values, each under many masks. Given must be the first to draw on the bench.
class Cases {
 public:
  // The limits and each power of two ±1 between them, with masks and shares at their extremes.
  static Cases Extreme(int k, int128 lowest, int128 highest) {
    std::set<int128> values = {lowest, lowest + 1, highest - 1, highest};
    for (int j = 0; j < k - 1; ++j) {
      for (const int sign : {-1, 1}) {
        for (const int off : {-1, 0, 1}) {
          values.insert(std::clamp(sign * static_cast<int128>(Power(j)) + off, lowest, highest));
        }
      }
    }
    Cases cases;
    for (const int128 x : values) {
      const bool at_limit = x == lowest || x == highest || (x >= -1 && x <= 1);
      for (int i = 0; i < (at_limit ? 1500 : 40); ++i) {
        const uint128 first = cases.ExtremeWord(k), extreme = cases.ExtremeWord(k);
        // In turn the second mask, the whole mask, m and the first additive share are extreme.
        const uint128 seconds[] = {extreme, extreme - first, x - first - extreme, x - extreme};
        cases.Add(x, first, seconds[i % 4]);
      }
    }
    return cases;
  }

  static Cases Every(int modulus, int128 lowest, int128 highest) {
    Cases cases;
    for (int128 x = lowest; x <= highest; ++x) {
      for (uint128 mask = 0; mask < Power(modulus); ++mask) {
        for (const uint128 first : {uint128{0}, mask, Power(modulus) - 1, Power(modulus - 1)}) {
          cases.Add(x, first, mask - first);
        }
      }
    }
    return cases;
  }

  // The protocol's own draws are extreme as well, if `extreme`.
  Trace Run(const Bench& bench, const Schedule& schedule, bool extreme) {
    return Simulator(schedule).Run(bench.arguments, 1, [&](const Node& draw) {
      if (draw.Int("stream") < 2) return masks_[draw.Int("stream")];
      Words words(extreme && !draw.value.dims.empty() ? draw.value.count() : 0);
      for (uint128& word : words) word = ExtremeWord(std::min<int>(draw.Int("width"), 128));
      return words;
    });
  }

  // `is_right(x, y)` for each value and its result.
  void Expect(Bench& bench, const Shared& result, const std::string& what,
              const std::function<bool(int128, int128)>& is_right) {
    const int kept = bench.Keep(result);
    const Schedule schedule = bench.Finish();
    for (const bool extreme : {true, false}) {
      const std::vector<int128> y = bench.Read(Run(bench, schedule, extreme).outputs, kept);
      ASSERT_EQ(y.size(), values.size());
      for (size_t i = 0; i < y.size(); ++i) {
        ASSERT_TRUE(is_right(values[i], y[i]))
            << fmt::format("{} of {} under masks {:x} and {:x} is {}", what,
                           static_cast<int128>(values[i]), masks_[0][i], masks_[1][i], y[i]);
      }
    }
  }

  Words values;

 private:
  void Add(int128 x, uint128 first, uint128 second) {
    values.push_back(x);
    masks_[0].push_back(first);
    masks_[1].push_back(second);
  }
  uint128 ExtremeWord(int width) {
    const uint64_t choice = random_();
    return (choice % 2 ? Power(width - 1) : 0) + choice / 2 % 3 - 1;
  }

  std::array<Words, 2> masks_;
  std::mt19937_64 random_{5};
};

// The floor or the ceiling, and so exact on multiples.
auto IsRounded(int f) {
  return [f](int128 x, int128 y) { return y == x >> f || (y == (x >> f) + 1 && x >> f << f != x); };
}

// A whole ring with extreme cases, or six bits of one with every case.
struct Ring {
  DType dtype;
  int k;

  bool is_tiny() const { return k < 64; }
  Cases Between(int128 lowest, int128 highest) const {
    return (is_tiny() ? Cases::Every : Cases::Extreme)(k, lowest, highest);
  }
  Cases OfSignedBits(int bits) const { return Between(-Power(bits - 1), Power(bits - 1) - 1); }
  Shared Given(Bench& bench, const Cases& cases) const {
    return bench.Given(dtype, cases.values, k);
  }
};

void PrintTo(const Ring& ring, std::ostream* out) { *out << ring.k << " bits"; }

class Masks : public testing::TestWithParam<Ring> {
 protected:
  const Ring ring = GetParam();
  const int k = ring.k;
  const std::vector<int> shifts = {1, k / 3, k - 3};
};

TEST_P(Masks, TruncationRoundsToANeighbour) {
  for (const int f : shifts) {
    const auto most = static_cast<int128>(Power(k - 2) - Power(f));
    Cases cases = ring.Between(-most, most);
    for (const bool settled : {false, true}) {
      Bench additive, masked;
      const Shared y = Truncate(ring.Given(additive, cases), f);
      cases.Expect(additive, settled ? Masked(y) : y, fmt::format("Truncate {}", f), IsRounded(f));
      const Shared z = Rescale(ring.Given(masked, cases), k, f, ring.dtype);
      cases.Expect(masked, settled ? Masked(z) : z, fmt::format("Rescale {}", f), IsRounded(f));
    }
  }
}

TEST_P(Masks, APendingValueServesProductsAndComparisons) {
  const int f = k / 3;
  const auto most = static_cast<int128>(Power(k - 2 - f) - 1);
  Cases cases = ring.Between(-most, most);
  const auto pending = [&](const Shared& x) { return Truncate(x << f, f); };
  Bench product, sign;
  const Shared x = ring.Given(product, cases);
  cases.Expect(product, Product(pending(x), pending(-x)), "a product",
               [&](uint128 x, int128 y) { return y == Signed(-x * x, k); });
  cases.Expect(sign, IsNegative(pending(ring.Given(sign, cases)), k - f), "a sign",
               [](int128 x, int128 y) { return y == (x < 0); });
}

TEST_P(Masks, LiftingIsExact) {
  const int width = std::min(k, 64);
  Cases cases = ring.Between(1 - Power(width - 2), Power(width - 2) - 1);
  Bench bench;
  cases.Expect(bench, Masked(Rescale(ring.Given(bench, cases), width, 0, DType::kRing128)),
               "a lift", std::equal_to());
}

TEST_P(Masks, SignAndZeroTestAreExactInEveryProfile) {
  for (const int width : {1, 2, k / 2, k / 2 + 1, k}) {
    Cases cases = width == 1 ? ring.Between(-1, 0) : ring.OfSignedBits(width);
    for (const Profile profile :
         {Profile{2, 2}, kLeanProfile, kDefaultProfile, kFewRoundsProfile}) {
      if (profile.block > 4 && width != k / 2) continue;
      const std::string how = fmt::format("at {} bits, {}", width, profile.ToString());
      Bench sign, zero;
      cases.Expect(sign, Masked(IsNegative(ring.Given(sign, cases), width, profile)), "sign " + how,
                   [](int128 x, int128 y) { return y == (x < 0); });
      cases.Expect(zero, IsZero(ring.Given(zero, cases), width, profile), "zero test " + how,
                   [](int128 x, int128 y) { return y == (x == 0); });
    }
  }
}

TEST_P(Masks, DecomposeIsExact) {
  Cases cases = ring.OfSignedBits(k);
  Bench bench;
  const Shared bits = Decompose(ring.Given(bench, cases), k);
  for (const Wire part : {bits.known[0], bits.known[1], bits.mask.sum}) {
    bench.Keep(Emit(Op::kBitCompose, {part}, {}, ring.dtype));
  }
  const Schedule schedule = bench.Finish();
  const NamedTensors outputs = cases.Run(bench, schedule, true).outputs;
  EXPECT_TRUE(outputs.at("wire 0") == outputs.at("wire 1"));
  const Words known = WordsOf(outputs.at("wire 0")), mask = WordsOf(outputs.at("wire 2"));
  for (size_t i = 0; i < known.size(); ++i) {
    ASSERT_TRUE(Signed(known[i] ^ mask[i], k) == static_cast<int128>(cases.values[i])) << i;
  }
}

TEST_P(Masks, ComposeUndoesDecompose) {
  const int width = std::min(k, 20);
  Cases cases = ring.OfSignedBits(width);
  Bench bench;
  cases.Expect(bench, Compose(Decompose(ring.Given(bench, cases), width), ring.dtype), "the bits",
               [&](uint128 x, uint128 y) { return y == x % Power(width); });
}

TEST_P(Masks, LowBitsAreExact) {
  Cases cases = ring.OfSignedBits(k);
  for (const int f : shifts) {
    Bench bench;
    cases.Expect(bench, LowBits(ring.Given(bench, cases), f), "the low bits",
                 [&](uint128 x, uint128 y) { return y == x % Power(f); });
  }
}

// Whether the three parties' folded vectors fail to cancel, for each element on its own.
std::vector<bool> Trips(Cases& cases, Bench& bench, bool extreme) {
  for (const Fault& fault : bench.guard.End()) bench.guard.Enforce(fault);
  bench.Keep(bench.guard.Permit());
  const Schedule schedule = bench.Finish();
  const Trace trace = cases.Run(bench, schedule, extreme);
  Words sums(cases.values.size());
  for (const Node& node : schedule.graph.nodes) {
    if (node.op != Op::kFold) continue;
    std::ranges::transform(sums, WordsOf(trace.values[node.operands[1]]), sums.begin(),
                           std::bit_xor());
  }
  std::vector<bool> trips(sums.begin(), sums.end());
  EXPECT_EQ(trace.status.ok(), std::ranges::count(trips, true) == 0) << "the barrier disagrees";
  return trips;
}

TEST_P(Masks, TheFastCheckPassesUpToLAndTripsFrom3L) {
  for (const int a : {0, k / 3, k - 4}) {
    const auto limit = static_cast<int128>(Power(a));
    for (const int bits : {a + 1, a + 3, k}) {
      Cases cases = bits == a + 1 ? ring.Between(-limit, limit) : ring.OfSignedBits(bits);
      Bench bench(Guard::kFast);
      Number x{&bench.guard, ring.Given(bench, cases), Bound::OfSignedBits(std::max(bits, a + 3)),
               Precision{}};
      bench.guard.Limit(x, 3 * Power(a));
      EXPECT_EQ(x.bound.magnitude(), 3 * Power(a));
      const std::vector<bool> trips = Trips(cases, bench, bits == k);
      for (size_t i = 0; i < trips.size(); ++i) {
        const uint128 size = Bound::Of(cases.values[i]).magnitude();
        ASSERT_TRUE(trips[i] ? size > Power(a) : size < 3 * Power(a))
            << fmt::format("a = {}, x = {}", a, static_cast<int128>(cases.values[i]));
      }
    }
  }
}

TEST_P(Masks, TheCarefulCheckIsExact) {
  const int bound = ring.is_tiny() ? k - 1 : k;
  Cases cases = ring.OfSignedBits(bound);
  for (const int bits : {2, k / 2, k - 2}) {
    Bench bench(Guard::kCareful);
    Number x{&bench.guard, ring.Given(bench, cases), Bound::OfSignedBits(bound), Precision{}};
    bench.guard.LimitToBits(x, bits);
    const std::vector<bool> trips = Trips(cases, bench, bits == k / 2);
    for (size_t i = 0; i < trips.size(); ++i) {
      const auto value = static_cast<int128>(cases.values[i]);
      ASSERT_EQ(trips[i], Signed(value, bits) != value)
          << fmt::format("{} in {} bits", value, bits);
    }
  }
}

constexpr Ring kRing64{DType::kRing64, 64}, kRing128{DType::kRing128, 128};

INSTANTIATE_TEST_SUITE_P(Rings, Masks, testing::Values(Ring{DType::kRing64, 6}, kRing64, kRing128),
                         [](const auto& info) { return fmt::format("k{}", info.param.k); });

TEST(WholeRing, TruncationAndOrderAreRightEverywhere) {
  for (const Ring& ring : {kRing64, kRing128}) {
    Cases cases = ring.OfSignedBits(ring.k);
    const auto given = [&](Bench& bench) {
      return Number{&bench.guard, ring.Given(bench, cases), Bound::OfSignedBits(ring.k)};
    };
    for (const int f : {1, 20, ring.k - 3}) {
      Bench bench;
      cases.Expect(bench, Shift(given(bench), -f).shares, "TruncPr", IsRounded(f));
    }
    Bench bench;
    const Number x = given(bench);
    cases.Expect(bench, Less(x, x.With(-x.shares + -uint128{1}, x.bound)), "x < ~x",
                 [](int128 x, int128 y) { return y == (x < ~x); });
  }
}

TEST(MatrixProduct, IsExactOnPendingAndOnSettledOperands) {
  constexpr int kShift = 16;
  for (const Ring& ring : {kRing64, kRing128}) {
    // So few values that settling is skipped, and so many that it is not.
    for (const int128 most : {int128{1}, static_cast<int128>(Power(ring.k - 2 - kShift) - 1)}) {
      Cases cases = ring.Between(-most, most);
      for (const bool may_double : {false, true}) {
        Bench bench;
        const Shared x =
            bench.Given(ring.dtype, cases.values, 0, Dims{std::ssize(cases.values), 1});
        const Shared factor = bench.Given(ring.dtype, {-uint128{3}}, 0, Dims{1, 1});
        const MatrixProduct z = Dot(Truncate(x << kShift, kShift), factor, may_double);
        cases.Expect(bench, z.value, "a matrix product",
                     [&](int128 x, int128 y) { return y == x * (z.doubled ? -6 : -3); });
      }
    }
  }
}

TEST(Floor, IsExactUnderExtremeMasks) {
  for (const auto& [ring, f] : {std::pair(kRing64, 16), std::pair(kRing128, 40)}) {
    Cases cases = ring.OfSignedBits(ring.k - 1);
    Bench bench;
    const Number x = bench.GivenFixed(ring.dtype, cases.values, ring.k - 1, f);
    cases.Expect(bench, Floor(x).shares, "Floor",
                 [f = f](int128 x, int128 y) { return y == x >> f << f; });
  }
}

Schedule Compiled(const ProgramText& p) {
  return Compile(p.Parse().value()->graph, p.shapes(), {}).value();
}

TEST(Floor, IsTheSameUnderAThousandSeedsWhereAProductIsNot) {
  ProgramText p;
  const auto x =
      p.Input(Reals({2.5, -2.5, 3, -3, 0x1p-16, -0x1p-16, 1 - 0x1p-16}), "alice", kNarrow);
  p.Output(p.Add("Floor", {x}));
  p.Output(p.Add("Mul", {x, p.Public({0.5}, kNarrow)}), "rounded");
  const Schedule schedule = Compiled(p);
  const Simulator simulator(schedule);
  std::set<std::vector<double>> rounded;
  for (uint64_t seed = 0; seed < 1000; ++seed) {
    const NamedTensors outputs = simulator.Run(p.arguments(), seed).outputs;
    ASSERT_THAT(AsDoubles(outputs.at("y")), testing::ElementsAre(2, -3, 3, -3, 0, -1, 0));
    rounded.insert(AsDoubles(outputs.at("rounded")));
  }
  EXPECT_EQ(rounded.size(), 8);  // Three of the halves lie between two values.
}

TEST(Products, TenMillionRoundToANeighbourWithoutBias) {
  constexpr int kBatch = 10'000, kBatches = 500, kBins = 4;
  std::mt19937_64 random(7);
  for (const auto& [ring, f] : {std::pair(kRing64, 16), std::pair(kRing128, 40)}) {
    const int bits = ring.k / 2 - 1;
    Words x(kBatch), y(kBatch);
    Bench bench;
    const Number first = bench.GivenFixed(ring.dtype, x, bits, f);
    const Number product = Multiply(first, bench.GivenFixed(ring.dtype, y, bits, f), f);
    bench.Keep(Reveal(Masked(product.shares), kAlice, ring.k));
    const Schedule schedule = bench.Finish();
    const Simulator simulator(schedule);

    // By the size of the discarded fraction, since rounding to the nearest has no mean error
    // either.
    std::array<double, kBins> errors{}, counts{};
    for (int batch = 0; batch < kBatches; ++batch) {
      for (int i = 0; i < kBatch; ++i) {
        x[i] = Signed(random(), bits) >> i % bits;
        y[i] = Signed(random(), bits);
      }
      const TensorType type{ring.dtype, {kBatch}};
      const Trace trace =
          simulator.Run({{"x0", TensorOf(type, x)}, {"x1", TensorOf(type, y)}}, batch);
      const Words z = WordsOf(trace.outputs.at("wire 0"));
      for (int i = 0; i < kBatch; ++i) {
        const int128 exact = x[i] * y[i], got = Signed(z[i], ring.k);
        if (!IsRounded(f)(exact, got)) FAIL() << fmt::format("{} / 2^{} is not {}", exact, f, got);
        const auto discarded = static_cast<int64_t>(exact & (Power(f) - 1));
        const int64_t bin = discarded * kBins >> f;
        errors[bin] += (got != exact >> f) - discarded / static_cast<double>(int64_t{1} << f);
        ++counts[bin];
      }
    }
    // One rounding has a standard deviation of at most 1/2, so this allows four of them.
    for (int bin = 0; bin < kBins; ++bin)
      EXPECT_LT(std::abs(errors[bin]), 2 * std::sqrt(counts[bin]));
  }
}

bool UnusedBitsAreZero(const Tensor& message) {
  const TensorType& type = message.type();
  const bool planes = type.dtype == DType::kPlanes;
  const int64_t count = type.count() % 1024, used = planes ? count : count * type.bits;
  const auto words = message.elements<uint64_t>();
  for (int plane = 0; used % 64 != 0 && plane < (planes ? type.bits : 1); ++plane) {
    if (words[words.size() - 1 - plane * (used / 64 + 1)] >> used % 64 != 0) return false;
  }
  return true;
}

TEST(OddLengths, GiveRightResultsAndLeaveUnusedWireBitsZero) {
  for (const std::string& type : {kNarrow, kWide}) {
    for (const int length : {1, 63, 65, 1025}) {
      std::vector<double> xs, ys, expected;
      for (int i = 0; i < length; ++i) {
        const double x = xs.emplace_back(i % 7 - 3.5), y = ys.emplace_back(i % 5 - 2);
        expected.push_back(x < y && x != y - 0.5 ? std::floor(x * y) : x * y * y);
      }
      ProgramText p;
      const auto x = p.Input(Reals(xs), "carole", type), y = p.Input(Reals(ys), "dave", type);
      const auto near = p.Add("Equal", {p.Add("Add", {x, p.Public({0.5}, type)}), y}, kBool);
      const auto bit = p.Add("And", {p.Add("Less", {x, y}, kBool), p.Add("Neg", {near})});
      const auto xy = p.Add("Mul", {x, y});
      p.Output(p.Add("Mux", {bit, p.Add("Floor", {xy}), p.Add("Mul", {xy, y})}), "y", "dave");
      p.Output(bit, "bit", "bob");

      const Schedule schedule = Compiled(p);
      const Trace trace = Simulator(schedule).Run(p.arguments(), length);
      ASSERT_EQ(trace.status, OkStatus());
      EXPECT_EQ(AsDoubles(trace.outputs.at("y")), expected);
      EXPECT_EQ(p.Run().value().outputs.at("y"), trace.outputs.at("y"));
      int narrow = 0;
      for (const std::vector<NodeId>& view : trace.views) {
        for (const NodeId id : view) {
          const Tensor& message = trace.values[id];
          EXPECT_NE(message.dtype(), DType::kBit) << "bits travel eight to a byte";
          if (message.type().bits == 0) continue;
          ++narrow;
          EXPECT_TRUE(UnusedBitsAreZero(message)) << ToString(message.type());
        }
      }
      EXPECT_GT(narrow, 20);
    }
  }
}

}  // namespace
}  // namespace moose::test
