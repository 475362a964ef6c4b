// Cuts a described circuit into one Circuit operation for each party and round.
#include <algorithm>
#include <map>
#include <memory>
#include <mutex>

#include "protocols/bit_circuit.h"

namespace moose {

class CompiledCircuit {
 public:
  explicit CompiledCircuit(const BitCircuit& circuit);
  std::vector<Shared> Run(Trio& trio, std::span<const Opened> inputs) const;

 private:
  using Net = BitCircuit::Net;
  using Nets = std::vector<int32_t>;

  // One of the five parts of a bundle of masked planes. The bundles are the inputs, and then what
  // is dealt and what is opened in each round.
  using Source = std::pair<int, BitCircuit::Part>;

  // Gates from the bundles to some signals of one party. Nothing is carried from round to round:
  // a signal that a later round needs is computed then.
  struct Program {
    std::vector<Source> sources;
    Tensor gates, outputs;
    int width = 0;
  };
  struct Round {
    Program dealt;
    std::array<Program, 2> opened;
  };
  struct Result {
    bool masked;
    std::array<Program, 5> parts;  // By BitCircuit::Part; additive shares stand in kPart0 and 1.
  };

  // Where each net that is not a gate lies.
  struct Places {
    std::vector<int> bundle, plane;
    std::vector<int> widths;
  };

  static std::vector<bool> LiveNets(const BitCircuit& circuit);
  static Program Extract(const BitCircuit& circuit, const Places& places, const Nets& wanted);
  static Wire Emit(Builder& builder, RoleId host, const Program& program,
                   const std::vector<Opened>& bundles, const Dims& dims);

  std::vector<Round> rounds_;
  std::vector<Result> results_;
};

namespace {

// By BitCircuit::Part.
std::array<int32_t, 5> NetsOf(const SecretBit& bit, bool masked) {
  if (!masked) return {0, 0, bit.shares[0].net, bit.shares[1].net, 0};
  const MaskedBit& m = *bit.masked;
  return {m.known[0].net, m.known[1].net, m.parts[0].net, m.parts[1].net, m.mask.net};
}

bool AllMasked(const std::vector<SecretBit>& bits) {
  return std::ranges::all_of(bits, [](const SecretBit& bit) { return bit.masked.has_value(); });
}

Tensor IntList(const std::vector<int32_t>& list) {
  return Tensor::Of({DType::kInt32, {static_cast<int64_t>(list.size())}}, list);
}

}  // namespace

std::vector<bool> CompiledCircuit::LiveNets(const BitCircuit& circuit) {
  std::vector<bool> live(circuit.nets_.size());
  for (const auto& bits : circuit.outputs_) {
    const bool masked = AllMasked(bits);
    for (const SecretBit& bit : bits) {
      for (const int32_t net : NetsOf(bit, masked)) live[net] = true;
    }
  }
  for (size_t id = live.size(); id-- > 2;) {
    const Net& net = circuit.nets_[id];
    if (!live[id] || net.kind == Net::kInput) continue;
    if (net.kind != Net::kGate) live[id - net.part] = true;  // The first part stands for all five.
    for (const int32_t operand : net.from) live[operand] = true;
  }
  return live;
}

CompiledCircuit::CompiledCircuit(const BitCircuit& circuit) {
  const std::vector<bool> live = LiveNets(circuit);
  const size_t size = live.size();
  const int inputs = static_cast<int>(circuit.input_widths_.size());
  Places places{std::vector<int>(size), std::vector<int>(size), circuit.input_widths_};
  std::vector<std::array<Nets, 3>> messages;  // By round: the two shares opened, and what is dealt.
  for (size_t id = 2; id < size; ++id) {
    const Net& net = circuit.nets_[id];
    if (net.kind == Net::kGate || !live[id]) continue;
    if (net.kind == Net::kInput) {
      places.bundle[id] = net.from[0];
      places.plane[id] = net.from[1];
    } else if (net.part != 0) {
      places.bundle[id] = places.bundle[id - net.part];
      places.plane[id] = places.plane[id - net.part];
    } else {
      const bool opened = net.kind == Net::kOpened;
      const int round = net.round - opened;
      if (round >= messages.size()) messages.resize(round + 1);
      places.widths.resize(inputs + 2 * messages.size());
      places.bundle[id] = inputs + 2 * round + opened;
      places.plane[id] = places.widths[places.bundle[id]]++;
      messages[round][opened ? 0 : 2].push_back(net.from[0]);
      if (opened) messages[round][1].push_back(net.from[1]);
    }
  }
  const auto extract = [&](const Nets& wanted) { return Extract(circuit, places, wanted); };
  for (const auto& [first, second, dealt] : messages) {
    rounds_.push_back({extract(dealt), {extract(first), extract(second)}});
  }
  for (const auto& bits : circuit.outputs_) {
    Result& result = results_.emplace_back(Result{AllMasked(bits)});
    for (size_t part = result.masked ? 0 : 2; part < (result.masked ? 5 : 4); ++part) {
      Nets wanted;
      for (const SecretBit& bit : bits) wanted.push_back(NetsOf(bit, result.masked)[part]);
      result.parts[part] = extract(wanted);
    }
  }
}

CompiledCircuit::Program CompiledCircuit::Extract(const BitCircuit& circuit, const Places& places,
                                                  const Nets& wanted) {
  Program program{.width = static_cast<int>(wanted.size())};
  if (wanted.empty()) return program;
  const int32_t end = std::max(std::ranges::max(wanted) + 1, 2);
  std::vector<bool> needed(end);
  for (const int32_t net : wanted) needed[net] = true;
  std::map<Source, int32_t> first_signal;
  for (int32_t id = end; id-- > 2;) {
    const Net& net = circuit.nets_[id];
    if (!needed[id]) continue;
    if (net.kind != Net::kGate) first_signal[{places.bundle[id], net.part}];
    if (net.kind == Net::kGate)
      needed[net.from[0]] = needed[net.from[1]] = needed[net.from[2]] = true;
  }

  int32_t next = 2;
  for (auto& [source, first] : first_signal) {
    program.sources.push_back(source);
    first = std::exchange(next, next + places.widths[source.first]);
  }
  std::vector<int32_t> signal(end), gates, outputs;
  signal[1] = 1;
  for (int32_t id = 2; id < end; ++id) {
    const Net& net = circuit.nets_[id];
    if (!needed[id]) continue;
    if (net.kind == Net::kGate) {
      for (const int32_t operand : net.from) gates.push_back(signal[operand]);
      signal[id] = next++;
    } else {
      signal[id] = first_signal[{places.bundle[id], net.part}] + places.plane[id];
    }
  }
  for (const int32_t net : wanted) outputs.push_back(signal[net]);
  program.gates = IntList(gates);
  program.outputs = IntList(outputs);
  return program;
}

Wire CompiledCircuit::Emit(Builder& builder, RoleId host, const Program& program,
                           const std::vector<Opened>& bundles, const Dims& dims) {
  if (program.width == 0) return {};
  std::vector<Wire> operands;
  for (const auto& [bundle, part] : program.sources) {
    const Opened& planes = bundles[bundle];
    operands.push_back(part == BitCircuit::kMask   ? planes.mask.sum
                       : part < BitCircuit::kPart0 ? planes.known[part]
                                                   : planes.mask.parts[part - BitCircuit::kPart0]);
  }
  if (operands.empty()) {  // The outputs are constants, but the operation needs a shape.
    operands.push_back(
        moose::Emit(Op::kToPlanes, {builder.Solid({}, host, DType::kBit, dims)}, {1}));
  }
  return builder.Emit(Op::kCircuit, host, operands,
                      {Literal{program.gates}, Literal{program.outputs}});
}

std::vector<Shared> CompiledCircuit::Run(Trio& trio, std::span<const Opened> inputs) const {
  const Dims dims = (inputs[0].known ? inputs[0].known[0] : inputs[0].mask.sum).dims();
  std::vector<Opened> bundles(inputs.begin(), inputs.end());
  const auto at = [&](RoleId host, const Program& program) {
    return Emit(trio.builder(), host, program, bundles, dims);
  };
  const auto at_evaluators = [&](const Program* programs) {
    return Pair{at(trio.evaluator(0), programs[0]), at(trio.evaluator(1), programs[1])};
  };
  for (const Round& round : rounds_) {
    bundles.push_back({{}, trio.Deal(at(trio.dealer(), round.dealt), round.dealt.width)});
    bundles.push_back(trio.Open(at_evaluators(round.opened.data()), round.opened[0].width));
  }
  std::vector<Shared> outputs;
  for (const Result& result : results_) {
    Shared& planes = outputs.emplace_back(Shared::Zero(trio, DType::kPlanes, dims));
    const Pair parts = at_evaluators(&result.parts[BitCircuit::kPart0]);
    if (result.masked) {
      planes.known = at_evaluators(&result.parts[BitCircuit::kKnown0]);
      planes.mask = {parts, at(trio.dealer(), result.parts[BitCircuit::kMask])};
    } else {
      planes.width = 0;
      planes.own = parts;
    }
  }
  return outputs;
}

std::vector<Shared> RunCircuit(Trio& trio, const std::string& name,
                               absl::FunctionRef<void(BitCircuit&)> describe,
                               std::span<const Opened> inputs) {
  static std::mutex mutex;
  static auto& compiled = *new std::map<std::string, CompiledCircuit>;
  std::unique_lock lock(mutex);
  auto found = compiled.find(name);
  if (found == compiled.end()) {
    BitCircuit circuit;
    describe(circuit);
    found = compiled.emplace(name, CompiledCircuit(circuit)).first;
  }
  lock.unlock();
  return found->second.Run(trio, inputs);
}

}  // namespace moose
