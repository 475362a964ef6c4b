#include "protocols/comparison.h"

namespace moose {
namespace {

// Whether the evaluators' words equal the dealer's in their low `width` bits.
Shared Agree(Trio& trio, const Split& words, int width, Profile profile) {
  const auto describe = [&](BitCircuit& circuit) {
    circuit.Output({{SameBits(circuit, circuit.Input(width), profile)}});
  };
  const std::string name = fmt::format("same {} {}", width, profile.ToString());
  return FromPlanes(RunCircuit(trio, name, describe, {{ToPlanes(words, width)}})[0], 0);
}

Dims WithoutFirstAxis(const Dims& dims) {
  constexpr int64_t kAxis = 0;
  return OrRefuse(ReducedDims(dims, &kAxis));
}

Shared Rows(const Shared& bits, int64_t first, int64_t count) {
  return View(bits, Layout::Range(bits.dims, 0, first, count));
}

}  // namespace

std::vector<Shared> Below(const Shared& x, int width, std::span<const int128> thresholds,
                          std::optional<Profile> profile) {
  const Profile chosen = profile.value_or(Profile::For(*x.trio, x.count()));
  const Split split = SplitMasked(x, width);
  std::vector<Opened> inputs;
  for (const int128 threshold : thresholds) {
    inputs.push_back(ToPlanes(Split{split.known + -threshold, split.mask}, width));
  }
  const auto describe = [&](BitCircuit& circuit) {
    std::vector<MaskedBit> first;
    std::vector<SecretBit> signs;
    for (size_t i = 0; i < thresholds.size(); ++i) {
      std::vector<MaskedBit> bits = circuit.Input(width);
      if (i == 0) first = bits;
      for (int j = 0; j < width; ++j) bits[j].mask = first[j].mask;
      signs.push_back(TopBit(circuit, bits, chosen));
    }
    circuit.Output(signs);
  };
  const std::string name = fmt::format("below {} {} {}", width, inputs.size(), chosen.ToString());
  const Shared planes = RunCircuit(*x.trio, name, describe, inputs)[0];
  std::vector<Shared> bits;
  for (int i = 0; i < thresholds.size(); ++i) bits.push_back(FromPlanes(planes, i));
  return bits;
}

Shared IsNegative(const Shared& x, int width, std::optional<Profile> profile) {
  return Below(x, width, {{int128{0}}}, profile)[0];
}

Shared IsZero(const Shared& x, int width, std::optional<Profile> profile) {
  const Split split = SplitMasked(x, width);
  return Agree(*x.trio, {split.known, -split.mask}, width,
               profile.value_or(Profile::For(*x.trio, x.count())));
}

Shared NoneSet(const Shared& bits) {
  const Dims dims = WithoutFirstAxis(bits.dims);
  const Shared masked = Masked(bits);
  Shared none = Shared::Zero(*bits.trio, DType::kBit, dims) + 1;
  for (int64_t first = 0; first < bits.dims[0]; first += 128) {
    const int width = static_cast<int>(std::min<int64_t>(128, bits.dims[0] - first));
    const Split split = SplitMasked(Rows(masked, first, width), 1);
    const auto word = [](Wire part) { return Emit(Op::kBitCompose, {part}, {}, DType::kRing128); };
    none = Product(none, Agree(*bits.trio, {split.known.Map(word), word(split.mask)}, width,
                               Profile::For(*bits.trio, ElementCount(dims))));
  }
  return none;
}

Shared Decompose(const Shared& x, int width) {
  const auto describe = [&](BitCircuit& circuit) {
    std::vector<SecretBit> bits = SumBits(circuit, circuit.Input(width));
    for (SecretBit& bit : bits) bit = SecretBit::Of(circuit.Open(bit));
    circuit.Output(bits);
  };
  const Shared planes = RunCircuit(*x.trio, fmt::format("decompose {}", width), describe,
                                   {{ToPlanes(SplitMasked(x, width), width)}})[0];
  const Shared words = FromPlanes(planes, 0, width, x.ring);
  const auto spread = [](Wire part) { return Emit(Op::kBitDecompose, {part}); };
  Shared bits = Shared::Zero(*x.trio, DType::kBit, {});
  bits.known = words.known.Map(spread);
  bits.mask = words.mask.Map(spread);
  bits.dims = bits.known[0].dims();
  return Rows(bits, 0, width);
}

std::vector<Pair> XorShares(const Shared& x, int width) {
  const auto describe = [&](BitCircuit& circuit) {
    std::vector<SecretBit> bits = SumBits(circuit, circuit.Input(width));
    for (SecretBit& bit : bits) bit.masked.reset();
    circuit.Output(bits);
  };
  const Shared planes = RunCircuit(*x.trio, fmt::format("bits {}", width), describe,
                                   {{ToPlanes(SplitMasked(x, width), width)}})[0];
  std::vector<Pair> words;
  for (int first = 0; first < width; first += 64) {
    const Pair word = FromPlanes(planes, first, std::min(64, width - first), DType::kRing64).own;
    words.push_back(x.trio->Solid(word, DType::kRing64, x.dims));
  }
  return words;
}

Split OpenByXor(Trio& trio, const Pair& shares, int width) {
  const Opened opened =
      trio.Open(shares.Map([&](Wire part) { return Emit(Op::kPack, {part}, {width}); }), width);
  const auto unpack = [&](Wire part) { return Emit(Op::kUnpack, {part}, {}, shares[0].dtype()); };
  return {opened.known.Map(unpack), unpack(opened.mask.sum)};
}

Shared Cancel(Trio& trio, const Pair& shares, int width) {
  return Agree(trio, OpenByXor(trio, shares, width), width,
               Profile::For(trio, shares[0].type().count()));
}

Shared Compose(const Shared& bits, DType ring) {
  const Dims dims = WithoutFirstAxis(bits.dims);
  if (bits.dims[0] > WordBits(ring)) {
    Refuse(InvalidArgument("{} bits do not fit {}", bits.dims[0], Name(ring)));
  }
  const Shared masked = Masked(bits);
  Shared sum = Shared::Zero(*bits.trio, ring, dims);
  for (int j = 0; j < bits.dims[0]; ++j) {
    Layout row = Layout::Dense(dims);
    row.offset = j * ElementCount(dims);
    sum = sum + (ToInteger(View(masked, row), ring) << j);
  }
  return sum;
}

Shared LowBits(const Shared& x, int width) {
  const Split split = SplitMasked(x, width);
  Shared sum = Shared::Zero(*x.trio, x.ring, x.dims);  // Of both parts' low bits, with their carry.
  sum.known = Low(split.known, width);
  sum.mask = x.trio->Deal(Low(split.mask, width), sum.modulus);
  return sum - (ToInteger(IsNegative(sum, width + 1), x.ring) << width);
}

}  // namespace moose
