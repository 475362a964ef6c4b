// Describing a circuit. bit_circuit_compiler.cc turns it into host operations.
#include "protocols/bit_circuit.h"

#include <algorithm>

namespace moose {
namespace {

Signal Gate(Signal a, Signal b, Signal c) {
  BitCircuit* circuit = a.circuit ? a.circuit : b.circuit ? b.circuit : c.circuit;
  if (circuit == nullptr) return Signal::Constant((a.net & b.net) ^ c.net);
  return {circuit, circuit->Gate(a.net, b.net, c.net)};
}

// Shares of the product of `bits` and of the masks already `chosen`.
Signals Expand(BitCircuit& circuit, std::span<const MaskedBit> bits, Signal chosen,
               const Signals& chosen_parts) {
  if (bits.empty()) return chosen_parts;
  const MaskedBit& bit = bits.front();
  const Signal with_mask = chosen & bit.mask;
  const Signals with_parts = chosen.net == 1 ? bit.parts : circuit.Deal(with_mask).shares;
  const Signals without = Expand(circuit, bits.subspan(1), chosen, chosen_parts);
  const Signals with = Expand(circuit, bits.subspan(1), with_mask, with_parts);
  return (bit.known & without) ^ with;
}

}  // namespace

Signal operator^(Signal x, Signal y) { return Gate(x, Signal::Constant(true), y); }
Signal operator&(Signal x, Signal y) { return Gate(x, y, Signal::Constant(false)); }

SecretBit SecretBit::Of(const MaskedBit& bit) {
  return {{bit.known[0] ^ bit.parts[0], bit.parts[1]}, bit};
}

SecretBit SecretBit::Constant(bool value) {
  return Known({Signal::Constant(value), Signal::Constant(value)});
}

SecretBit operator^(const SecretBit& x, const SecretBit& y) {
  if (!x.masked || !y.masked) return {x.shares ^ y.shares};
  const MaskedBit &a = *x.masked, &b = *y.masked;
  return SecretBit::Of({a.known ^ b.known, a.parts ^ b.parts, a.mask ^ b.mask});
}

SecretBit Pick(std::span<const Signals> index, std::span<const SecretBit> table) {
  if (index.empty()) return table[0];
  const auto lower = index.first(index.size() - 1);
  const Signals if_clear = Pick(lower, table.first(table.size() / 2)).shares;
  const Signals if_set = Pick(lower, table.last(table.size() / 2)).shares;
  return {(index.back() & (if_clear ^ if_set)) ^ if_clear};
}

int32_t BitCircuit::Add(Net net) {
  nets_.push_back(net);
  return static_cast<int32_t>(nets_.size() - 1);
}

int32_t BitCircuit::Gate(int32_t a, int32_t b, int32_t c) {
  if (a == b) a = std::min(a, 1);
  if (a > b) std::swap(a, b);
  if (a == 0) return c;
  if (a == 1) {  // b XOR c.
    if (b == c) return 0;
    if (c == 0) return b;
    if (b > c) std::swap(b, c);
    // An AND that feeds an XOR needs no gate of its own.
    for (const auto& [product, rest] : {std::pair{b, c}, std::pair{c, b}}) {
      const Net net = nets_[product];
      if (net.kind == Net::kGate && net.from[2] == 0) return Gate(net.from[0], net.from[1], rest);
    }
  }
  const auto [found, is_new] = gates_.try_emplace({a, b, c});
  if (is_new) {
    const int32_t round = std::max({nets_[a].round, nets_[b].round, nets_[c].round});
    found->second = Add({.kind = Net::kGate, .round = round, .from = {a, b, c}});
  }
  return found->second;
}

MaskedBit BitCircuit::AddMasked(Net net) {
  std::array<Signal, 5> parts;
  for (size_t i = 0; i < parts.size(); ++i) {
    net.part = static_cast<Part>(i);
    parts[i] = {this, Add(net)};
  }
  return {{parts[kKnown0], parts[kKnown1]}, {parts[kPart0], parts[kPart1]}, parts[kMask]};
}

std::vector<MaskedBit> BitCircuit::Input(int width) {
  const auto input = static_cast<int32_t>(input_widths_.size());
  input_widths_.push_back(width);
  std::vector<MaskedBit> bits;
  for (int32_t plane = 0; plane < width; ++plane) {
    bits.push_back(AddMasked({.kind = Net::kInput, .from = {input, plane}}));
  }
  return bits;
}

void BitCircuit::Output(std::span<const SecretBit> bits) {
  outputs_.emplace_back(bits.begin(), bits.end());
}

SecretBit BitCircuit::Deal(Signal dealers) {
  if (dealers.net <= 1) return SecretBit::Constant(dealers.net);
  const auto [found, is_new] = dealt_.try_emplace(dealers.net);
  if (is_new) {
    const Net net{.kind = Net::kDealt, .round = nets_[dealers.net].round, .from = {dealers.net}};
    found->second = SecretBit::Of({{}, AddMasked(net).parts, dealers});
  }
  return found->second;
}

MaskedBit BitCircuit::Open(const SecretBit& bit) {
  if (bit.masked) return *bit.masked;
  const int32_t first = bit.shares[0].net, second = bit.shares[1].net;
  const auto [found, is_new] = opened_.try_emplace({first, second});
  if (is_new) {
    const int32_t round = std::max(nets_[first].round, nets_[second].round) + 1;
    found->second = AddMasked({.kind = Net::kOpened, .round = round, .from = {first, second}});
  }
  return found->second;
}

SecretBit BitCircuit::And(std::span<const SecretBit> bits) {
  if (bits.size() == 1) return bits[0];
  std::vector<MaskedBit> factors;
  for (const SecretBit& bit : bits) factors.push_back(Open(bit));
  // In one order, so that products of the same masks are the same gate and are dealt once.
  std::ranges::stable_sort(factors, {}, [](const MaskedBit& bit) { return bit.mask.net; });
  return {Expand(*this, factors, Signal::Constant(true), SecretBit::Constant(true).shares)};
}

Opened ToPlanes(const Opened& words, int width) {
  const auto slice = [&](Wire part) { return Emit(Op::kToPlanes, {part}, {width}); };
  return {words.known.Map(slice), words.mask.Map(slice)};
}

Shared FromPlanes(const Shared& planes, int first, int width, DType dtype) {
  const auto gather = [&](Wire part) {
    return Emit(Op::kFromPlanes, {part}, {first, width}, dtype);
  };
  Shared x = Shared::Zero(*planes.trio, dtype, planes.dims);
  if (!planes.is_masked()) x.width = 0;
  x.known = planes.known.Map(gather);
  x.mask = planes.mask.Map(gather);
  x.own = planes.own.Map(gather);
  return x;
}

}  // namespace moose
