#include "protocols/reals/lookup.h"

#include "protocols/carries.h"
#include "protocols/reals/modulus.h"

namespace moose {
namespace {

// Table sums have 64 bits, in which 512 limbs of this size cannot overflow.
constexpr int kLimbBits = 54;

SecretBit DealersOwn(Signal bit) { return SecretBit::Of({{}, {}, bit}); }

void DescribeOneHot(BitCircuit& circuit, int index_bits) {
  std::vector<SecretBit> hot;
  for (const Signal bit : OneHot(circuit.Input(index_bits))) hot.push_back(DealersOwn(bit));
  circuit.Output(hot);
}

// A barrel shifter, so that no address depends on the index.
void DescribeTurn(BitCircuit& circuit, int index_bits, Lookup::Combine combine) {
  const int rows = 1 << index_bits;
  const std::vector<MaskedBit> index = circuit.Input(index_bits);
  const std::vector<MaskedBit> hot = circuit.Input(rows);
  const std::vector<MaskedBit> second_share = circuit.Input(rows);
  std::vector<SecretBit> turned;
  Signal negated;
  for (int row = 0; row < rows; ++row) {
    turned.push_back({hot[row].parts});
    negated = negated ^ (hot[row].mask & second_share[row].mask);
  }
  for (int bit = 0; bit < index_bits; ++bit) {
    const std::vector<SecretBit> before = turned;
    for (int row = 0; row < rows; ++row) {
      const int from = combine == Lookup::Combine::kXor ? row ^ 1 << bit : row - (1 << bit);
      turned[row] = Pick({{index[bit].known}}, {{before[row], before[from & (rows - 1)]}});
    }
  }
  circuit.Output(turned);
  circuit.Output({{DealersOwn(negated)}});
}

}  // namespace

Shared UpToSign::Sign() const {
  const Wire sign = Cast(negated, value.ring) * -uint128{2} + 1;
  return Shared::OfDealer(*value.trio, sign);
}

Shared UpToSign::Where(const Shared& bit) const {
  return ToInteger(bit, value.ring) * Sign() * value;
}

Lookup::Lookup(Trio& trio, const Opened& index, Combine combine) : trio_(trio) {
  const int bits = index.mask.sum.type().bits;
  const auto one_hot = [&](BitCircuit& circuit) { DescribeOneHot(circuit, bits); };
  const Wire hot =
      RunCircuit(trio, fmt::format("one-hot {}", bits), one_hot, {{index}})[0].mask.sum;
  const Mask dealt = trio.Deal(hot, 1 << bits);

  const auto turn = [&](BitCircuit& circuit) { DescribeTurn(circuit, bits, combine); };
  const Opened inputs[] = {index, {.mask = dealt}, {.mask = {.sum = dealt.DealersPart(1)}}};
  const std::vector<Shared> results =
      RunCircuit(trio, fmt::format("turn {} {}", bits, combine == Combine::kXor), turn, inputs);
  selectors_ = results[0].own;
  negated_ = Emit(Op::kFromPlanes, {results[1].mask.sum}, {0, 1}, DType::kBit);
}

UpToSign Lookup::Read(std::span<const int128> table, int modulus) const {
  const DType ring = RingFor(modulus);
  std::vector<int128> rest(table.begin(), table.end());
  Pair shares;
  for (int at = 0;; at += kLimbBits) {
    // The highest limb may wrap.
    const int spare = modulus - at <= 64 ? 64 : 128 - kLimbBits;
    std::vector<int64_t> limbs, negatives;
    for (int128& entry : rest) {
      const int128 limb = entry << spare >> spare;
      entry = (entry - limb) >> kLimbBits;
      limbs.push_back(static_cast<int64_t>(limb));
      negatives.push_back(static_cast<int64_t>(-limb));
    }
    const auto sum = [&](int evaluator, const std::vector<int64_t>& entries) {
      const Literal column{Tensor::Of({DType::kInt64, {rows()}}, entries)};
      return Emit(Op::kTableSum, {selectors_[evaluator]}, {column}, ring) << at;
    };
    shares = shares + Pair{sum(0, limbs), sum(1, negatives)};
    if (spare == 64 || std::ranges::count(rest, 0) == rows()) break;
  }
  return {Modulo(Shared::Additive(trio_, shares, negated_.dims()), modulus), negated_};
}

}  // namespace moose
