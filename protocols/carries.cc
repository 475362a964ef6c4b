#include "protocols/carries.h"

#include <algorithm>

namespace moose {
namespace {

// A run of adjacent bit positions. Signals that nobody reads cost nothing.
struct Span {
  SecretBit generates;  // A carry leaves it.
  SecretBit passes;     // A carry that enters it leaves it.
};

// One block of m + λ, with the dealt bits at_least[j] = (λ >= j) for j from 0 to 2^size.
struct Block {
  std::vector<Signals> known;
  std::vector<SecretBit> at_least;

  int values() const { return 1 << known.size(); }
  SecretBit Equals(int j) const { return at_least[j] ^ at_least[j + 1]; }

  // The secret bit `given(m)`, at the m that the evaluators hold.
  template <typename Function>
  SecretBit At(Function given) const {
    std::vector<SecretBit> table;
    for (int m = 0; m < values(); ++m) table.push_back(given(m));
    return Pick(known, table);
  }

  Span Leaf() const {
    return {At([&](int m) { return at_least[values() - m]; }),
            At([&](int m) { return Equals(values() - 1 - m); })};
  }

  // Bit `position` of m + λ + carry.
  SecretBit SumBit(int position, int carry) const {
    return At([&](int m) {
      SecretBit bit = SecretBit::Constant(false);
      // The bit flips at each λ that takes the sum to a multiple of 2^position.
      for (int mask = 0, before = 0; mask < values(); ++mask) {
        const int now = (m + mask + carry) >> position & 1;
        if (std::exchange(before, now) != now) bit = bit ^ at_least[mask];
      }
      return bit;
    });
  }
};

Signal AtLeast(std::span<const MaskedBit> x, int j) {
  if (j == 0 || j >> x.size()) return Signal::Constant(j == 0);
  const int top = 1 << (x.size() - 1);
  const Signal rest = AtLeast(x.first(x.size() - 1), j % top);
  return j >= top ? x.back().mask & rest : x.back().mask | rest;
}

std::vector<Block> Blocks(BitCircuit& circuit, std::span<const MaskedBit> x, size_t size) {
  std::vector<Block> blocks;
  for (size_t at = 0; at < x.size(); at += size) {
    const auto bits = x.subspan(at, std::min(size, x.size() - at));
    Block& block = blocks.emplace_back();
    for (const MaskedBit& bit : bits) block.known.push_back(bit.known);
    for (int j = 0; j <= block.values(); ++j)
      block.at_least.push_back(circuit.Deal(AtLeast(bits, j)));
  }
  return blocks;
}

// Lowest first. G = g3 ⊕ p3·g2 ⊕ p3·p2·g1 ⊕ p3·p2·p1·g0, and P = p3·p2·p1·p0.
Span Join(BitCircuit& circuit, std::span<const Span> spans) {
  std::vector<SecretBit> passing;
  SecretBit generates = SecretBit::Constant(false);
  for (size_t i = spans.size(); i-- > 0;) {
    passing.push_back(spans[i].generates);
    generates = generates ^ circuit.And(passing);
    passing.back() = spans[i].passes;
  }
  return {generates, circuit.And(passing)};
}

template <typename T, typename Function>
T Tree(std::vector<T> nodes, size_t fan_in, Function join) {
  while (nodes.size() > 1) {
    std::vector<T> level;
    for (size_t at = 0; at < nodes.size(); at += fan_in) {
      level.push_back(
          join(std::span<const T>(nodes).subspan(at, std::min(fan_in, nodes.size() - at))));
    }
    nodes = std::move(level);
  }
  return nodes[0];
}

// Result i joins nodes 0 to i.
template <typename T, typename Function>
std::vector<T> Prefixes(std::span<const T> nodes, Function join) {
  if (nodes.size() <= 1) return {nodes.begin(), nodes.end()};
  size_t step = 1;
  while (step * 4 < nodes.size()) step *= 4;
  std::vector<T> prefixes, groups;
  for (size_t at = 0; at < nodes.size(); at += step) {
    groups.emplace_back();
    for (const T& within : Prefixes(nodes.subspan(at, std::min(step, nodes.size() - at)), join)) {
      groups.back() = within;
      prefixes.push_back(join(groups));
    }
  }
  return prefixes;
}

std::vector<Span> Leaves(const std::vector<Block>& blocks) {
  std::vector<Span> leaves;
  for (const Block& block : blocks) leaves.push_back(block.Leaf());
  return leaves;
}

}  // namespace

Profile Profile::For(const Trio& trio, int64_t count) {
  // Each step from lean to few rounds saves a round, for about this many bits an element.
  if (count * 32 >= trio.BitsPerRound()) return kLeanProfile;
  // On a local network, its gates cost more than the round.
  const bool is_few = trio.links().is_stated() && count * 2048 <= trio.BitsPerRound();
  return is_few ? kFewRoundsProfile : kDefaultProfile;
}

std::string Profile::ToString() const { return fmt::format("{}x{}", block, fan_in); }

SecretBit TopBit(BitCircuit& circuit, std::span<const MaskedBit> x, Profile profile) {
  const SecretBit top = SecretBit::Known(x.back().known) ^ circuit.Deal(x.back().mask);
  if (x.size() == 1) return top;
  const auto join = [&](std::span<const Span> spans) { return Join(circuit, spans); };
  const auto blocks = Blocks(circuit, x.first(x.size() - 1), profile.block);
  return top ^ Tree(Leaves(blocks), profile.fan_in, join).generates;
}

SecretBit SameBits(BitCircuit& circuit, std::span<const MaskedBit> x, Profile profile) {
  std::vector<SecretBit> same;
  for (const Block& block : Blocks(circuit, x, profile.block)) {
    same.push_back(block.At([&](int m) { return block.Equals(m); }));
  }
  return AndTree(circuit, std::move(same), profile.fan_in);
}

std::vector<SecretBit> SumBits(BitCircuit& circuit, std::span<const MaskedBit> x) {
  const std::vector<Block> blocks = Blocks(circuit, x, kDefaultProfile.block);
  const std::vector<Span> below = Prefixes<Span>(
      Leaves(blocks), [&](std::span<const Span> spans) { return Join(circuit, spans); });
  std::vector<SecretBit> bits;
  for (size_t i = 0; i < blocks.size(); ++i) {
    for (int position = 0; position < blocks[i].known.size(); ++position) {
      SecretBit bit = blocks[i].SumBit(position, 0);
      if (i > 0) {
        const SecretBit factors[] = {below[i - 1].generates, bit ^ blocks[i].SumBit(position, 1)};
        bit = bit ^ (position == 0 ? factors[0] : circuit.And(factors));
      }
      bits.push_back(bit);
    }
  }
  return bits;
}

SecretBit AndTree(BitCircuit& circuit, std::vector<SecretBit> bits, int fan_in) {
  return Tree(std::move(bits), fan_in,
              [&](std::span<const SecretBit> group) { return circuit.And(group); });
}

std::vector<SecretBit> PrefixAnds(BitCircuit& circuit, std::span<const SecretBit> bits) {
  return Prefixes(bits, [&](std::span<const SecretBit> group) { return circuit.And(group); });
}

std::vector<Signal> OneHot(std::span<const MaskedBit> x) {
  std::vector<Signal> hot = {Signal::Constant(true)};
  for (const MaskedBit& bit : x) {
    const size_t half = hot.size();
    for (size_t j = 0; j < half; ++j) {
      hot.push_back(hot[j] & bit.mask);
      hot[j] = hot[j] ^ hot.back();
    }
  }
  return hot;
}

}  // namespace moose
