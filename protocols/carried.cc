#include "protocols/carried.h"

#include "protocols/guard.h"

namespace moose {
namespace {

// Bits have no use for the dealer's copy of the first part.
std::vector<Wire*> PartsOf(Shared& x) {
  std::vector<Wire*> parts = {&x.known[0], &x.known[1], &x.mask.parts[0], &x.mask.parts[1],
                              &x.mask.sum};
  if (x.ring != DType::kBit) parts.push_back(&x.mask.first_part);
  return parts;
}

}  // namespace

Number ReadyToCarry(Number x) {
  const int bits = x.fixed ? CarriedBits(x.bits()) : x.bits();
  if (x.fixed) x.guard->LimitToBits(x, bits);
  Trio& trio = *x.shares.trio;
  const Shared masked = Masked(x.shares);
  const auto dealers = [&](Wire part) {
    return trio.builder().Solid(part, trio.dealer(), x.ring(), masked.dims);
  };
  Shared whole = Shared::Zero(trio, x.ring(), masked.dims);
  whole.known = trio.Solid(masked.known, x.ring(), masked.dims);
  whole.mask = {trio.Solid(masked.mask.parts, x.ring(), masked.dims), dealers(masked.mask.sum)};
  if (x.ring() != DType::kBit) whole.mask.first_part = dealers(masked.mask.first_part);
  return x.With(whole, Bound::OfSignedBits(bits));
}

Number Carry(const Number& first) {
  Number carry = first;
  for (Wire* part : PartsOf(carry.shares)) *part = part->builder().Carry(*part);
  return carry;
}

Number Next(const Number& carry, const Number& value) {
  Number last = carry, next = value;
  const std::vector<Wire*> parts = PartsOf(last.shares), values = PartsOf(next.shares);
  for (size_t i = 0; i < parts.size(); ++i) {
    *parts[i] = parts[i]->builder().Next(*parts[i], *values[i]);
  }
  return last;
}

}  // namespace moose
