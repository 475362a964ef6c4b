#include "kernels/call.h"

#include "ir/infer.h"
#include "kernels/bits.h"
#include "kernels/families.h"

namespace moose {
namespace {

StatusOr<Resolution> Resolve(const KernelCall& call) {
  for (const auto family :
       {ResolveArithmetic, ResolveArrangement, ResolveConversion, ResolveRandomness,
        ResolveLinearAlgebra, ResolveReduction, ResolveRealFunction, ResolveGuard, ResolveGcm,
        ResolveReordering, ResolveTables}) {
    if (Resolution kernel = family(call)) return kernel;
  }
  return ResolveBitSliced(call);
}

std::string Signature(const KernelCall& call) {
  std::vector<std::string> operands;
  for (int i = 0; i < call.node().operands.size(); ++i) {
    operands.push_back(ToString(call.operand(i)));
  }
  return fmt::format("{}({}) -> {}", Name(call.op()), fmt::join(operands, ", "),
                     ToString(call.result()));
}

}  // namespace

StatusOr<KernelCall> KernelCall::Create(const Graph& graph, const Node& node, Cpu cpu) {
  KernelCall call(graph, node, cpu);
  absl::InlinedVector<const TensorType*, 4> operands;
  for (const NodeId operand : node.operands) operands.push_back(&graph[operand].value);
  const StatusOr<TensorType> result = InferResult(node, operands, node.value);
  if (!result.ok()) return At(Signature(call), result.status());
  if (*result != node.value) {
    return InvalidArgument("{} gives {}", Signature(call), moose::ToString(*result));
  }
  ASSIGN_OR_RETURN(Resolution kernel, Resolve(call));
  if (!kernel) {
    return InvalidArgument("no kernel computes {}; on a host, {} takes {}", Signature(call),
                           Name(node.op), Definition(node.op).on_host.ToString());
  }
  call.kernel_ = *std::move(kernel);
  return call;
}

StatusOr<Tensor> KernelCall::Evaluate(std::span<const Tensor> operands, const RunKeys& keys) const {
  if (kernel_.kind == Kernel::Kind::kAlias) {
    return Tensor(result(), operands[0].buffer().Slice(kernel_.alias_offset, result().ByteSize()));
  }
  Tensor value = Tensor::Allocate(result());
  const int64_t count = result().count();
  const bool whole = kernel_.kind == Kernel::Kind::kWhole;
  std::vector<const std::byte*> pointers(operands.size());
  for (int64_t first = 0; whole || first < count; first += kTile) {
    for (size_t i = 0; i < operands.size(); ++i) {
      const bool tiled = kernel_.kind == Kernel::Kind::kTile;
      pointers[i] = operands[i].buffer().data() + (tiled ? operands[i].type().ByteSize(first) : 0);
    }
    RETURN_IF_ERROR(kernel_.run({pointers.data(), value.buffer().data() + result().ByteSize(first),
                                 first, whole ? count : std::min(kTile, count - first), &keys}));
    if (whole) break;
  }
  return value;
}

std::string KernelCall::ToString() const {
  return fmt::format("{} by {}, {}", Signature(*this), kernel_.algorithm, Name(kernel_.cpu));
}

}  // namespace moose
