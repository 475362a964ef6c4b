// Three parties in masked replicated sharing, and the two messages from which every protocol is
// built. docs/protocols.md has the notation and the privacy argument.
//
// x = m + λ1 + λ2. Both evaluators know m, evaluator i also λi, and the dealer both masks.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <array>
#include <utility>

#include "ir/builder.h"
#include "protocols/links.h"

namespace moose {

// One wire at each evaluator: a value that both know, or the two parts of a sum.
struct Pair {
  Wire first, second;

  Wire& operator[](int evaluator) { return evaluator == 0 ? first : second; }
  Wire operator[](int evaluator) const { return evaluator == 0 ? first : second; }
  explicit operator bool() const { return first || second; }
  LoopId loop() const { return std::max(first.loop(), second.loop()); }

  // Applies `function` at each evaluator whose wire is not zero by construction.
  template <typename Function>
  Pair Map(Function function) const {
    return {first ? function(first) : Wire(), second ? function(second) : Wire()};
  }
};

inline Pair operator+(const Pair& x, const Pair& y) { return {x[0] + y[0], x[1] + y[1]}; }
inline Pair operator-(const Pair& x, const Pair& y) { return {x[0] - y[0], x[1] - y[1]}; }
inline Pair operator*(const Pair& x, const Pair& y) { return {x[0] * y[0], x[1] * y[1]}; }
inline Pair operator+(const Pair& x, uint128 c) { return {x[0] + c, x[1] + c}; }
inline Pair operator*(const Pair& x, uint128 c) { return {x[0] * c, x[1] * c}; }
inline Pair operator<<(const Pair& x, int by) { return {x[0] << by, x[1] << by}; }
inline Pair operator>>(const Pair& x, int by) { return {x[0] >> by, x[1] >> by}; }
inline Pair Low(const Pair& x, int width) { return {Low(x[0], width), Low(x[1], width)}; }

// A value that the dealer knows and of which the evaluators hold additive shares.
struct Mask {
  Pair parts;
  Wire sum;         // At the dealer.
  Wire first_part;  // The dealer's copy of parts[0]. Bit circuits do not keep it.

  // The dealer's copy of one part.
  Wire DealersPart(int evaluator) const {
    if (!parts[evaluator]) return {};
    return evaluator == 0 ? first_part : sum - first_part;
  }
  template <typename Function>
  Mask Map(Function function) const {
    const Pair dealers = Pair{sum, first_part}.Map(function);
    return {parts.Map(function), dealers.first, dealers.second};
  }
};

inline Mask operator+(const Mask& x, const Mask& y) {
  return {x.parts + y.parts, x.sum + y.sum, x.first_part + y.first_part};
}

// m, and the mask that hides the value behind it.
struct Opened {
  Pair known;
  Mask mask;
  Pair sent, received;  // Their sum is `known`, but for the bits above its width.
};

// Sends the low `width` bits of each element, packed; fewer if the receiver turns out to use fewer.
Wire Transmit(Wire x, RoleId to, int width);

class Trio {
 public:
  Trio(Builder& builder, std::array<RoleId, 2> evaluators, RoleId dealer, Links links = {})
      : builder_(builder), evaluators_(evaluators), dealer_(dealer), links_(links) {}
  Trio(const Trio&) = delete;

  Builder& builder() const { return builder_; }
  RoleId evaluator(int index) const { return evaluators_[index]; }
  RoleId dealer() const { return dealer_; }
  const Links& links() const { return links_; }
  // How many bits take as long as a round, with the work that goes with them.
  int64_t BitsPerRound() const;
  // 0 or 1, or -1 for any other role.
  int EvaluatorIndex(RoleId role) const;
  bool Has(RoleId role) const { return role == dealer_ || EvaluatorIndex(role) >= 0; }

  // Shares a value of the dealer's modulo 2^width: one evaluator's part comes from their common
  // key, and the other's is sent. A value is dealt once, however often it is asked for.
  // Cost: no round, `width` bits. Privacy: the receiver lacks the key behind the other part.
  Mask Deal(Wire value, int width);

  // Records that the evaluators already hold shares of `mask.sum`, so that Deal sends nothing.
  void Adopt(const Mask& mask, int width);

  // From additive shares to a masked value modulo 2^width, under new masks of `width` bits.
  // The same shares are opened once. Cost: one round, 2·width bits.
  // Privacy: each message hides behind a fresh mask from a key that its receiver lacks.
  Opened Open(const Pair& shares, int width);

  // A fresh mask that one evaluator draws with the dealer.
  Mask DrawMask(int evaluator, DType dtype, const Dims& dims, int width);

  // Fresh values that the evaluators know and the dealer does not.
  Pair DrawCommon(DType dtype, const Dims& dims, int width);

  Pair Constant(DType dtype, uint128 value);
  // As Builder::Solid, at each evaluator.
  Pair Solid(const Pair& x, DType dtype, const Dims& dims);

 private:
  struct Dealt {
    Mask mask;
    int width = 0;
  };

  Builder& builder_;
  std::array<RoleId, 2> evaluators_;
  RoleId dealer_;
  Links links_;
  absl::flat_hash_map<NodeId, Dealt> dealt_;
  absl::flat_hash_map<std::tuple<NodeId, NodeId, int>, Opened> opened_;
  std::array<int64_t, 2> bits_dealt_{};
};

}  // namespace moose
