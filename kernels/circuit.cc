// A circuit runs on a file of slots, each holding a window of one plane. It runs in short stages:
// fetch the inputs that the stage is first to use, evaluate its gates, and hand out the outputs
// that it made. A slot is reused after its last use, so the file tends to fit the first-level
// cache.
#include <algorithm>
#include <vector>

#include "kernels/bits.h"
#include "kernels/lanes.h"

namespace moose {
namespace {

constexpr int32_t kConstants = 2;  // Signals 0 and 1, which keep slots 0 and 1.
constexpr size_t kGatesPerStage = 64;
constexpr int kTileWords = kTile / 64;
constexpr int32_t kNone = -1;

struct Schedule {
  struct Fetch {
    int32_t input, plane, slot;
  };
  struct Gate {
    int32_t a, b, c, result;
  };
  struct Output {
    int32_t slot, plane;
  };
  // Where the stage's part of each list ends.
  struct Stage {
    size_t fetches, gates, outputs;
  };

  std::vector<Fetch> fetches;
  std::vector<Gate> gates;
  std::vector<Output> outputs;
  std::vector<Stage> stages;
  int32_t slots = kConstants;
};

// Takes linear time, and leaves out the gates that no output needs.
class Scheduler {
 public:
  Scheduler(std::span<const int> input_widths, std::span<const int32_t> gates,
            std::span<const int32_t> outputs)
      : gates_(gates), signals_(kConstants), next_output_(outputs.size()) {
    for (int32_t input = 0; input < input_widths.size(); ++input) {
      for (int32_t plane = 0; plane < input_widths[input]; ++plane) {
        signals_.push_back({.input = input, .plane = plane});
      }
    }
    first_gate_ = static_cast<int32_t>(signals_.size());
    signals_.resize(first_gate_ + gates.size() / 3);
    for (int32_t constant = 0; constant < kConstants; ++constant) {
      signals_[constant].slot = constant;
      signals_[constant].uses = 1;  // Never released.
    }
    for (int32_t plane = 0; plane < outputs.size(); ++plane) {
      next_output_[plane] = std::exchange(signals_[outputs[plane]].first_output, plane);
      ++signals_[outputs[plane]].uses;
    }
    for (auto gate = static_cast<int32_t>(signals_.size()) - 1; gate >= first_gate_; --gate) {
      if (signals_[gate].uses == 0) continue;
      for (const int32_t operand : Operands(gate)) ++signals_[operand].uses;
    }
  }

  Schedule Finish() && {
    std::vector<int32_t> stage;
    for (int32_t signal = 0; signal < signals_.size(); ++signal) {
      const bool is_gate = signal >= first_gate_;
      if (is_gate ? signals_[signal].uses == 0 : signals_[signal].first_output == kNone) continue;
      stage.push_back(signal);
      if (stage.size() == kGatesPerStage) AddStage(std::exchange(stage, {}));
    }
    AddStage(stage);
    return std::move(schedule_);
  }

 private:
  struct Signal {
    int32_t input = kNone, plane = kNone, slot = kNone, first_output = kNone;
    int64_t uses = 0;
  };

  std::span<const int32_t> Operands(int32_t gate) const {
    return gates_.subspan(3 * static_cast<size_t>(gate - first_gate_), 3);
  }

  // `stage` holds gates, and inputs or constants that are outputs too.
  void AddStage(const std::vector<int32_t>& stage) {
    for (const int32_t signal : stage) {
      if (signal < first_gate_) {
        FetchOnce(signal);
      } else {
        for (const int32_t operand : Operands(signal)) FetchOnce(operand);
      }
    }
    for (const int32_t signal : stage) {
      if (signal < first_gate_) continue;
      const auto operands = Operands(signal);
      const int32_t a = Use(operands[0]), b = Use(operands[1]), c = Use(operands[2]);
      schedule_.gates.push_back({a, b, c, Allocate(signal)});
    }
    for (const int32_t signal : stage) {
      for (int32_t plane = signals_[signal].first_output; plane != kNone;
           plane = next_output_[plane]) {
        schedule_.outputs.push_back({Use(signal), plane});
      }
    }
    schedule_.stages.push_back(
        {schedule_.fetches.size(), schedule_.gates.size(), schedule_.outputs.size()});
  }

  void FetchOnce(int32_t signal) {
    const Signal& source = signals_[signal];
    if (source.input == kNone || source.slot != kNone) return;
    schedule_.fetches.push_back({source.input, source.plane, Allocate(signal)});
  }

  int32_t Allocate(int32_t signal) {
    if (free_slots_.empty()) free_slots_.push_back(schedule_.slots++);
    signals_[signal].slot = free_slots_.back();
    free_slots_.pop_back();
    return signals_[signal].slot;
  }

  int32_t Use(int32_t signal) {
    if (--signals_[signal].uses == 0) free_slots_.push_back(signals_[signal].slot);
    return signals_[signal].slot;
  }

  std::span<const int32_t> gates_;
  std::vector<Signal> signals_;
  std::vector<int32_t> next_output_;  // Links the outputs that show the same signal.
  std::vector<int32_t> free_slots_;
  int32_t first_gate_;
  Schedule schedule_;
};

// Evaluates words `first` to `first + kWords` of each plane.
template <int kWords, typename V>
void RunWindow(const Schedule& schedule, const uint64_t* const* inputs, int64_t first,
               int64_t plane_size, uint64_t* slots, uint64_t* planes) {
  constexpr int kVectors = kWords / kWordsIn<V>;
  const auto slot = [slots](int64_t index) { return slots + index * kWords; };
  const auto copy = [](const uint64_t* from, uint64_t* to) {
    Unroll<kVectors>(
        [&](int v) { StoreWords(to + v * kWordsIn<V>, LoadWords<V>(from + v * kWordsIn<V>)); });
  };
  std::fill_n(slot(0), kWords, 0);
  std::fill_n(slot(1), kWords, ~uint64_t{0});

  const auto* fetch = schedule.fetches.data();
  const auto* gate = schedule.gates.data();
  const auto* output = schedule.outputs.data();
  for (const Schedule::Stage& stage : schedule.stages) {
    for (const auto* end = schedule.fetches.data() + stage.fetches; fetch != end; ++fetch) {
      copy(inputs[fetch->input] + fetch->plane * plane_size + first, slot(fetch->slot));
    }
    for (const auto* end = schedule.gates.data() + stage.gates; gate != end; ++gate) {
      const uint64_t *a = slot(gate->a), *b = slot(gate->b), *c = slot(gate->c);
      uint64_t* const result = slot(gate->result);
      Unroll<kVectors>([&](int v) {
        const int i = v * kWordsIn<V>;
        StoreWords(result + i, (LoadWords<V>(a + i) & LoadWords<V>(b + i)) ^ LoadWords<V>(c + i));
      });
    }
    for (const auto* end = schedule.outputs.data() + stage.outputs; output != end; ++output) {
      copy(slot(output->slot), planes + output->plane * plane_size + first);
    }
  }
}

struct CircuitKernel {
  template <Cpu kCpu>
  static void Run(const Schedule* schedule, const uint64_t* const* inputs, int64_t plane_size,
                  uint64_t* slots, uint64_t* planes) {
    ForEachWindow<kTileWords>(plane_size, [&](auto words, int64_t first) {
      RunWindow<words(), Words<std::min(words(), Lanes(kCpu))>>(*schedule, inputs, first,
                                                                plane_size, slots, planes);
    });
  }
};

}  // namespace

struct Circuit::Program {
  Schedule schedule;
  decltype(&CircuitKernel::Run<Cpu::kPortable>) run;
};

StatusOr<Circuit> Circuit::Create(std::span<const int> input_widths, std::span<const int32_t> gates,
                                  std::span<const int32_t> outputs, Cpu cpu) {
  constexpr int64_t kMaxSignals = int64_t{1} << 24;
  if (gates.size() % 3 != 0) {
    return InvalidArgument("a circuit has three signals for each gate, but got {}", gates.size());
  }
  int64_t first_gate = kConstants;
  for (const int width : input_widths) {
    if (width < 0) return InvalidArgument("a circuit's input cannot have {} planes", width);
    first_gate += width;
  }
  const int64_t signals = first_gate + std::ssize(gates) / 3;
  if (std::max<int64_t>(signals, std::ssize(outputs)) > kMaxSignals) {
    return InvalidArgument("a circuit has {} signals and {} outputs, but the limit for each is {}",
                           signals, outputs.size(), kMaxSignals);
  }
  for (int64_t i = 0; i < std::ssize(gates); ++i) {
    if (gates[i] >= 0 && gates[i] < first_gate + i / 3) continue;
    return InvalidArgument("gate {} of a circuit uses signal {}, but only 0 to {} come before it",
                           i / 3, gates[i], first_gate + i / 3 - 1);
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i] >= 0 && outputs[i] < signals) continue;
    return InvalidArgument("output {} of a circuit is signal {}, but the signals are 0 to {}", i,
                           outputs[i], signals - 1);
  }
  return Circuit(std::make_shared<Program>(Program{Scheduler(input_widths, gates, outputs).Finish(),
                                                   PerCpu<CircuitKernel>::Choose(cpu).run}));
}

void Circuit::Run(const uint64_t* const* inputs, int64_t count, uint64_t* planes) const {
  struct alignas(64) Slot {
    uint64_t words[kTileWords];
  };
  thread_local std::vector<Slot> slots;
  const Schedule& schedule = program_->schedule;
  if (slots.size() < schedule.slots) slots.resize(schedule.slots);

  const int64_t plane_size = DivideUp(count, 64);
  program_->run(&schedule, inputs, plane_size, reinterpret_cast<uint64_t*>(slots.data()), planes);
  if (count % 64 == 0) return;
  for (size_t plane = 1; plane <= schedule.outputs.size(); ++plane) {
    planes[plane * plane_size - 1] &= LowBits(count % 64);
  }
}

}  // namespace moose
