#include "compiler/stats.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <vector>

#include "ir/text.h"

namespace moose {
namespace {

using Counts = absl::flat_hash_map<std::string, int64_t>;

std::string Table(std::string_view title, const Counts& counts) {
  std::vector<std::pair<int64_t, std::string_view>> rows;
  for (const auto& [key, count] : counts) rows.emplace_back(-count, key);
  std::ranges::sort(rows);
  std::string table = fmt::format("{:>10} {}\n", "Count", title);
  for (const auto& [negated, key] : rows) table += fmt::format("{:>10} {}\n", -negated, key);
  return table;
}

}  // namespace

std::string OperatorHistogram(const Graph& graph, bool by_placement) {
  Counts counts;
  for (const Node& node : graph.nodes) {
    std::string key(Name(node.op));
    if (by_placement) key += ' ' + PrintPlacement(graph, node.placement);
    ++counts[key];
  }
  return Table("Operator", counts);
}

std::string OperatorCount(const Graph& graph, bool by_placement) {
  if (!by_placement) return fmt::format("{}\n", graph.size());
  Counts counts;
  for (const Node& node : graph.nodes) ++counts[PrintPlacement(graph, node.placement)];
  return Table("Placement", counts);
}

std::string OutDegrees(const Graph& graph, bool by_operator) {
  std::vector<int64_t> uses(graph.size());
  for (const Node& node : graph.nodes) {
    for (const NodeId operand : node.operands) {
      if (operand >= 0) ++uses[operand];
    }
  }
  Counts counts;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (uses[id] == 0) continue;
    ++counts[fmt::format("{:>10} {}", uses[id], by_operator ? Name(graph[id].op) : "")];
  }
  return Table("Out degree", counts);
}

}  // namespace moose
