#include <nlohmann/json.hpp>

#include <cmath>
#include <iostream>

#include "choreographer/commands/report.h"
#include "ir/quoting.h"

namespace moose {
namespace {

void PrintTable(const Graph& graph, const Rehearsal& rehearsal) {
  std::vector<std::array<std::string, 6>> rows = {
      {"Operation", "Type", "Largest", "Headroom", "Error", ""}};
  for (const Rehearsed& row : rehearsal.operations) {
    const Node& node = graph[row.id];
    const bool bounded = row.headroom && std::isfinite(*row.headroom);
    rows.push_back({fmt::format("{} = {}", SpellName(node.name), Name(node.op)),
                    ToString(node.result), fmt::format("{:.6g}", row.largest),
                    bounded ? fmt::format("{:.1f} bits", *row.headroom) : "-",
                    row.error ? fmt::format("{:.2g}", *row.error) : "-",
                    row.undefined > 0 ? fmt::format("  {} undefined", row.undefined) : ""});
  }
  std::array<size_t, 2> widths{};
  for (const auto& row : rows) {
    for (const int i : {0, 1}) widths[i] = std::max(widths[i], row[i].size());
  }
  for (const auto& row : rows) {
    std::cout << fmt::format("{:<{}}  {:<{}} {:>12} {:>11} {:>9}{}\n", row[0], widths[0], row[1],
                             widths[1], row[2], row[3], row[4], row[5]);
  }
}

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
  (flags.json ? PrintAsJson : PrintTable)(graph, rehearsal);
  return rehearsal.failure;
}

}  // namespace moose
