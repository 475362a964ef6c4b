#include "protocols/aes.h"

#include <bit>

#include "protocols/binary_field.h"
#include "protocols/carries.h"

namespace moose {
namespace {

constexpr int kBlockBits = 128;
constexpr int kRounds = 10;
constexpr unsigned kNibbleTail = 0x03;  // X^4 + X + 1.
constexpr unsigned kByteTail = 0x1b;    // X^8 + X^4 + X^3 + X + 1.
constexpr unsigned kHashTail = 0x87;    // X^128 + X^7 + X^2 + X + 1.

uint8_t Times(uint128 x, uint128 y) { return FieldProduct(x, y, 8, kByteTail); }

uint8_t Raised(uint8_t x, int exponent) {
  return exponent == 0 ? 1 : Times(x, Raised(x, exponent - 1));
}

// AES's field as pairs over GF(16): the byte a + b·Y has a in its low four bits and b in its high
// four. Since Y^16 = Y + 1, its 16th power is (a + b) + b·Y and its 17th is a² + ab + b²·(Y² + Y).
struct Tower {
  Tower() {
    uint8_t w = 2, y = 2;
    while (Raised(w, 4) != (w ^ 1)) ++w;
    while (Raised(y, 16) != (y ^ 1)) ++y;
    for (int pair = 0; pair < 256; ++pair) {
      for (int i = 0; i < 8; ++i) {
        if (pair >> i & 1) byte_of[pair] ^= Times(Raised(w, i % 4), i < 4 ? 1 : y);
      }
      pair_of[byte_of[pair]] = pair;
    }
  }

  std::array<uint8_t, 256> byte_of{}, pair_of{};
};

SecretBits Slice(const SecretBits& bits, int first, int count) {
  return {bits.begin() + first, bits.begin() + first + count};
}

SecretBits Joined(SecretBits low, const SecretBits& high) {
  low.insert(low.end(), high.begin(), high.end());
  return low;
}

SecretBits XorConstant(SecretBits bits, uint8_t constant) {
  for (int i = 0; i < 8; ++i) bits[i] = bits[i] ^ SecretBit::Constant(constant >> i & 1);
  return bits;
}

// x^14 in GF(16) has degree three, so ten products of its mask's bits are dealt.
SecretBits InvertNibble(BitCircuit& circuit, const SecretBits& x) {
  std::array<uint8_t, 16> coefficients{};  // Of each product of x's bits, by Möbius' transform.
  for (int value = 1; value < 16; ++value) {
    while (FieldProduct(value, coefficients[value], 4, kNibbleTail) != 1) ++coefficients[value];
  }
  for (int bit = 1; bit < 16; bit *= 2) {
    for (int set = 0; set < 16; ++set) coefficients[set] ^= set & bit ? coefficients[set ^ bit] : 0;
  }
  SecretBits products;
  for (int set = 1; set < 15; ++set) {
    SecretBits factors;
    for (int i = 0; i < 4; ++i) {
      if (set >> i & 1) factors.push_back(x[i]);
    }
    products.push_back(circuit.And(factors));
  }
  return MapBits(products, 4, [&](uint128 product) {
    return coefficients[std::bit_width(static_cast<unsigned>(product))];
  });
}

// 1/x = x^16 / x^17, and x^17 lies in GF(16). Cost: 3 rounds, 54 bits.
SecretBits SubstituteByte(BitCircuit& circuit, const SecretBits& byte) {
  static const Tower tower;
  const SecretBits pair = MapBits(byte, 8, [](uint128 x) { return tower.pair_of[x]; });
  const SecretBits a = Slice(pair, 0, 4), b = Slice(pair, 4, 4);
  // Where a or b is 0, the 17th power is its linear part.
  const SecretBits squares =
      MapBits(pair, 4, [](uint128 x) { return tower.pair_of[Raised(tower.byte_of[x], 17)]; });
  const SecretBits norm = OpenAll(circuit, squares ^ FieldProduct(circuit, a, b, kNibbleTail));
  const SecretBits scale = OpenAll(circuit, InvertNibble(circuit, norm));
  const SecretBits inverse = Joined(FieldProduct(circuit, scale, a ^ b, kNibbleTail),
                                    FieldProduct(circuit, scale, b, kNibbleTail));
  const SecretBits affine = MapBits(inverse, 8, [](uint128 x) {
    const uint8_t y = tower.byte_of[x];
    return y ^ std::rotl(y, 1) ^ std::rotl(y, 2) ^ std::rotl(y, 3) ^ std::rotl(y, 4);
  });
  return OpenAll(circuit, XorConstant(affine, 0x63));
}

// Byte 4c + r is row r of column c.
using State = std::array<SecretBits, 16>;

State InputState(BitCircuit& circuit) {
  const SecretBits bits = InputBits(circuit, kBlockBits);
  State state;
  for (int i = 0; i < 16; ++i) state[i] = Slice(bits, 8 * (15 - i), 8);
  return state;
}

void OutputState(BitCircuit& circuit, const State& state) {
  SecretBits bits;
  for (int i = 15; i >= 0; --i) bits = Joined(std::move(bits), state[i]);
  circuit.Output(bits);
}

State MixColumns(const State& in) {
  State out;
  for (int i = 0; i < 16; ++i) {
    const auto below = [&](int rows) { return in[i / 4 * 4 + (i + rows) % 4]; };
    out[i] = MapBits(below(0) ^ below(1), 8, [](uint128 x) { return Times(x, 2); }) ^ below(1) ^
             (below(2) ^ below(3));
  }
  return out;
}

// From (state, round key). The next round's key is added by whatever comes next.
void DescribeRound(BitCircuit& circuit, bool mixes) {
  const State state = InputState(circuit);
  const State key = InputState(circuit);
  State shifted;
  for (int i = 0; i < 16; ++i) {
    const int from = (i + 4 * (i % 4)) % 16;
    shifted[i] = SubstituteByte(circuit, state[from] ^ key[from]);
  }
  OutputState(circuit, mixes ? MixColumns(shifted) : shifted);
}

void DescribeNextKey(BitCircuit& circuit, int round) {
  State key = InputState(circuit);
  key[0] = XorConstant(key[0], Raised(2, round));
  for (int i = 0; i < 4; ++i) key[i] = key[i] ^ SubstituteByte(circuit, key[12 + (i + 1) % 4]);
  for (int i = 4; i < 16; ++i) key[i] = key[i] ^ key[i - 4];
  OutputState(circuit, key);
}

// From (hash key H, ciphertext C, the tag without its pad), whether that is not C·H² + 128·H.
void DescribeTagCheck(BitCircuit& circuit) {
  const auto element = [&] {  // In GCM a block's first bit is its lowest coefficient.
    const SecretBits bits = InputBits(circuit, kBlockBits);
    return SecretBits(bits.rbegin(), bits.rend());
  };
  const auto times = [](uint128 x, uint128 y) { return FieldProduct(x, y, kBlockBits, kHashTail); };
  const SecretBits key = element();
  const SecretBits ciphertext = element();
  const SecretBits hash = element();
  constexpr uint128 kLengths = uint128{1} << (kBlockBits - 8);  // No associated data; 128 bits.
  const SecretBits squared = MapBits(key, kBlockBits, [&](uint128 x) { return times(x, x); });
  const SecretBits rest = MapBits(key, kBlockBits, [&](uint128 x) { return times(x, kLengths); });
  std::vector<MaskedBit> difference;
  for (const SecretBit& bit : FieldProduct(circuit, ciphertext, squared, kHashTail) ^ rest ^ hash) {
    difference.push_back(circuit.Open(bit));
  }
  circuit.Output({{~SameBits(circuit, difference, kDefaultProfile)}});
}

Opened MapParts(const Opened& x, absl::FunctionRef<Wire(Wire)> map) {
  return {x.known.Map(map), {x.mask.parts.Map(map), map(x.mask.sum)}};
}

Dims BlockDims(const Shared& bits) { return {bits.dims.begin() + 1, bits.dims.end()}; }

Opened PlanesOf(const Shared& bits) {
  Trio& trio = *bits.trio;
  const Shared x = Masked(bits);
  const Opened solid{trio.Solid(x.known, x.ring, x.dims),
                     {trio.Solid(x.mask.parts, x.ring, x.dims),
                      trio.builder().Solid(x.mask.sum, trio.dealer(), x.ring, x.dims)}};
  return MapParts(solid, [](Wire part) {
    return Emit(Op::kToPlanes, {Emit(Op::kBitCompose, {part}, {}, DType::kRing128)}, {kBlockBits});
  });
}

Wire WordsOf(Wire planes) {
  return Emit(Op::kFromPlanes, {planes}, {0, kBlockBits}, DType::kRing128);
}

Opened Repeated(const Opened& planes, const Dims& dims) {
  if (planes.mask.sum.dims() == dims) return planes;
  return MapParts(planes, [&](Wire part) {
    return Emit(Op::kToPlanes, {BroadcastTo(WordsOf(part), dims)}, {kBlockBits});
  });
}

Opened RunOnPlanes(Trio& trio, const std::string& name,
                   absl::FunctionRef<void(BitCircuit&)> describe, std::span<const Opened> inputs) {
  const Shared planes = RunCircuit(trio, name, describe, inputs)[0];
  return {planes.known, planes.mask};
}

Shared ZeroBits(Trio& trio, int count, Dims dims) {
  dims.insert(dims.begin(), count);
  return Shared::Zero(trio, DType::kBit, std::move(dims));
}

// The nonce, followed by 32 bits that spell 2^bit.
Shared CounterBlock(const Shared& nonce, int bit) {
  const auto zeros = [&](int count) { return ZeroBits(*nonce.trio, count, BlockDims(nonce)); };
  return Concat({{zeros(bit), Not(zeros(1)), zeros(31 - bit), nonce}}, 0);
}

}  // namespace

SharedAes::SharedAes(const Shared& key)
    : trio_(*key.trio), key_dims_(BlockDims(key)), round_keys_{PlanesOf(key)} {
  for (int round = 0; round < kRounds; ++round) {
    const auto describe = [&](BitCircuit& circuit) { DescribeNextKey(circuit, round); };
    round_keys_.push_back(
        RunOnPlanes(trio_, fmt::format("aes key {}", round), describe, {{round_keys_.back()}}));
  }
}

Shared SharedAes::Encrypt(const Shared& blocks) const {
  const Dims dims = BlockDims(blocks);
  Opened state = PlanesOf(blocks);
  for (int round = 0; round < kRounds; ++round) {
    const bool mixes = round + 1 < kRounds;
    const auto describe = [&](BitCircuit& circuit) { DescribeRound(circuit, mixes); };
    state = RunOnPlanes(trio_, mixes ? "aes round" : "aes last round", describe,
                        {{state, Repeated(round_keys_[round], dims)}});
  }
  const Opened key = Repeated(round_keys_[kRounds], dims);
  const Opened bits = MapParts({state.known + key.known, state.mask + key.mask},
                               [](Wire part) { return Emit(Op::kBitDecompose, {WordsOf(part)}); });
  Shared result = ZeroBits(trio_, kBlockBits, dims);
  result.known = bits.known;
  result.mask = bits.mask;
  return result;
}

Shared SharedAes::DecryptGcm(const Shared& nonce, const Shared& ciphertext) const {
  return ciphertext + Encrypt(CounterBlock(nonce, 1));
}

Shared SharedAes::IsForged(const Shared& nonce, const Shared& ciphertext, const Shared& tag) const {
  const Opened hash_key = PlanesOf(Encrypt(ZeroBits(trio_, kBlockBits, key_dims_)));
  const Opened inputs[] = {Repeated(hash_key, BlockDims(nonce)), PlanesOf(ciphertext),
                           PlanesOf(tag + Encrypt(CounterBlock(nonce, 0)))};
  return FromPlanes(RunCircuit(trio_, "gcm tag", DescribeTagCheck, inputs)[0], 0);
}

}  // namespace moose
