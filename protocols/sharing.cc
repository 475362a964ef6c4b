#include "protocols/sharing.h"

namespace moose {
namespace {

Wire Permitted(Wire x, Wire permit) {
  return x && permit ? Emit(Op::kAfter, {x, permit.MoveTo(x.host())}) : x;
}

// The owner shares no key with both holders of a mask, so it sends them a fresh seed.
Shared ShareFromOutside(Trio& trio, Wire x) {
  Builder& builder = trio.builder();
  // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): emitting may move the original.
  const TensorType type = x.type();
  Shared z = Shared::Zero(trio, type.dtype, type.dims);
  Wire m = x;
  for (const int i : {0, 1}) {
    const Wire seed = builder.Draw(x.host(), x.host(), DType::kSeed, {}, 128)[0];
    const auto mask_at = [&](RoleId host) {
      const Wire operands[] = {builder.Constant(host, Tensor::OfShape(type.dims)),
                               seed.MoveTo(host)};
      return builder.Emit(Op::kSampleSeeded, host, operands, {}, type);
    };
    m = m - mask_at(x.host());
    z.mask.parts[i] = mask_at(trio.evaluator(i));
    z.mask.sum = z.mask.sum + mask_at(trio.dealer());
    if (i == 0) z.mask.first_part = z.mask.sum;
  }
  for (const int i : {0, 1}) z.known[i] = Transmit(m, trio.evaluator(i), z.modulus);
  return z;
}

}  // namespace

Shared Share(Trio& trio, Wire x) {
  const Builder::Hoisting hoisting(trio.builder(), x.loop());
  if (!trio.Has(x.host())) return ShareFromOutside(trio, x);
  Shared z = Shared::Zero(trio, x.dtype(), x.dims());
  const int owner = trio.EvaluatorIndex(x.host());
  if (owner < 0) {
    z.mask = trio.Deal(x, z.modulus);
  } else {
    z.mask = trio.DrawMask(owner, z.ring, z.dims, z.modulus);
    z.known[owner] = x - z.mask.parts[owner];
    z.known[1 - owner] = Transmit(z.known[owner], trio.evaluator(1 - owner), z.modulus);
  }
  return z;
}

Shared FromReplicated(Trio& trio, absl::FunctionRef<Wire(RoleId, RoleId)> part) {
  const RoleId first = trio.evaluator(0), second = trio.evaluator(1), dealer = trio.dealer();
  const Wire first_part = part(dealer, first);
  Shared z = Shared::Zero(trio, first_part.dtype(), first_part.dims());
  z.known = {part(first, second), part(second, first)};
  z.mask = {
      {part(first, dealer), part(second, dealer)}, first_part + part(dealer, second), first_part};
  return z;
}

Wire ReplicatedPart(const Shared& x, RoleId holder, RoleId other) {
  Trio& trio = *x.trio;
  const Opened opened = trio.Open(Shares(x), x.modulus);
  const int own = trio.EvaluatorIndex(holder), others = trio.EvaluatorIndex(other);
  if (own < 0) return opened.mask.DealersPart(others);
  return others < 0 ? opened.mask.parts[own] : opened.known[own];
}

Wire Reveal(const Shared& x, RoleId to, int signed_bits, Wire permit) {
  Trio& trio = *x.trio;
  const int bits = std::min(signed_bits, x.modulus);
  const int receiver = trio.EvaluatorIndex(to);
  const auto send = [&](Wire part) { return Transmit(Permitted(part, permit), to, bits); };
  const bool masked = x.width >= bits;

  Wire sum;
  if (x.is_public()) {
    sum = receiver >= 0 ? x.known[receiver] : send(x.dealers_copy);
  } else if (masked && !x.unopened && receiver >= 0) {
    const int other = 1 - receiver;
    const Wire lacking = x.ring == DType::kBit ? x.mask.parts[other] : x.mask.DealersPart(other);
    sum = x.known[receiver] + x.mask.parts[receiver] + send(lacking);
  } else if (masked && !x.unopened && to == trio.dealer()) {
    sum = send(x.known[0]) + x.mask.sum;
  } else {
    Pair shares = !masked ? Shares(x) : x.unopened ? x.unopened : Pair{x.known[0]} + x.mask.parts;
    if (receiver >= 0) {
      sum = shares[receiver] + send(shares[1 - receiver]);
    } else {  // The dealer could read bare shares, since it knows every mask.
      const Pair pad = trio.DrawCommon(x.ring, x.dims, WordBits(x.ring));
      sum = send(shares[0] + pad[0]);
      sum = sum + send(shares[1] - pad[1]);
    }
  }
  if (x.ring != DType::kBit) sum = SignExtend(sum, bits);
  return trio.builder().Solid(sum, to, x.ring, x.dims);
}

Shared MoveToTrio(const Shared& x, Trio& to, Wire permit) {
  const Pair shares = Shares(x);
  const Shared first = Share(to, Permitted(shares[0], permit));
  Shared z = first + Share(to, Permitted(shares[1], permit));
  z.modulus = z.width = x.modulus;
  return z;
}

}  // namespace moose
