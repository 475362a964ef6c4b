// What integers on shares need beyond their ring's signed arithmetic: unsigned values go to the
// wide ring, and bitwise operators work on the bits.
#include "compiler/lowering/values.h"
#include "protocols/comparison.h"

namespace moose {
namespace {

// The unsigned value on the wide ring. The two top bits go separately, as widening needs them free.
Number ZeroExtended(const Number& x) {
  constexpr DType kWide = DType::kRing128;
  if (x.bound.below == 0 && x.bound.above < Power(62)) return ToRing(x, kWide);
  const Shared masked = Masked(x.shares);
  const Shared top = IsNegative(masked, 64), next = IsNegative(masked, 63);
  const auto high_bits = [&](DType ring) {
    return (ToInteger(top, ring) << 63) + (ToInteger(next, ring) << 62);
  };
  const Number rest = x.With(masked - high_bits(x.ring()), {0, Power(62) - 1});
  return x.With(ToRing(rest, kWide).shares + high_bits(kWide), {0, Power(64) - 1});
}

Number Bitwise(const Node& node, const Number& x, const Number& y) {
  const Dims dims = OrRefuse(BroadcastDims(x.shares.dims, y.shares.dims));
  const auto bits = [&](const Shared& v) {
    return Decompose(View(v, OrRefuse(Layout::Broadcast(v.dims, dims))), x.bits());
  };
  const Shared both = Compose(Product(bits(x.shares), bits(y.shares)), x.ring());
  const Shared either = x.shares + y.shares - both;
  return x.With(node.op == Op::kAnd  ? both
                : node.op == Op::kOr ? either
                                     : either - both,
                Bound::OfSignedBits(x.bits()));
}

Number ShiftedRight(const Number& x, int amount) {
  if (amount == 0) return x;
  const Shared bits = Decompose(x.shares, x.bits());
  const int kept = x.bits() - amount;
  return x.With(Compose(View(bits, Layout::Range(bits.dims, 0, amount, kept)), x.ring()),
                {0, Power(kept) - 1});
}

}  // namespace

Number LowerIntegersOnShares(const Node& node, DType dtype, std::vector<Number> operands,
                             const Dims& shape, ConstantFolder& constants) {
  const bool is_unsigned = dtype == DType::kUint64;
  bool widens = false;
  switch (node.op) {
    case Op::kAnd:
    case Op::kOr:
    case Op::kXor: return Bitwise(node, operands[0], operands[1]);
    case Op::kShr: return ShiftedRight(operands[0], BitPosition(node, "amount", dtype));
    case Op::kCast:
      widens = node.result.dtype == DType::kRing128 ? dtype != DType::kRing128
                                                    : is_unsigned && kFixed.Has(node.result.dtype);
      break;
    case Op::kLess:
    case Op::kGreater:
    case Op::kMaximum: {
      const auto may_be_large = [](const Number& x) { return x.bound.below > 0; };
      widens = is_unsigned && std::ranges::any_of(operands, may_be_large);
      break;
    }
    default: break;
  }
  if (widens) std::ranges::transform(operands, operands.begin(), ZeroExtended);
  const Number z = LowerOnShares(node, std::move(operands), shape, constants);
  return widens && node.op == Op::kMaximum ? ToRing(z, DType::kRing64) : z;
}

}  // namespace moose
