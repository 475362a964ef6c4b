#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ir/graph.h"
#include "kernels/cpu.h"
#include "kernels/prg.h"

namespace moose {

// The code of the error after which a careful run follows. Nothing else may use it.
inline constexpr StatusCode kGuardTripped = StatusCode::kOutOfRange;

// What a party's kernels know of the run.
struct RunKeys {
  std::string session_id;
  std::vector<Prg> shared_with;  // By role. The party's own entry is private to it.
};

// A kernel only computes: its caller has checked the types and allocated the result.
struct KernelArguments {
  const std::byte* const* operands;
  std::byte* result;  // None of the operands, but perhaps the kernel's `overwritable`.
  int64_t first;      // Of the result's elements [first, first + count).
  int64_t count;
  const RunKeys* keys;

  template <typename T>
  const T* in(int operand) const {
    return reinterpret_cast<const T*>(operands[operand]);
  }
  template <typename T>
  T* out() const {
    return reinterpret_cast<T*>(result);
  }
};

struct Kernel {
  enum class Kind : uint8_t {
    kTile,    // Makes one tile of the result from the same tile of each operand.
    kSource,  // Makes any one tile from whole operands, so cheaply that it is not worth keeping.
    kWhole,   // Makes the whole result from whole operands.
    kAlias,   // The result is the bytes of operand 0, from `alias_offset` on.
  };

  Kind kind = Kind::kWhole;
  std::string_view algorithm;
  Cpu cpu = Cpu::kPortable;  // The level that the algorithm needs.
  std::function<Status(const KernelArguments&)> run;
  size_t alias_offset = 0;
  // An operand of the result's size, most of which a whole kernel only copies.
  std::optional<int> overwritable;
};

// One host operation on operands of known types: checked once, and resolved once to the best
// algorithm for a CPU. Immutable.
class KernelCall {
 public:
  // `node` is in a lowered graph, which must outlive the call.
  static StatusOr<KernelCall> Create(const Graph& graph, const Node& node, Cpu cpu);

  const Graph& graph() const { return *graph_; }
  const Node& node() const { return *node_; }
  Op op() const { return node_->op; }
  const TensorType& operand(int i) const { return (*graph_)[node_->operands[i]].value; }
  const TensorType& result() const { return node_->value; }
  Cpu cpu() const { return cpu_; }

  // Needs nothing of the graph, so it can outlive it.
  const Kernel& kernel() const& { return kernel_; }
  Kernel kernel() && { return std::move(kernel_); }

  // Runs the call on its own, tile by tile if it must.
  StatusOr<Tensor> Evaluate(std::span<const Tensor> operands, const RunKeys& keys = {}) const;

  // "Dot(Ring64[4,8], Ring64[8,2]) -> Ring64[4,2] by gemm, avx512"
  std::string ToString() const;

 private:
  KernelCall(const Graph& graph, const Node& node, Cpu cpu)
      : graph_(&graph), node_(&node), cpu_(cpu) {}

  const Graph* graph_;
  const Node* node_;
  Cpu cpu_;
  Kernel kernel_;
};

}  // namespace moose
