#include "protocols/guard.h"

#include <absl/cleanup/cleanup.h>

#include <cmath>

#include "ir/tensor_maps.h"
#include "kernels/bits.h"
#include "protocols/comparison.h"
#include "protocols/truncation.h"

namespace moose {
namespace {

constexpr int64_t kCheckedAloneFrom = 512;

uint128 SquareRoot(uint128 x) {
  uint128 root = 0;
  for (int bit = 63; bit >= 0; --bit) {
    const uint128 larger = root | Power(bit);
    if (larger * larger <= x) root = larger;
  }
  return root;
}

// A constant's bound is its value, so no check could tighten it.
bool IsConstant(const Number& x) { return x.shares.is_public() && !x.owners_copy; }

Wire Pack(Wire x, int width) { return x ? Emit(Op::kPack, {x}, {width}) : x; }

std::string Overflow(std::string_view what, uint128 limit, int fractional) {
  return fmt::format(
      "overflow: {} is beyond ±{:.6g}, the most that this operation can take at "
      "this precision",
      what, std::ldexp(static_cast<double>(limit), -fractional));
}

}  // namespace

void OverflowGuard::Tighten(Number& x) const {
  if (!x.fixed) return;
  const auto found = proved_.find(IdentityOf(x.shares));
  if (found != proved_.end()) x.bound = x.bound.And(found->second);
}

void OverflowGuard::Limit(Number& x, uint128 limit) { Require(x, Bound::Within(limit)); }

void OverflowGuard::LimitToBits(Number& x, int bits) { Require(x, Bound::OfSignedBits(bits)); }

void OverflowGuard::Require(Number& x, Bound bound) {
  Tighten(x);
  if (x.bound.below <= bound.below && x.bound.above <= bound.above) return;
  bound = bound.And(Bound::Within(Power(x.bits() - 2) - 1));  // Both tests need that headroom.
  bool proved = true;
  if (unused_) {
    proved = false;
  } else if (mode_ == Guard::kCareful) {
    faults_.push_back({Outside(x, bound), Overflow("an operand", bound.magnitude(), x.fractional()),
                       trio_.builder().origin()});
    proved = !conditional_;
  } else if (mode_ == Guard::kFast && (x.owners_copy || bound.above < 3)) {
    Enforce({Outside(x, bound)});
  } else if (mode_ == Guard::kFast) {
    const int a = BitLength(bound.above / 3) - 1;
    Fits(x, a);
    bound = Bound::Within(3 * Power(a));
  }
  x.bound = x.bound.And(bound);
  if (proved && x.shares.count() > 0) proved_[IdentityOf(x.shares)] = x.bound;
}

// Exact. Where one party knows the value, it takes no message.
Shared OverflowGuard::Outside(const Number& x, Bound bound) {
  if (const Wire clear = x.owners_copy) {
    const auto edge = [&](uint128 value) {
      return trio_.builder().Scalar(clear.host(), x.ring(), value);
    };
    const Wire outside = Emit(Op::kLess, {clear, edge(-bound.below)}) +
                         Emit(Op::kGreater, {clear, edge(bound.above)});
    const int owner = trio_.EvaluatorIndex(clear.host());
    if (owner < 0) return Shared::OfDealer(trio_, outside);
    return Shared::Additive(trio_, owner == 0 ? Pair{outside} : Pair{{}, outside}, x.shares.dims);
  }
  const int width = std::min((x.bound - bound + Bound{1, 0}).signed_bits(), x.bits());
  const int128 edges[] = {-static_cast<int128>(bound.below), static_cast<int128>(bound.above) + 1};
  const std::vector<Shared> below = Below(x.shares, width, edges);
  // Both bits count: their XOR would pass a value that wrapped.
  return Not(Product(Not(below[0]), below[1]));
}

// Passes if |x| <= 2^a and trips if |x| >= 3·2^a. x = λ - (-m) is small when the dealer's λ falls
// in the same cell of size 2^(a+1) as the evaluators' -m - 2^a, or in the next one.
// Cost: no round, and a Deal of the bits of the bound above a + 2.
void OverflowGuard::Fits(const Number& x, int a) {
  const int width = std::min(BitLength(x.bound.magnitude() + 3 * Power(a) - 1), x.bits());
  const int w = width - a - 2;
  const DType word = w < 64 ? DType::kRing64 : DType::kRing128;
  const Split split = SplitMasked(x.shares, width);
  const auto cell = [&](Wire part) { return Extract(part, a + 1, w + 1, word); };

  const Pair evaluators = (trio_.Constant(x.ring(), -Power(a)) - split.known).Map(cell);
  const Cells cells{{evaluators[0], evaluators[1], cell(split.mask)}, w, trio_.builder().origin()};
  if (word != DType::kRing64 || x.shares.count() >= kCheckedAloneFrom)
    return RequireAdjacent(cells);
  waiting_.push_back(cells);
  waiting_count_ += x.shares.count();
  if (waiting_count_ >= kTile) CheckWaitingCells();
}

// `kept` has for each element the bits that count, if they differ.
void OverflowGuard::RequireAdjacent(const Cells& cells, const std::optional<Tensor>& kept) {
  const int w = cells.width;
  const auto upper = [&](Wire cell) {
    return kept ? Emit(Op::kAnd, {cell >> 1, ConstantBeside(cell, *kept)}) : cell >> 1;
  };
  const Wire same = upper(cells.at[2]), previous = upper(cells.at[2] - 1);
  const Pair dealt = trio_.Deal(Pack(same ^ previous, w), w).parts;
  const auto if_odd = [&](int i) {
    return Emit(Op::kAnd, {Pack(-Low(cells.at[i], 1), w), dealt[i]});
  };
  FoldIn({Pack(upper(cells.at[0]), w) ^ if_odd(0), if_odd(1), Pack(same, w)});
}

// A check has dozens of operations and two messages, which cost more than a small value's bits.
void OverflowGuard::CheckWaitingCells() {
  const std::vector<Cells> waiting = std::exchange(waiting_, {});
  const int64_t count = std::exchange(waiting_count_, 0);
  if (waiting.empty()) return;
  Builder& builder = trio_.builder();
  const absl::Cleanup restore = [&, current = builder.origin()] { builder.set_origin(current); };
  builder.set_origin(waiting.back().origin);
  if (waiting.size() == 1) return RequireAdjacent(waiting[0]);
  Cells all{.width = std::ranges::max(waiting, {}, &Cells::width).width};
  for (size_t i = 0; i < all.at.size(); ++i) {
    std::vector<Wire> parts;
    for (const Cells& cells : waiting)
      parts.push_back(Regrouped(cells.at[i], {cells.at[i].type().count()}));
    all.at[i] = builder.Emit(Op::kConcat, parts[0].host(), parts, {0});
  }
  std::vector<uint64_t> kept;
  for (const Cells& cells : waiting) {
    kept.resize(kept.size() + cells.at[0].type().count(),
                static_cast<uint64_t>(Power(cells.width) - 1));
  }
  RequireAdjacent(all, Tensor::Of({DType::kRing64, {count}}, kept));
}

Bound OverflowGuard::LimitFactors(Number& x, Number& y, int64_t terms, uint128 room,
                                  ProductFunction product) {
  Tighten(x);
  Tighten(y);
  const auto bound = [&] { return (x.bound * y.bound).Times(terms); };
  if (bound().magnitude() <= room) return bound();

  const uint128 each = room / terms, even = SquareRoot(each);
  const bool x_first =
      IsConstant(x) || (!IsConstant(y) && x.bound.magnitude() <= y.bound.magnitude());
  Number &first = x_first ? x : y, &second = x_first ? y : x;
  if (mode_ == Guard::kCareful && !IsConstant(first)) {
    return LimitByCoarseCopy(x, y, terms, product);
  }
  if (!IsConstant(first)) Limit(first, even);
  Limit(second, each / std::max<uint128>(first.bound.magnitude(), 1));
  return bound();
}

// For operands anywhere in their range: the product of their high bits cannot wrap, and a check of
// that product vouches for the real one.
Bound OverflowGuard::LimitByCoarseCopy(Number& x, Number& y, int64_t terms,
                                       ProductFunction product) {
  const int k = x.bits();
  const auto times = [&](uint128 a, uint128 b) {
    return CappedProduct(CappedProduct(a, b), terms);
  };
  uint128 a = std::min(x.bound.magnitude(), Power(k - 4));
  uint128 b = std::min(y.bound.magnitude(), Power(k - 4));
  int j = 1;
  for (;; (a > b ? a : b) /= 2) {  // Lowers the limits until the copy's error is small enough.
    for (j = 1; times((a >> j) + 1, (b >> j) + 1) > Power(k - 3);) ++j;
    if (times(Power(j), a + b + Power(j)) <= Power(k - 5)) break;
  }
  Limit(x, a);
  Limit(y, b);
  const auto high_bits = [&](const Number& v) { return Masked(Rescale(v.shares, k, j, v.ring())); };
  const Shared x_high = high_bits(x);
  const Number coarse = x.With(product(x_high, high_bits(y)), Bound::Within(Power(k - 3)));
  faults_.push_back({Outside(coarse, Bound::Within(Power(k - 4 - 2 * j))),
                     Overflow("a product", Power(k - 5), x.fractional() + y.fractional()),
                     trio_.builder().origin()});
  return (x.bound * y.bound).Times(terms).And(Bound::Within(Power(k - 4) + Power(k - 5)));
}

void OverflowGuard::ReportDomain(const Shared& where, std::string reason) {
  if (mode_ != Guard::kOff && !saturate_) Report(where, std::move(reason));
}

void OverflowGuard::Report(const Shared& where, std::string reason) {
  faults_.push_back({where, std::move(reason), trio_.builder().origin()});
}

void OverflowGuard::Begin(bool conditional, bool saturate, bool unused) {
  unused_ = unused;
  conditional_ = conditional;
  saturate_ = saturate;
}

std::vector<Fault> OverflowGuard::End() {
  if (unused_) faults_.clear();
  Begin(false, false);
  return std::exchange(faults_, {});
}

void OverflowGuard::Enforce(const Fault& fault) {
  const Shared& where = fault.where;
  const bool one_sided = !where.known && !where.mask.sum && where.terms.empty();
  const Pair shares = one_sided
                          ? where.own.Map([&](Wire part) { return BroadcastTo(part, where.dims); })
                          : Shares(where);
  if (!shares) return;
  FoldIn({Pack(shares[0], 1), Pack(shares[1], 1), {}});
  if (mode_ == Guard::kFast) return;
  Builder& builder = trio_.builder();
  const NodeId current = builder.origin();
  builder.set_origin(fault.origin);
  Barrier(fault.reason);
  builder.set_origin(current);
}

void OverflowGuard::FoldIn(const std::array<Wire, 3>& packed) {
  const Mask point = trio_.DrawMask(0, DType::kRing128, {}, 128);
  const Wire points[] = {point.parts[0], point.sum.MoveTo(trio_.evaluator(1)), point.sum};
  for (size_t i = 0; i < packed.size(); ++i) {
    if (packed[i]) digests_[i] = digests_[i] ^ Emit(Op::kFold, {points[i], packed[i]});
  }
  checked_since_barrier_ = true;
}

void OverflowGuard::Barrier(const std::string& error) {
  constexpr DType kDigest = DType::kRing128;
  Builder& builder = trio_.builder();
  const Mask pad = trio_.DrawMask(0, kDigest, {}, 128);
  const Wire dealt = (digests_[2] ^ pad.sum).MoveTo(trio_.evaluator(1));
  const Pair copies = {digests_[0] ^ pad.parts[0], digests_[1] ^ dealt};
  const Pair key = trio_.DrawCommon(DType::kPrfKey, {}, 128);
  const auto tag = [&](int i) {
    return Emit(Op::kTag, {key[i], copies[i]}).MoveTo(trio_.dealer());
  };
  const Wire differ =
      Emit(Op::kEqual, {tag(0), tag(1)}) + builder.Scalar(trio_.dealer(), DType::kBit, 1);
  Follow(Emit(Op::kRequire, {differ}, {error, int64_t{mode_ == Guard::kFast}}));
  checked_since_barrier_ = false;
}

void OverflowGuard::Follow(Wire permit) {
  if (!permit) return;
  permit = permit.MoveTo(trio_.dealer());
  permit_ = permit_ ? Emit(Op::kAfter, {permit, permit_}) : Emit(Op::kIdentity, {permit});
}

Wire OverflowGuard::Permit() {
  for (const Fault& fault : std::exchange(faults_, {})) Enforce(fault);
  CheckWaitingCells();
  if (checked_since_barrier_) {
    Barrier("a value came close to overflowing, or was outside a function's domain");
  }
  return permit_;
}

void OverflowGuard::BeginLoop() {
  Builder& builder = trio_.builder();
  const RoleId hosts[] = {trio_.evaluator(0), trio_.evaluator(1), trio_.dealer()};
  for (size_t i = 0; i < digests_.size(); ++i) {
    digests_[i] = builder.Carry(builder.Solid(digests_[i], hosts[i], DType::kRing128, {}));
  }
  permit_ = builder.Carry(permit_ ? permit_ : builder.Constant(trio_.dealer(), Tensor()));
  carried_.push_back({digests_[0], digests_[1], digests_[2], permit_});
  checked_since_barrier_ = mode_ != Guard::kOff;  // By the iteration before.
}

void OverflowGuard::EndLoop() {
  CheckWaitingCells();
  Builder& builder = trio_.builder();
  for (size_t i = 0; i < digests_.size(); ++i) {
    digests_[i] = builder.Next(carried_.back()[i], digests_[i]);
  }
  permit_ = builder.Next(carried_.back()[3], permit_);
  carried_.pop_back();
}

}  // namespace moose
