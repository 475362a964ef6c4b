#include "protocols/binary_field.h"

namespace moose {
namespace {

using Polynomial = std::vector<Signal>;

void AddProduct(const Polynomial& x, const Polynomial& y, Polynomial& sum) {
  for (size_t i = 0; i < x.size(); ++i) {
    for (size_t j = 0; j < y.size(); ++j) sum[i + j] = (x[i] & y[j]) ^ sum[i + j];
  }
}

void Reduce(Polynomial& x, size_t n, unsigned tail) {
  for (; x.size() > n; x.pop_back()) {
    for (size_t bit = 0; tail >> bit != 0; ++bit) {
      Signal& coefficient = x[x.size() - 1 - n + bit];
      if (tail >> bit & 1) coefficient = coefficient ^ x.back();
    }
  }
}

// An element m + λ, by who holds what.
struct MaskedElement {
  MaskedElement(BitCircuit& circuit, const SecretBits& bits) {
    for (const SecretBit& bit : bits) {
      const MaskedBit masked = circuit.Open(bit);
      mask.push_back(masked.mask);
      for (const int i : {0, 1}) {
        known[i].push_back(masked.known[i]);
        parts[i].push_back(masked.parts[i]);
        shares[i].push_back(SecretBit::Of(masked).shares[i]);
      }
    }
  }

  std::array<Polynomial, 2> known, parts, shares;
  Polynomial mask;
};

}  // namespace

SecretBits InputBits(BitCircuit& circuit, int width) {
  SecretBits bits;
  for (const MaskedBit& bit : circuit.Input(width)) bits.push_back(SecretBit::Of(bit));
  return bits;
}

SecretBits OpenAll(BitCircuit& circuit, SecretBits bits) {
  for (SecretBit& bit : bits) bit = SecretBit::Of(circuit.Open(bit));
  return bits;
}

SecretBits operator^(SecretBits x, const SecretBits& y) {
  for (size_t i = 0; i < x.size(); ++i) x[i] = x[i] ^ y[i];
  return x;
}

SecretBits MapBits(std::span<const SecretBit> x, int result_width,
                   absl::FunctionRef<uint128(uint128)> linear) {
  SecretBits y(result_width, SecretBit::Constant(false));
  for (size_t i = 0; i < x.size(); ++i) {
    const uint128 image = linear(uint128{1} << i);
    for (int j = 0; j < result_width; ++j) {
      if (image >> j & 1) y[j] = y[j] ^ x[i];
    }
  }
  return y;
}

// x·y = m_x·y + λ_x·m_y + λ_x·λ_y, of which the dealer knows the last.
SecretBits FieldProduct(BitCircuit& circuit, const SecretBits& x, const SecretBits& y,
                        unsigned tail) {
  const size_t n = x.size();
  const MaskedElement a(circuit, x), b(circuit, y);
  std::array<Polynomial, 3> sums;
  sums.fill(Polynomial(2 * n - 1));
  for (const int i : {0, 1}) {
    AddProduct(a.known[i], b.shares[i], sums[i]);
    AddProduct(a.parts[i], b.known[i], sums[i]);
  }
  AddProduct(a.mask, b.mask, sums[2]);
  for (Polynomial& sum : sums) Reduce(sum, n, tail);

  SecretBits product;
  for (size_t j = 0; j < n; ++j) {
    product.push_back(SecretBit{{sums[0][j], sums[1][j]}} ^ circuit.Deal(sums[2][j]));
  }
  return product;
}

uint128 FieldProduct(uint128 x, uint128 y, int n, unsigned tail) {
  const uint128 top = uint128{1} << (n - 1);
  uint128 product = 0;
  for (; y != 0; y >>= 1) {
    if (y & 1) product ^= x;
    x = x & top ? (x ^ top) << 1 ^ tail : x << 1;
  }
  return product;
}

}  // namespace moose
