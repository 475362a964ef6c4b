#include "kernels/bits.h"

#include "tests/kernels/variants.h"

namespace moose {
namespace {

using BitsTest = VariantTest;
MOOSE_TEST_EACH_CPU(BitsTest);

using WordList = std::vector<uint64_t>;

constexpr uint64_t kJunk = 0xa5a5a5a5a5a5a5a5;

int64_t WordsFor(int64_t bits) { return (bits + 63) / 64; }

template <typename T>
std::vector<T> Truncated(std::vector<T> x, int width) {
  for (T& value : x) value &= ~uint128{0} >> (128 - width);
  return x;
}

template <typename T>
WordList NaivePlanes(const std::vector<T>& x, int width) {
  const int64_t size = WordsFor(std::ssize(x));
  WordList planes(size * width);
  for (int j = 0; j < width; ++j) {
    for (size_t i = 0; i < x.size(); ++i) {
      planes[j * size + i / 64] |= static_cast<uint64_t>(x[i] >> j & 1) << i % 64;
    }
  }
  return planes;
}

// Sets the unused bits of each run of `bits` bits.
WordList WithStrayBits(WordList words, int64_t bits) {
  if (bits % 64 == 0) return words;
  for (size_t end = WordsFor(bits); end <= words.size(); end += WordsFor(bits)) {
    words[end - 1] |= ~uint64_t{0} << bits % 64;
  }
  return words;
}

template <typename T>
WordList Packed(Cpu cpu, const std::vector<T>& x, int width) {
  const Fenced packed(WordList(WordsFor(std::ssize(x) * width), kJunk));
  ChooseBitKernels<T>(cpu).pack(Fenced(x).data(), std::ssize(x), width, packed.data());
  return packed.values();
}

template <typename T>
void CheckPacking(Cpu cpu, const std::vector<T>& x, int width) {
  const int64_t count = std::ssize(x);
  const WordList packed = Packed(cpu, x, width);
  const std::vector<T> expected = Truncated(x, width);
  ASSERT_EQ(packed, Packed(Cpu::kPortable, std::vector<uint128>(x.begin(), x.end()), width));

  const Fenced unpacked(std::vector<T>(count, static_cast<T>(kJunk)));
  ChooseBitKernels<T>(cpu).unpack(Fenced(WithStrayBits(packed, count * width)).data(), count, width,
                                  unpacked.data());
  ASSERT_TRUE(unpacked.values() == expected);

  // A vector and its complement together set exactly the bits in use.
  std::vector<T> complement = x;
  for (T& value : complement) value = ~value;
  WordList all = Packed(cpu, complement, width), used(packed.size(), ~uint64_t{0});
  for (size_t i = 0; i < all.size(); ++i) all[i] ^= packed[i];
  if (count * width % 64 != 0) used.back() >>= 64 - count * width % 64;
  ASSERT_EQ(all, used);
  if (!used.empty()) {
    ASSERT_EQ(packed.back() & ~used.back(), 0);
  }
}

template <typename T>
void CheckPlanes(Cpu cpu, const std::vector<T>& x, int width) {
  const int64_t count = std::ssize(x);
  const WordList expected = NaivePlanes(x, width);
  const Fenced planes(WordList(expected.size(), kJunk));
  ChooseBitKernels<T>(cpu).to_planes(Fenced(x).data(), count, width, planes.data());
  ASSERT_EQ(planes.values(), expected);

  const Fenced back(std::vector<T>(count, static_cast<T>(kJunk)));
  ChooseBitKernels<T>(cpu).from_planes(Fenced(WithStrayBits(expected, count)).data(), count, width,
                                       back.data());
  ASSERT_TRUE(back.values() == Truncated(x, width));
}

TEST_P(BitsTest, PackingIsExactAndTheSameForEveryCpuAndType) {
  for (const int64_t count : kTileLengths) {
    for (int width = 1; width <= 128 && !HasFailure(); ++width) {
      SCOPED_TRACE(fmt::format("{} elements of {} bits", count, width));
      if (width == 1) CheckPacking(GetParam(), Random<uint8_t>(count), width);
      if (width <= 64) CheckPacking(GetParam(), Random<uint64_t>(count), width);
      CheckPacking(GetParam(), Random<uint128>(count), width);
    }
  }
}

TEST_P(BitsTest, PlanesMatchTheirDefinition) {
  for (const int64_t count : kTileLengths) {
    for (int width = 1; width <= 128 && !HasFailure(); ++width) {
      SCOPED_TRACE(fmt::format("{} elements of {} bits", count, width));
      if (width == 1) CheckPlanes(GetParam(), Random<uint8_t>(count), width);
      if (width <= 64) CheckPlanes(GetParam(), Random<uint64_t>(count), width);
      CheckPlanes(GetParam(), Random<uint128>(count), width);
    }
  }
}

TEST_P(BitsTest, TableSumAddsTheSelectedEntries) {
  for (const int64_t count : kTileLengths) {
    for (const int entries : {0, 1, 2, 5, 63, 64, 65, 130, 512}) {
      const auto table = Random<int64_t>(entries);
      const auto planes = Random<uint64_t>(entries * WordsFor(count));
      std::vector<int64_t> expected(count);
      for (int64_t i = 0; i < count; ++i) {
        uint64_t sum = 0;
        for (int j = 0; j < entries; ++j) {
          sum += (planes[j * WordsFor(count) + i / 64] >> i % 64 & 1) * table[j];
        }
        expected[i] = static_cast<int64_t>(sum);
      }
      const Fenced sums(Random<int64_t>(count));
      ChooseTableSum(GetParam())
          .run(Fenced(planes).data(), count, {Fenced(table).data(), table.size()}, sums.data());
      ASSERT_EQ(sums.values(), expected) << count << " elements, " << entries << " entries";
    }
  }
}

TEST_P(BitsTest, RandomCircuitsMatchGateByGateEvaluation) {
  for (const int64_t count : kTileLengths) {
    for (const int gate_count : {0, 1, 64, 65, 300, 5000}) {
      const int64_t size = WordsFor(count);
      const std::vector<int> widths = {3, 0, static_cast<int>(random_() % 200)};
      const Fenced first(Random<uint64_t>(widths[0] * size));
      const Fenced last(Random<uint64_t>(widths[2] * size));
      WordList signals(size, 0);
      signals.resize(2 * size, ~uint64_t{0});
      signals.insert(signals.end(), first.data(), first.data() + widths[0] * size);
      signals.insert(signals.end(), last.data(), last.data() + widths[2] * size);

      int32_t defined = 2 + widths[0] + widths[2];
      const auto pick = [&] {  // Often a recent signal, so that slots are reused.
        const int32_t reach = random_() % 2 ? defined : 4;
        return defined - 1 - static_cast<int32_t>(random_() % reach);
      };
      std::vector<int32_t> gates, outputs = {1, 0, 2, 2};
      for (int gate = 0; gate < gate_count; ++gate, ++defined) {
        const int32_t a = pick(), b = pick(), c = pick();
        gates.insert(gates.end(), {a, b, c});
        for (int64_t i = 0; i < size; ++i) {
          signals.push_back((signals[a * size + i] & signals[b * size + i]) ^
                            signals[c * size + i]);
        }
      }
      while (outputs.size() < 10 + gate_count / 10) outputs.push_back(pick());
      WordList expected;
      for (const int32_t output : outputs) {
        std::copy_n(signals.begin() + output * size, size, std::back_inserter(expected));
        if (count % 64 != 0) expected.back() &= ~(~uint64_t{0} << count % 64);
      }

      const auto circuit = Circuit::Create(widths, gates, outputs, GetParam());
      ASSERT_TRUE(circuit.ok()) << circuit.status();
      const uint64_t* const inputs[] = {first.data(), nullptr, last.data()};
      const Fenced planes(WordList(expected.size(), kJunk));
      circuit->Run(inputs, count, planes.data());
      ASSERT_EQ(planes.values(), expected) << count << " elements, " << gate_count << " gates";
    }
  }
}

TEST(CircuitTest, RefusesWhatIsNotDefined) {
  const auto error = [](const std::vector<int>& widths, const std::vector<int32_t>& gates,
                        const std::vector<int32_t>& outputs) {
    return Message(Circuit::Create(widths, gates, outputs, Cpu::kPortable).status());
  };
  EXPECT_EQ(error({2}, {2, 3, 0}, {4}), "");
  EXPECT_EQ(error({2}, {2, 4, 0}, {}),
            "gate 0 of a circuit uses signal 4, but only 0 to 3 come before it");
  EXPECT_EQ(error({2}, {2, 3, 0}, {4, 5}),
            "output 1 of a circuit is signal 5, but the signals are 0 to 4");
  EXPECT_NE(error({2}, {2, -1, 0}, {}), "");
  EXPECT_NE(error({2}, {}, {-1}), "");
  EXPECT_NE(error({2}, {2, 3}, {}), "");
  EXPECT_NE(error({-1}, {}, {}), "");
  EXPECT_NE(error({INT32_MAX, INT32_MAX}, {}, {}), "");
}

}  // namespace
}  // namespace moose
