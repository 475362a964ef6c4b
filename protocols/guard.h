// The overflow guard. Each party keeps a digest, and a check adds to the three digests values that
// cancel exactly if it passes. A barrier compares them before anything is revealed.
// docs/precision.md has the promise, and docs/protocols.md the privacy argument.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/functional/function_ref.h>

#include <array>
#include <string>
#include <vector>

#include "protocols/guard_mode.h"
#include "protocols/number.h"

namespace moose {

// The elements at which an operation went wrong.
struct Fault {
  Shared where;  // Bits.
  std::string reason;
  NodeId origin = -1;
};

// One for each trio.
class OverflowGuard {
 public:
  using ProductFunction = absl::FunctionRef<Shared(const Shared&, const Shared&)>;

  OverflowGuard(Trio& trio, Guard mode) : trio_(trio), mode_(mode) {}
  OverflowGuard(const OverflowGuard&) = delete;

  // Whether to check a value rather than to compute with a loose bound.
  bool prefers_checks() const { return mode_ != Guard::kCareful; }

  // Whether a careful run follows if a check trips, so that the current operation may have a check
  // rule out what it would otherwise have to saturate.
  bool may_run_again() const { return mode_ == Guard::kFast && !saturate_; }

  // Whether the current operation's faults all count alike, so that nothing tells where they were.
  bool pools_faults() const { return mode_ != Guard::kCareful && !conditional_; }

  // Makes sure that |x| <= limit, by a check unless the bound proves it, and tightens the bound.
  // A fast run may also trip from a sixth of the limit up; a careful run is exact.
  void Limit(Number& x, uint128 limit);

  // The same for -2^(bits-1) <= x < 2^(bits-1).
  void LimitToBits(Number& x, int bits);

  // Makes sure that the `product` of x and y, a sum of `terms` terms, is within `room`, and
  // returns its bound.
  Bound LimitFactors(Number& x, Number& y, int64_t terms, uint128 room, ProductFunction product);

  // Applies what earlier checks have proved about x.
  void Tighten(Number& x) const;

  // Records where the current operation met a value outside its domain or saturated.
  void ReportDomain(const Shared& where, std::string reason);

  // The same for a fault that is not about a number's size, and so counts with the guard off too.
  void Report(const Shared& where, std::string reason);

  // Brackets one source operation. If its result is `conditional`, its faults may yet be dropped
  // by a Mux, so its exact checks prove nothing to other operations. With `saturate`, ReportDomain
  // does nothing. The caller enforces what End returns.
  // If it is `unused`, so that only its shape matters, nothing is checked or proved.
  void Begin(bool conditional, bool saturate, bool unused = false);
  std::vector<Fault> End();
  void Enforce(const Fault& fault);

  // A unit at the dealer that exists only if all checks so far have passed; the default Wire if
  // there were none. Cost: 2 rounds, 384 bits. The dealer sees two equal or two unrelated tags.
  Wire Permit();
  // Makes later permits wait for that of another trio, from which this one takes a value.
  void Follow(Wire permit);
  Wire last_permit() const { return permit_; }

  // The first comes before the builder begins a loop. The others bracket its body, and carry the
  // digests through it.
  void BeforeLoop() { CheckWaitingCells(); }
  void BeginLoop();
  void EndLoop();

 private:
  void Require(Number& x, Bound bound);
  Shared Outside(const Number& x, Bound bound);
  // The cells of a fast check at the two evaluators and the dealer, modulo 2^(width + 1).
  struct Cells {
    std::array<Wire, 3> at;
    int width;
    NodeId origin;
  };
  void Fits(const Number& x, int a);
  void RequireAdjacent(const Cells& cells, const std::optional<Tensor>& kept = {});
  void CheckWaitingCells();
  Bound LimitByCoarseCopy(Number& x, Number& y, int64_t terms, ProductFunction product);
  // Requires that the packed bits at the two evaluators and the dealer XOR to zero.
  void FoldIn(const std::array<Wire, 3>& packed);
  void Barrier(const std::string& error);

  Trio& trio_;
  Guard mode_;
  bool conditional_ = false;
  bool saturate_ = false;
  bool unused_ = false;
  std::vector<Fault> faults_;
  absl::flat_hash_map<Identity, Bound> proved_;
  std::vector<Cells> waiting_;  // Of small values, which are checked together.
  int64_t waiting_count_ = 0;
  std::array<Wire, 3> digests_;
  bool checked_since_barrier_ = false;
  Wire permit_;
  std::vector<std::array<Wire, 4>> carried_;  // For each open loop: the digests and the permit.
};

}  // namespace moose
