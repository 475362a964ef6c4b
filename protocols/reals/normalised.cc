#include "protocols/reals/normalised.h"

#include "protocols/carries.h"
#include "protocols/reals/modulus.h"

namespace moose {
namespace {

// The mantissa is rounded to this many bits beyond a function's precision.
constexpr int kMantissaGuardBits = 5;

int WidthOf(Bound bound) { return std::max(bound.signed_bits(), 2); }
int LengthBits(int width) { return BitLength(width - 1); }

// Gives the bit length of x, or of -1 - x, followed by the sign; and whether x is 0.
void DescribeLength(BitCircuit& circuit, int width) {
  std::vector<SecretBit> bits = SumBits(circuit, circuit.Input(width));
  for (SecretBit& bit : bits) bit = SecretBit::Of(circuit.Open(bit));
  const SecretBit sign = bits.back();
  std::vector<SecretBit> like_sign;
  for (int j = width - 2; j >= 0; --j) like_sign.push_back(~(bits[j] ^ sign));
  like_sign.push_back(~sign);
  const std::vector<SecretBit> leading = PrefixAnds(circuit, like_sign);

  // Bit t of the length is the parity of the multiples of 2^t that it reaches.
  std::vector<SecretBit> index;
  for (int t = 0; t < LengthBits(width); ++t) {
    SecretBit parity = SecretBit::Constant(false);
    for (int length = 1 << t; length < width; length += 1 << t) {
      parity = parity ^ ~leading[width - 1 - length];
    }
    index.push_back(SecretBit::Of(circuit.Open(parity)));
  }
  index.push_back(sign);
  circuit.Output(index);
  circuit.Output({{leading.back()}});
}

std::vector<Shared> Length(const Shared& x, int width) {
  const auto describe = [&](BitCircuit& circuit) { DescribeLength(circuit, width); };
  return RunCircuit(*x.trio, fmt::format("length {}", width), describe,
                    {{ToPlanes(SplitMasked(x, width), width)}});
}

int MantissaDrop(const MantissaFunction& function, int width) {
  return width - 1 - function.precision - kMantissaGuardBits;
}

}  // namespace

const SplineTable& MantissaFunction::Table(bool lean) const {
  return TableFor(fmt::format("{} of a mantissa {}", name, precision), lean, [&] {
    const int fractional = precision + kMantissaGuardBits;
    const Real allowed = Real(7).Over(10);
    return SplineGoal{.function = function,
                      .input_fractional = fractional,
                      .output_fractional = precision + kMoreBits,
                      .lowest = int128{1} << (fractional - 1),
                      .highest = int128{1} << fractional,
                      .absolute = relative ? 0 : allowed.TimesTwoTo(kMoreBits),
                      .relative = relative ? allowed.TimesTwoTo(-precision) : 0};
  });
}

Normalised::Normalised(const Shared& x, Bound bound)
    : Normalised(x, WidthOf(bound), Length(x, WidthOf(bound))) {}

Normalised::Normalised(const Shared& x, int width, const std::vector<Shared>& planes)
    : x_(x),
      width_(width),
      is_negative_(FromPlanes(planes[0], LengthBits(width))),
      is_zero_(FromPlanes(planes[1], 0)),
      lookup_(*x.trio, {planes[0].known, planes[0].mask}, Lookup::Combine::kXor) {}

UpToSign Normalised::Read(absl::FunctionRef<int128(Class)> entry, int modulus) const {
  std::vector<int128> table(lookup_.rows());
  for (int length = 0; length < width_; ++length) {
    table[length] = entry({false, length});
    table[table.size() / 2 + length] = entry({true, std::max(length, 1)});
  }
  return lookup_.Read(table, modulus);
}

UpToSign Normalised::Scale(const MantissaFunction& function, int modulus, int128 for_zero) const {
  const int needed =
      function.Table(PrefersFewBits(x_)).input_bits() + MantissaDrop(function, width_);
  const auto entry = [&](Class x) {
    return x.length == 0 ? for_zero : int128{x.negative ? -1 : 1} << (width_ - 1 - x.length);
  };
  const UpToSign scale = Read(entry, std::max(modulus, needed));
  return {Masked(scale.value), scale.negated};
}

UpToSign Normalised::OfMantissa(const MantissaFunction& function, const UpToSign& scale,
                                int modulus) const {
  const SplineTable& table = function.Table(PrefersFewBits(x_));
  // The spline reads its input modulo 2^input_bits, so the product is free to wrap.
  const int drop = MantissaDrop(function, width_), bits = table.input_bits() + drop;
  const Shared product = UpToSign{Modulo(scale.value, bits), scale.negated}.Resolved() *
                         Modulo(Masked(x_, bits), bits);
  return Spline(Reduced(product, drop, table.input_bits()), table, modulus);
}

}  // namespace moose
