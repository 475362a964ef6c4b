// Protocols on bits, written one bit at a time and run 64 elements to a word.
//
// A protocol is described once, as gates, Deals and Opens. Compiling drops whatever no output
// needs and cuts the rest by party and round, so that running it takes one Circuit operation and
// one message for each party and round.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/functional/function_ref.h>

#include <array>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "protocols/shared.h"

namespace moose {

class BitCircuit;

// A bit in the clear at one party, or a constant.
struct Signal {
  BitCircuit* circuit = nullptr;
  int32_t net = 0;  // 0 and 1 are the constants.

  static Signal Constant(bool value) { return {nullptr, value}; }
};

Signal operator^(Signal x, Signal y);
Signal operator&(Signal x, Signal y);
inline Signal operator~(Signal x) { return x ^ Signal::Constant(true); }
inline Signal operator|(Signal x, Signal y) { return (x & y) ^ (x ^ y); }

// A Signal at each evaluator: a bit that both know, or the XOR shares of one.
using Signals = std::array<Signal, 2>;

inline Signals operator^(Signals x, Signals y) { return {x[0] ^ y[0], x[1] ^ y[1]}; }
inline Signals operator&(Signals x, Signals y) { return {x[0] & y[0], x[1] & y[1]}; }

// known XOR mask, where `mask` is the dealer's and `parts` are the evaluators' shares of it.
struct MaskedBit {
  Signals known;
  Signals parts;
  Signal mask;
};

struct SecretBit {
  Signals shares;
  std::optional<MaskedBit> masked;

  static SecretBit Of(const MaskedBit& bit);
  static SecretBit Known(Signals bit) { return Of({bit, {}, {}}); }
  static SecretBit Constant(bool value);
};

SecretBit operator^(const SecretBit& x, const SecretBit& y);
inline SecretBit operator~(const SecretBit& x) { return x ^ SecretBit::Constant(true); }

// table[index], for an index that the evaluators know, lowest bit first. No message.
SecretBit Pick(std::span<const Signals> index, std::span<const SecretBit> table);

class BitCircuit {
 public:
  BitCircuit() = default;
  BitCircuit(const BitCircuit&) = delete;

  // The next input of RunCircuit, `width` planes wide. Only the parts that are used must be given.
  std::vector<MaskedBit> Input(int width);

  // The next result of RunCircuit: masked planes if all these bits are masked, otherwise additive.
  void Output(std::span<const SecretBit> bits);

  // As Trio's. Cost: 1 bit; 2 bits and a round. Each is done once for one bit.
  SecretBit Deal(Signal dealers);
  MaskedBit Open(const SecretBit& bit);

  // Opens each factor, and deals each product of two or more of their masks.
  SecretBit And(std::span<const SecretBit> bits);

  // (a AND b) XOR c.
  int32_t Gate(int32_t a, int32_t b, int32_t c);

 private:
  friend class CompiledCircuit;

  // The five planes of a masked bit, as numbered in Net::part.
  enum Part : uint8_t { kKnown0, kKnown1, kPart0, kPart1, kMask };

  struct Net {
    enum Kind : uint8_t { kConstant, kGate, kInput, kDealt, kOpened } kind = kConstant;
    Part part = kKnown0;
    int32_t round = 0;  // How many Opens lie before it.
    // A gate's operands; an input's number and plane; what is dealt; the two shares opened.
    std::array<int32_t, 3> from{};
  };

  MaskedBit AddMasked(Net net);
  int32_t Add(Net net);

  std::vector<Net> nets_ = {Net{}, Net{}};
  std::vector<int> input_widths_;
  std::vector<std::vector<SecretBit>> outputs_;
  absl::flat_hash_map<std::array<int32_t, 3>, int32_t> gates_;
  absl::flat_hash_map<int32_t, SecretBit> dealt_;
  absl::flat_hash_map<std::pair<int32_t, int32_t>, MaskedBit> opened_;
};

// Emits the circuit that `describe` builds, which is described and compiled once for each `name`.
// Inputs are planes of one shape; the results have DType::kPlanes as their ring.
std::vector<Shared> RunCircuit(Trio& trio, const std::string& name,
                               absl::FunctionRef<void(BitCircuit&)> describe,
                               std::span<const Opened> inputs);

// The low `width` bits of each part that is there, as planes.
Opened ToPlanes(const Opened& words, int width);
inline Opened ToPlanes(const Split& x, int width) {
  return ToPlanes(Opened{x.known, {.sum = x.mask}}, width);
}

// Planes [first, first + width) of each part, as bits or as words that are shared by XOR.
Shared FromPlanes(const Shared& planes, int first, int width = 1, DType dtype = DType::kBit);

}  // namespace moose
