#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <charconv>

#include "compiler/passes.h"

namespace moose {
namespace {

constexpr std::string_view kSendPrefix = "send_";
constexpr std::string_view kReceivePrefix = "receive_";

// Counts up, skipping the numbers that a key or a name of the graph already has.
class TransferNumbers {
 public:
  explicit TransferNumbers(const Graph& graph) {
    for (const Node& node : graph.nodes) {
      if (node.op == Op::kSend || node.op == Op::kReceive) Note(node.Get<Key>("rendezvous_key"));
      if (!node.name.empty()) Note(node.name);
    }
    for (const std::string& name : graph.undefined) Note(name);
  }

  uint64_t Next() {
    while (taken_.contains(KeyOf(next_))) ++next_;
    return next_++;
  }

  static Key KeyOf(uint64_t number) {
    Key key{};
    for (size_t i = 0; i < sizeof(number); ++i) key[i] = static_cast<uint8_t>(number >> (8 * i));
    return key;
  }

 private:
  void Note(const Key& key) { taken_.insert(key); }
  void Note(std::string_view name) {
    for (const std::string_view prefix : {kSendPrefix, kReceivePrefix}) {
      if (!name.starts_with(prefix)) continue;
      uint64_t number = 0;
      const auto parsed =
          std::from_chars(name.data() + prefix.size(), name.data() + name.size(), number);
      if (parsed.ec == std::errc()) Note(KeyOf(number));
    }
  }

  absl::flat_hash_set<Key> taken_;
  uint64_t next_ = 0;
};

struct Transfer {
  RoleId to;
  NodeId origin;  // That of the first consumer.
  NodeId producer;
  int32_t rank;  // Its place among the transfers of the same value.
};

void FillPair(const Graph& graph, const Node& producer, const Transfer& transfer, uint64_t number,
              Node& send, Node& receive) {
  const Key key = TransferNumbers::KeyOf(number);
  send.op = Op::kSend;
  send.placement = producer.placement;
  send.attributes = {key, graph.roles[transfer.to]};
  send.result = Type::Host(DType::kUnit);
  send.value = {DType::kUnit};
  receive.op = Op::kReceive;
  receive.placement = Placement::Host(transfer.to);
  receive.attributes = {key, graph.roles[producer.host()]};
  receive.result = producer.result;
  receive.value = producer.value;
  send.origin = receive.origin = transfer.origin;
  send.loop = receive.loop = producer.loop;
  if (!producer.name.empty()) {
    send.name = fmt::format("{}{}", kSendPrefix, number);
    receive.name = fmt::format("{}{}", kReceivePrefix, number);
  }
}

}  // namespace

Graph InsertTransfers(Graph graph) {
  const NodeId size = graph.size();
  // A compact copy, since operands point all over the large nodes. -1 is for other placements.
  std::vector<RoleId> hosts(size, -1);
  const auto crosses = [&](NodeId from, NodeId to) {
    return from >= 0 && hosts[from] >= 0 && hosts[to] >= 0 && hosts[from] != hosts[to];
  };
  for (NodeId id = 0; id < size; ++id) {
    if (graph[id].placement.is_host()) hosts[id] = graph[id].host();
  }

  std::vector<Transfer> transfers;
  std::vector<int32_t> counts(size);
  absl::flat_hash_map<std::pair<NodeId, RoleId>, int32_t> ranks;
  for (NodeId id = 0; id < size; ++id) {
    for (const NodeId from : graph[id].operands) {
      if (crosses(from, id) && ranks.try_emplace({from, hosts[id]}, counts[from]).second) {
        transfers.push_back({hosts[id], graph[id].origin, from, counts[from]++});
      }
    }
  }
  if (transfers.empty()) return graph;

  // Each value is followed by its pairs, in the order of their first consumers.
  std::vector<NodeId> new_ids(size);
  for (NodeId id = 1; id < size; ++id) new_ids[id] = new_ids[id - 1] + 1 + 2 * counts[id - 1];
  std::ranges::sort(transfers, {}, [](const Transfer& t) { return std::pair(t.producer, t.rank); });

  TransferNumbers numbers(graph);
  std::vector<Node> nodes;
  nodes.reserve(size + 2 * transfers.size());  // So the references below stay valid.
  auto transfer = transfers.begin();
  for (NodeId id = 0; id < size; ++id) {
    Node& node = nodes.emplace_back(std::move(graph.nodes[id]));
    for (NodeId& from : node.operands) {
      if (from < 0) continue;
      from = new_ids[from] + (crosses(from, id) ? 2 + 2 * ranks.at({from, hosts[id]}) : 0);
    }
    for (; transfer != transfers.end() && transfer->producer == id; ++transfer) {
      Node& send = nodes.emplace_back();
      send.operands = {new_ids[id]};
      FillPair(graph, node, *transfer, numbers.Next(), send, nodes.emplace_back());
    }
  }
  graph.nodes = std::move(nodes);
  return graph;
}

}  // namespace moose
