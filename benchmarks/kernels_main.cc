// Prints the rate of each vector kernel at each level of CPU that this machine has.
#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <functional>
#include <limits>
#include <random>
#include <string>
#include <vector>

#include "ir/buffer.h"
#include "kernels/bits.h"
#include "kernels/fold.h"
#include "kernels/gemm.h"
#include "kernels/parallel.h"
#include "kernels/prg.h"

namespace moose {
namespace {

constexpr std::string_view kUsage =
    "Usage: moose-kernel-benchmark [TEXT]\n"
    "Times the kernels whose name contains TEXT. For the rates of one core:\n"
    "  taskset -c 0 moose-kernel-benchmark gemm128\n";

// The best of many short trials, since other work on the machine only ever adds time.
double Nanoseconds(const std::function<void()>& run) {
  using Clock = std::chrono::steady_clock;
  using namespace std::chrono_literals;
  double best = std::numeric_limits<double>::infinity();
  const auto deadline = Clock::now() + 40ms;
  for (int trial = 0, repeats = 1; trial < 3 || Clock::now() < deadline; ++trial) {
    const auto start = Clock::now();
    for (int i = 0; i < repeats; ++i) run();
    const std::chrono::duration<double, std::nano> took = Clock::now() - start;
    best = std::min(best, took.count() / repeats);
    if (took < 100us) repeats *= 2;
  }
  return best;
}

class Benchmarks {
 public:
  explicit Benchmarks(std::string_view filter) : filter_(filter) {
    Prg(Key{}, DetectCpu()).Fill(0, 0, input_.data(), input_.size());
    std::erase_if(cpus_, [](Cpu cpu) { return cpu > DetectCpu(); });
  }

  void Run() {
    fmt::print("{:<58}", fmt::format("CPUs available: {}", AvailableCpus()));
    for (const Cpu cpu : cpus_) fmt::print("{:>10}", Name(cpu));
    fmt::print("\n");
    Products("gemm64", ChooseGemm64);
    Products("gemm128", ChooseGemm128);
    Streams();
    Bits<uint8_t>({1});
    Bits<uint64_t>({1, 13, 40, 64});
    Bits<uint128>({13, 64, 88, 128});
    Tables();
    Circuits();
  }

 private:
  enum class Show { kPerNanosecond, kNanosecondsEach };
  struct Unit {
    std::string_view name;
    Show show;
  };
  static constexpr Unit kMultiplyAdds{"G mul-adds/s", Show::kPerNanosecond},
      kBytes{"GB/s", Show::kPerNanosecond}, kCalls{"ns/call", Show::kNanosecondsEach},
      kElements{"ns/element", Show::kNanosecondsEach}, kGates{"ns/gate", Show::kNanosecondsEach};
  static constexpr size_t kOperandBytes = size_t{16} << 20;

  // `run` does `amount` of the unit.
  void Row(const std::string& name, Unit unit, int64_t amount,
           const std::function<void(Cpu)>& run) {
    if (name.find(filter_) == std::string::npos) return;
    fmt::print("{:<44}{:<14}", name, unit.name);
    for (const Cpu cpu : cpus_) {
      const double each = Nanoseconds([&] { run(cpu); }) / static_cast<double>(amount);
      fmt::print("{:>10.2f}", unit.show == Show::kPerNanosecond ? 1 / each : each);
    }
    fmt::print("\n");
  }

  template <typename T>
  const T* In(int operand = 0) const {
    return reinterpret_cast<const T*>(input_.data() + operand * kOperandBytes);
  }
  template <typename T>
  T* Out() const {
    return reinterpret_cast<T*>(output_.data());
  }

  template <typename T>
  void Products(std::string_view name, Variant<Gemm<T>> (*choose)(Cpu)) {
    struct Shape {
      int64_t m, k, n;
      bool transposed;
    };
    for (const Shape& s : std::initializer_list<Shape>{{1000, 1000, 1000},
                                                       {100, 100, 100},
                                                       {10, 10, 10},
                                                       {128, 784, 128},
                                                       {128, 128, 10},
                                                       {997, 61, 1013},
                                                       {1000, 1, 1000},
                                                       {2048, 100, 1},
                                                       {128, 100, 1},
                                                       {100, 2048, 1, true},
                                                       {1, 784, 128},
                                                       {1, 4096, 1}}) {
      const MatrixView<T> x{In<T>(), s.m, s.k, s.transposed ? 1 : s.k, s.transposed ? s.m : 1};
      const MatrixView<T> y{In<T>(1), s.k, s.n, s.n, 1};
      Row(fmt::format("{} {}x{}x{}{}", name, s.m, s.k, s.n, s.transposed ? ", x transposed" : ""),
          kMultiplyAdds, s.m * s.k * s.n, [&](Cpu cpu) { choose(cpu).run(x, y, Out<T>()); });
    }
  }

  void Streams() {
    std::vector<Prg> prgs;
    for (const Cpu cpu : cpus_) prgs.emplace_back(Key{}, cpu);
    Row("prg, new key", kCalls, 1, [&](Cpu cpu) { prgs[static_cast<int>(cpu)] = Prg(Key{}, cpu); });
    for (const int64_t size : {16, 256, 8 << 10, 1 << 20}) {
      const Unit unit = size < 1024 ? kCalls : kBytes;
      const int64_t amount = size < 1024 ? 1 : size;
      Row(fmt::format("prg, {} bytes", size), unit, amount,
          [&](Cpu cpu) { prgs[static_cast<int>(cpu)].Fill(1, 2, Out<std::byte>(), size); });
      Row(fmt::format("fold, {} bytes", size), unit, amount,
          [&](Cpu cpu) { ChooseFold(cpu).run(*In<uint128>(), In<std::byte>(1), size); });
    }
  }

  template <typename T>
  void Bits(std::initializer_list<int> widths) {
    for (const int width : widths) {
      const auto row = [&](std::string_view name, auto kernel, const auto* in, auto* out) {
        Row(fmt::format("bits: {}, {} of {}", name, width, 8 * sizeof(T)), kElements, kTile,
            [&](Cpu cpu) { (ChooseBitKernels<T>(cpu).*kernel)(in, kTile, width, out); });
      };
      row("pack", &BitKernels<T>::pack, In<T>(), Out<uint64_t>());
      row("unpack", &BitKernels<T>::unpack, In<uint64_t>(), Out<T>());
      row("to planes", &BitKernels<T>::to_planes, In<T>(), Out<uint64_t>());
      row("from planes", &BitKernels<T>::from_planes, In<uint64_t>(), Out<T>());
    }
  }

  void Tables() {
    for (const size_t entries : {64, 256, 512}) {
      Row(fmt::format("table sum, {} entries", entries), kElements, kTile, [&](Cpu cpu) {
        ChooseTableSum(cpu).run(In<uint64_t>(), kTile, {In<int64_t>(1), entries}, Out<int64_t>());
      });
    }
  }

  // Each gate uses three of the hundred signals before it.
  void Circuits() {
    constexpr int32_t kGateCount = 5000, kReach = 100;
    std::mt19937 random;
    std::vector<int32_t> gates, outputs;
    for (int32_t signal = kReach; signal < kReach + kGateCount; ++signal) {
      gates.push_back(signal - kReach);
      for (int i = 0; i < 2; ++i) gates.push_back(signal - 1 - random() % kReach);
      if (signal >= kGateCount) outputs.push_back(signal);
    }
    const auto create = [&](Cpu cpu) {
      return Circuit::Create(std::vector{kReach - 2}, gates, outputs, cpu).value();
    };
    Row("circuit, creation", kGates, kGateCount, create);
    std::vector<Circuit> circuits;
    for (const Cpu cpu : cpus_) circuits.push_back(create(cpu));
    const uint64_t* const input = In<uint64_t>();
    for (const int64_t count : {int64_t{1}, int64_t{128}, kTile}) {
      Row(fmt::format("circuit, {} elements", count), kGates, kGateCount,
          [&](Cpu cpu) { circuits[static_cast<int>(cpu)].Run(&input, count, Out<uint64_t>()); });
    }
  }

  std::string_view filter_;
  std::vector<Cpu> cpus_ = {Cpu::kPortable, Cpu::kAvx2, Cpu::kAvx512};
  Buffer input_ = Buffer::Allocate(2 * kOperandBytes), output_ = Buffer::Allocate(kOperandBytes);
};

}  // namespace
}  // namespace moose

int main(int argc, char** argv) {
  const std::string_view filter = argc > 1 ? argv[1] : "";
  if (argc > 2 || filter.starts_with('-')) {
    fmt::print(filter == "--help" ? stdout : stderr, "{}", moose::kUsage);
    return filter == "--help" ? 0 : 2;
  }
  moose::Benchmarks(filter).Run();
}
