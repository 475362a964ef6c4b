#include "tests/support/simulator.h"

#include <cstring>
#include <map>

#include "compiler/edges.h"
#include "compiler/passes.h"
#include "compiler/plan.h"
#include "kernels/bits.h"
#include "kernels/families.h"

namespace moose::test {
namespace {

// Calls `visit(first element, elements, the tile's words)`.
template <typename Visitor>
void ForEachTile(const Tensor& tensor, Visitor visit) {
  const int64_t count = tensor.type().count();
  for (int64_t first = 0; first < count; first += kTile) {
    visit(first, std::min(kTile, count - first),
          reinterpret_cast<uint64_t*>(tensor.buffer().data() + tensor.type().ByteSize(first)));
  }
}

std::vector<RunKeys> KeysFrom(uint64_t seed, size_t roles) {
  std::vector<RunKeys> keys(roles);
  for (size_t own = 0; own < roles; ++own) {
    for (size_t other = 0; other < roles; ++other) {
      const uint64_t words[] = {seed, std::min(own, other) * kMaxRoles + std::max(own, other)};
      keys[own].shared_with.emplace_back(std::bit_cast<Key>(words), DetectCpu());
    }
  }
  return keys;
}

}  // namespace

Words WordsOf(const Tensor& tensor) {
  Words words(tensor.type().count());
  if (ElementSize(tensor.dtype()) != 0) {
    VisitUnsigned(tensor.dtype(),
                  [&]<typename T>(T) { std::ranges::copy(tensor.elements<T>(), words.begin()); });
    return words;
  }
  MOOSE_CHECK(tensor.type().bits <= 128);
  const auto& kernels = ChooseBitKernels<uint128>(DetectCpu());
  const auto widen = tensor.dtype() == DType::kPacked ? kernels.unpack : kernels.from_planes;
  ForEachTile(tensor, [&](int64_t first, int64_t count, const uint64_t* tile) {
    widen(tile, count, tensor.type().bits, &words[first]);
  });
  return words;
}

Tensor TensorOf(const TensorType& type, const Words& words) {
  MOOSE_CHECK(words.size() == type.count());
  Tensor tensor = Tensor::Allocate(type);
  if (ElementSize(type.dtype) != 0) {
    VisitUnsigned(type.dtype, [&]<typename T>(T) {
      std::ranges::transform(words, tensor.elements<T>().begin(), [&](uint128 word) {
        return static_cast<T>(type.dtype == DType::kBit ? word & 1 : word);
      });
    });
    return tensor;
  }
  const auto& kernels = ChooseBitKernels<uint128>(DetectCpu());
  const auto narrow = type.dtype == DType::kPacked ? kernels.pack : kernels.to_planes;
  ForEachTile(tensor, [&](int64_t first, int64_t count, uint64_t* tile) {
    for (int plane = 0; plane < type.bits; plane += 128) {
      narrow(&words[first], count, std::min(128, type.bits - plane),
             tile + plane * ((count + 63) / 64));
    }
  });
  return tensor;
}

Schedule Wired(Graph graph) {
  Schedule schedule{InsertTransfers(Prune(std::move(graph)).value())};
  schedule.sends = FindSends(schedule.graph);
  return schedule;
}

Simulator::Simulator(const Schedule& schedule) : schedule_(schedule) {
  for (const Node& node : schedule.graph.nodes) {
    std::optional<KernelCall>& call = calls_.emplace_back();
    if (!IsExecutorOp(node.op))
      call = KernelCall::Create(schedule.graph, node, DetectCpu()).value();
  }
}

Trace Simulator::Run(const NamedTensors& arguments, uint64_t seed, const Chooser& choose) const {
  const Graph& graph = schedule_.graph;
  const std::vector<RunKeys> keys = KeysFrom(seed, graph.roles.size());
  std::map<int64_t, std::optional<Tensor>> chosen;  // By stream.
  const auto chosen_for = [&](const Node& draw) {
    const auto [entry, is_new] = chosen.try_emplace(draw.Int("stream"));
    if (Words words = is_new && choose ? choose(draw) : Words(); !words.empty()) {
      for (uint128& word : words) word &= LowMask<uint128>(static_cast<int>(draw.Int("width")));
      entry->second = TensorOf(draw.value, words);
    }
    return entry->second;
  };

  Trace trace;
  trace.views.resize(graph.roles.size());
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    std::vector<Tensor> operands;
    for (const NodeId operand : node.operands) operands.push_back(trace.values[operand]);
    StatusOr<Tensor> value = Tensor();
    if (const auto forced = node.op == Op::kDraw ? chosen_for(node) : std::nullopt) {
      value = *forced;
    } else if (calls_[id]) {
      value = calls_[id]->Evaluate(operands, keys[node.host()]);
    } else if (node.op == Op::kConstant) {
      value = node.Get<Literal>("value").value;
    } else if (node.op == Op::kInput) {
      value = arguments.at(node.Get<std::string>("arg_name"));
    } else if (node.op == Op::kReceive) {
      value = trace.values[graph[schedule_.sends[id]].operands[0]];
      trace.views[node.host()].push_back(id);
    } else if (node.op == Op::kOutput) {
      value = trace.outputs[node.Get<std::string>("tag")] = operands[0];
    }
    trace.status = value.status();
    if (!value.ok()) break;
    trace.values.push_back(*std::move(value));
  }
  return trace;
}

}  // namespace moose::test
