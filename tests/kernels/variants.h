// What the tests of the vector kernels share.
#pragma once

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <random>
#include <span>
#include <string>
#include <vector>

#include "kernels/cpu.h"

namespace moose {

inline constexpr int64_t kTileLengths[] = {0,   1,   7,   8,   63,  64,  65,   128,
                                           150, 300, 511, 512, 513, 900, 1023, 1024};

// Runs once for each level of CPU that this machine has.
class VariantTest : public testing::TestWithParam<Cpu> {
 protected:
  template <typename T>
  std::vector<T> Random(size_t count) {
    std::vector<T> values(count);
    for (T& value : values) {
      const unsigned __int128 upper = random_();
      value = static_cast<T>(upper << 64 | random_());
    }
    return values;
  }

  std::mt19937_64 random_{1};
};

inline std::vector<Cpu> SupportedCpus() {
  std::vector<Cpu> cpus = {Cpu::kPortable, Cpu::kAvx2, Cpu::kAvx512};
  std::erase_if(cpus, [](Cpu cpu) { return cpu > DetectCpu(); });
  return cpus;
}

#define MOOSE_TEST_EACH_CPU(Suite)                                             \
  INSTANTIATE_TEST_SUITE_P(EachCpu, Suite, testing::ValuesIn(SupportedCpus()), \
                           [](const auto& info) { return std::string(Name(info.param)); })

// A copy of some values that ends at a forbidden page, so that going past its end is a crash.
template <typename T>
class Fenced {
 public:
  explicit Fenced(const std::vector<T>& values) {
    const size_t page = getpagesize(), usable = (values.size() * sizeof(T) / page + 1) * page;
    void* pages =
        mmap(nullptr, usable + page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    MOOSE_CHECK(pages != MAP_FAILED);
    pages_ = {static_cast<char*>(pages), usable + page};
    MOOSE_CHECK(mprotect(&pages_[usable], page, PROT_NONE) == 0);
    values_ = {reinterpret_cast<T*>(&pages_[usable]) - values.size(), values.size()};
    std::ranges::copy(values, values_.begin());
  }
  Fenced(const Fenced&) = delete;
  ~Fenced() { munmap(pages_.data(), pages_.size()); }

  T* data() const { return values_.data(); }
  std::vector<T> values() const { return {values_.begin(), values_.end()}; }

 private:
  std::span<char> pages_;
  std::span<T> values_;
};

}  // namespace moose
