// Writes host operations into a graph. Arithmetic on Wires emits nodes.
#pragma once

#include <absl/container/flat_hash_set.h>

#include <array>
#include <span>
#include <vector>

#include "ir/graph.h"
#include "ir/shapes.h"

namespace moose {

// Thrown by the builder and by the protocols written against it, so that formulas stay clean.
// Lowering catches it and adds the operation; it never crosses a library's boundary.
struct Refusal {
  Status status;
};

[[noreturn]] void Refuse(Status status);

template <typename T>
T OrRefuse(StatusOr<T> result) {
  if (!result.ok()) Refuse(result.status());
  return *std::move(result);
}

class Builder;

// A value at one host. The default Wire is zero by construction, and arithmetic skips it.
class Wire {
 public:
  Wire() = default;
  Wire(Builder* builder, NodeId id, RoleId host) : builder_(builder), id_(id), host_(host) {}

  explicit operator bool() const { return builder_ != nullptr; }
  Builder& builder() const { return *builder_; }
  NodeId id() const { return id_; }
  RoleId host() const { return host_; }
  const TensorType& type() const;  // Holds until the next node is emitted.
  Dims dims() const { return type().dims; }
  DType dtype() const { return type().dtype; }
  LoopId loop() const;

  // Discloses the value to that host. Operands at different hosts never meet without this, so
  // every message is visible in the code that causes it.
  Wire MoveTo(RoleId host) const { return builder_ ? Wire(builder_, id_, host) : Wire(); }

 private:
  Builder* builder_ = nullptr;
  NodeId id_ = -1;
  RoleId host_ = 0;
};

class Builder {
 public:
  static constexpr NodeId kMaxNodes = 20'000'000;
  static constexpr int64_t kMaxRepetitions = 1 << 24;  // Of a loop, times those around it.

  // Streams from `first_stream` up are this builder's to hand out.
  explicit Builder(std::vector<std::string> roles, int64_t first_stream = 0);
  Builder(const Builder&) = delete;

  // The source operation on whose behalf nodes are emitted from now on.
  void set_origin(NodeId origin) { origin_ = origin; }
  NodeId origin() const { return origin_; }
  const Graph& graph() const { return graph_; }
  Graph& graph() { return graph_; }

  // Broadcasts the operands of an elementwise operator. A pure operation is emitted only once.
  // See InferResult for `wanted`.
  Wire Emit(Op op, RoleId host, std::span<const Wire> operands, Attributes attributes = {},
            const TensorType& wanted = {});

  Wire Constant(RoleId host, Tensor value);
  // Of rank 0, for a ring or bits.
  Wire Scalar(RoleId host, DType dtype, uint128 value);
  // `x` with the shape `dims`, or actual zeros if it is the default Wire.
  Wire Solid(Wire x, RoleId host, DType dtype, const Dims& dims);

  // Fresh uniform values of `width` bits, the same at both hosts, which may be one.
  std::array<Wire, 2> Draw(RoleId first, RoleId second, DType dtype, const Dims& dims, int width);

  // A node runs in the innermost loop that an operand of it does, so whatever is the same in each
  // iteration runs once. A draw runs in the current loop, and is fresh in each iteration.
  void BeginLoop(int64_t count);
  void EndLoop() { loop_ = graph_.loops[loop_].parent; }
  LoopId loop() const { return loop_; }
  Wire LoopIndex(RoleId host);
  // A value of the current loop that starts as `first`, which is from outside.
  Wire Carry(Wire first);
  // Makes `value` the carry's next, and returns what the carry is after the loop.
  Wire Next(Wire carry, Wire value);

  // While it lives, draws run in that outer loop. This suffices for pads that hide only values of
  // that loop, and lets an inner one share or open an unchanging value once.
  class Hoisting {
   public:
    Hoisting(Builder& builder, LoopId loop)
        : builder_(builder), loop_(std::exchange(builder.loop_, loop)) {}
    Hoisting(const Hoisting&) = delete;
    ~Hoisting() { builder_.loop_ = loop_; }

   private:
    Builder& builder_;
    LoopId loop_;
  };

 private:
  LoopId LoopOf(const Node& node) const;

  struct SameOperation {
    const Graph* graph;
    size_t operator()(NodeId id) const;
    bool operator()(NodeId a, NodeId b) const;
  };

  Graph graph_;
  absl::flat_hash_set<NodeId, SameOperation, SameOperation> emitted_;
  int64_t next_stream_;
  NodeId origin_ = -1;
  LoopId loop_ = kNoLoop;
};

inline const TensorType& Wire::type() const { return builder_->graph()[id_].value; }

inline LoopId Wire::loop() const { return builder_ ? builder_->graph()[id_].loop : kNoLoop; }

// Emits at the host of the first operand.
Wire Emit(Op op, std::initializer_list<Wire> operands, Attributes attributes = {},
          DType result = DType::kUnknown);

// Ring arithmetic; on bits, packed or not, XOR and AND.
Wire operator+(Wire x, Wire y);
Wire operator-(Wire x, Wire y);
Wire operator-(Wire x);
Wire operator*(Wire x, Wire y);
Wire operator^(Wire x, Wire y);
// These three need a Wire that is not the default one, except to multiply.
Wire operator+(Wire x, uint128 constant);
Wire operator-(Wire x, uint128 constant);
Wire operator*(Wire x, uint128 constant);
// Any amount; the right shift fills with zeros.
Wire operator<<(Wire x, int amount);
Wire operator>>(Wire x, int amount);

// The bits [first, first + width), as `dtype`, or as x's own.
Wire Extract(Wire x, int first, int width, DType dtype = DType::kUnknown);
inline Wire Low(Wire x, int width) { return Extract(x, 0, width); }
// The low `width` bits, read as a signed number.
Wire SignExtend(Wire x, int width);
// A constant at the host of x.
inline Wire ConstantBeside(Wire x, Tensor value) {
  return x.builder().Constant(x.host(), std::move(value));
}
Wire Cast(Wire x, DType dtype);
Wire View(Wire x, const Layout& layout);
Wire BroadcastTo(Wire x, const Dims& dims);
Wire Dot(Wire x, Wire y);
// The numbers from `start` up, in row-major order, as Ring64.
Wire Iota(Builder& builder, RoleId host, const Dims& dims, int64_t start = 0);

}  // namespace moose
