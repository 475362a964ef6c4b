// What the seeded sweeps have in common.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <random>
#include <ranges>
#include <string>

namespace moose::test {

// The next `count` seeds of the current test, so that --gtest_repeat=N sweeps N times as far.
std::ranges::iota_view<uint64_t, uint64_t> NextSeeds(uint64_t count);

// Text to show if the process crashes, as GoogleTest then shows nothing.
void ShowOnCrash(std::string text);

// The same draws with every standard library.
class Dice {
 public:
  explicit Dice(uint64_t seed) : engine_(seed) {}

  uint64_t Word() { return engine_(); }
  int64_t Below(int64_t end) { return static_cast<int64_t>(Word() % end); }
  int64_t Between(int64_t low, int64_t high) { return low + Below(high - low + 1); }
  bool OneIn(int64_t odds) { return Below(odds) == 0; }

  template <std::ranges::range Range>
  auto Pick(const Range& choices) {
    return std::begin(choices)[Below(std::ssize(choices))];
  }
  template <typename T>
  T Pick(std::initializer_list<T> choices) {
    return choices.begin()[Below(std::ssize(choices))];
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace moose::test
