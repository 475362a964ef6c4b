#include "protocols/trio.h"

namespace moose {
namespace {

// Smaller deals all go to the second evaluator, since a frame costs more than their bytes.
constexpr int64_t kBalancedFromBits = 1 << 17;

constexpr int64_t kBitsPerLocalRound = 1 << 21;

bool IsPacked(DType dtype) { return dtype == DType::kPacked || dtype == DType::kPlanes; }

}  // namespace

Wire Transmit(Wire x, RoleId to, int width) {
  if (!x || x.host() == to) return x;
  const DType dtype = x.dtype();
  if (IsPacked(dtype)) return x.MoveTo(to);
  return Emit(Op::kUnpack, {Emit(Op::kPack, {x}, {width}).MoveTo(to)}, {}, dtype);
}

int64_t Trio::BitsPerRound() const {
  if (!links_.is_stated()) return kBitsPerLocalRound;
  return static_cast<int64_t>(int128{links_.microseconds} * links_.bits_per_second / 1'000'000);
}

int Trio::EvaluatorIndex(RoleId role) const {
  return role == evaluators_[0] ? 0 : role == evaluators_[1] ? 1 : -1;
}

Mask Trio::Deal(Wire value, int width) {
  if (!value) return {};
  MOOSE_CHECK(value.host() == dealer_);
  if (const Dealt& earlier = dealt_[value.id()]; earlier.width >= width) return earlier.mask;

  const Builder::Hoisting hoisting(builder_, value.loop());
  // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): emitting may move the original.
  const TensorType type = value.type();
  const int64_t bits = type.count() * width;
  const int receiver = bits >= kBalancedFromBits && bits_dealt_[0] < bits_dealt_[1] ? 0 : 1;
  bits_dealt_[receiver] += bits;

  Mask mask = DrawMask(1 - receiver, type.dtype, type.dims,
                       IsPacked(type.dtype) ? width : WordBits(type.dtype));
  const Wire rest = value - mask.sum;
  mask.parts[receiver] = Transmit(rest, evaluators_[receiver], width);
  mask.sum = value;
  if (receiver == 0) mask.first_part = rest;
  dealt_[value.id()] = {mask, width};
  return mask;
}

void Trio::Adopt(const Mask& mask, int width) {
  if (!mask.sum) return;
  Dealt& dealt = dealt_[mask.sum.id()];
  if (dealt.width < width) dealt = {mask, width};
}

Opened Trio::Open(const Pair& shares, int width) {
  if (!shares) return {};
  const std::tuple key(shares[0].id(), shares[1].id(), width);
  if (const auto earlier = opened_.find(key); earlier != opened_.end()) return earlier->second;

  const DType dtype = shares[shares[0] ? 0 : 1].dtype();
  Dims dims;
  for (const Wire share : {shares[0], shares[1]}) {
    if (share) dims = OrRefuse(BroadcastDims(dims, share.dims()));
  }
  const Builder::Hoisting hoisting(builder_, shares.loop());
  Opened opened;
  opened.mask = DrawMask(0, dtype, dims, width);
  opened.mask = opened.mask + DrawMask(1, dtype, dims, width);
  opened.sent = shares - opened.mask.parts;
  opened.received = {Transmit(opened.sent[1], evaluators_[0], width),
                     Transmit(opened.sent[0], evaluators_[1], width)};
  const Pair sum = opened.sent + opened.received;
  opened.known = kRings.Has(dtype) ? Low(sum, width) : sum;
  return opened_[key] = opened;
}

Mask Trio::DrawMask(int evaluator, DType dtype, const Dims& dims, int width) {
  const auto [part, dealers] = builder_.Draw(evaluators_[evaluator], dealer_, dtype, dims, width);
  Mask mask{.sum = dealers, .first_part = evaluator == 0 ? dealers : Wire()};
  mask.parts[evaluator] = part;
  return mask;
}

Pair Trio::DrawCommon(DType dtype, const Dims& dims, int width) {
  const auto [first, second] = builder_.Draw(evaluators_[0], evaluators_[1], dtype, dims, width);
  return {first, second};
}

Pair Trio::Constant(DType dtype, uint128 value) {
  return {builder_.Scalar(evaluators_[0], dtype, value),
          builder_.Scalar(evaluators_[1], dtype, value)};
}

Pair Trio::Solid(const Pair& x, DType dtype, const Dims& dims) {
  return {builder_.Solid(x[0], evaluators_[0], dtype, dims),
          builder_.Solid(x[1], evaluators_[1], dtype, dims)};
}

}  // namespace moose
