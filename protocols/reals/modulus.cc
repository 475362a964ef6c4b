#include "protocols/reals/modulus.h"

#include "protocols/carries.h"
#include "protocols/truncation.h"

namespace moose {
namespace {

// The ring must have as many bits as x's modulus.
Shared OnRing(Shared x, DType ring) {
  if (x.ring == ring) return x;
  const auto cast = [&](Wire part) { return Cast(part, ring); };
  x.ring = ring;
  x.known = x.known.Map(cast);
  x.mask = x.mask.Map(cast);
  x.own = x.own.Map(cast);
  x.unopened = x.unopened.Map(cast);
  x.dealers_copy = cast(x.dealers_copy);
  for (Term& term : x.terms) {
    term.value = cast(term.value);
    if (term.factor) term.factor = term.factor->Map(cast);
  }
  return x;
}

}  // namespace

bool PrefersFewBits(const Shared& x) {
  return Profile::For(*x.trio, x.count()).block == kLeanProfile.block;
}

DType RingFor(int modulus) {
  if (modulus > 128)
    Refuse(InvalidArgument("a step needs {} bits: use fewer in the type", modulus));
  return modulus <= 64 ? DType::kRing64 : DType::kRing128;
}

Shared Modulo(const Shared& x, int modulus) {
  const DType ring = RingFor(modulus);
  MOOSE_CHECK(modulus <= x.modulus);
  Shared z = x;
  z.modulus = modulus;
  z.width = std::min(x.width, modulus);
  if (z.is_masked()) z.own = {};
  const auto vanishes = [&](const Term& term) { return term.shift >= modulus; };
  z.terms.erase(std::remove_if(z.terms.begin(), z.terms.end(), vanishes), z.terms.end());
  return OnRing(std::move(z), ring);
}

Shared Extended(const Shared& x, int amount) {
  Shared z = OnRing(x, RingFor(x.modulus + amount));
  z.modulus += amount;
  return z << amount;
}

Shared Reduced(const Shared& z, int drop, int modulus) {
  if (drop < 0) return Reduced(Extended(z, -drop), 0, modulus);
  const int wide = std::max(modulus, z.modulus - drop);
  const Shared shares = Shared::Additive(*z.trio, Shares(z), z.dims);
  const Shared source = OnRing(Modulo(shares, z.modulus), RingFor(std::max(z.modulus, wide)));
  return Modulo(TruncateInto(source, drop, wide), modulus);
}

Shared HighBits(const Shared& x, int drop, int modulus) {
  const Split split = SplitMasked(x, drop + modulus);
  const DType ring = RingFor(modulus);
  const auto high = [&](Wire part) { return Extract(part, drop, modulus, ring); };
  Shared z = Modulo(Shared::Zero(*x.trio, ring, x.dims), modulus);
  z.known = split.known.Map(high);
  z.mask = x.trio->Deal(high(split.mask), modulus);
  return z;
}

}  // namespace moose
