#include <nlohmann/json.hpp>

#include <iostream>

#include "choreographer/commands/report.h"

namespace moose {
namespace {

void PrintAsJson(const Graph& graph, const Rehearsal& rehearsal) {
  using Json = nlohmann::ordered_json;
  const auto or_null = [](std::optional<double> x) { return x ? Json(*x) : Json(); };
  Json operations = Json::array();
  for (const Rehearsed& row : rehearsal.operations) {
    const Node& node = graph[row.id];
    operations.push_back({{"name", node.name},
                          {"operator", Name(node.op)},
                          {"type", ToString(node.result)},
                          {"largest", row.largest},
                          {"headroom_bits", or_null(row.headroom)},
                          {"error", or_null(row.error)},
                          {"undefined", row.undefined}});
  }
  const Json failure = rehearsal.failure.ok() ? Json() : Json(Message(rehearsal.failure));
  std::cout << Json{{"operations", operations}, {"failure", failure}}.dump(
                   -1, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace)
            << '\n';
}

}  // namespace

Status Report(const ReportFlags& flags, const Graph& graph, const Rehearsal& rehearsal) {
  if (flags.json) {
    PrintAsJson(graph, rehearsal);
  } else {
    std::cout << ToTable(graph, rehearsal);
  }
  return rehearsal.failure;
}

}  // namespace moose
