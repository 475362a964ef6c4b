#include "choreographer/rehearsal.h"

#include <absl/time/clock.h>

#include <cmath>

#include "choreographer/local_runtime.h"
#include "compiler/clear_twins.h"
#include "compiler/lowering.h"
#include "ir/quoting.h"
#include "worker/inputs.h"

namespace moose {
namespace {

// Every role's arguments and files, under the names that the twins' Inputs have.
StatusOr<NamedTensors> ReadAllInputs(
    const Submission& submission, const std::map<std::string, std::shared_ptr<Storage>>& storage) {
  ASSIGN_OR_RETURN(const std::vector<Job> jobs, LocalJobs(submission));
  const Graph& graph = submission.program->graph;
  NamedTensors values;
  std::vector<StoredParts> stored;
  std::vector<std::vector<Offer>> offers;
  for (RoleId role = 0; role < jobs.size(); ++role) {
    const std::string& name = jobs[role].role;
    const auto own = storage.find(name);
    MemoryStorage memory = NoFolder(name);
    Storage& files = own == storage.end() ? memory : *own->second;
    ASSIGN_OR_RETURN(Inputs inputs, ReadInputs(jobs[role], role, files));
    values.merge(inputs.values);
    offers.push_back(OffersOf(graph, stored.emplace_back(std::move(inputs.stored))));
  }
  for (RoleId role = 0; role < jobs.size(); ++role) {
    Shapes shapes;
    ASSIGN_OR_RETURN(const NamedTensors parts,
                     ChooseParts(*submission.program, stored[role], offers, shapes));
    for (const auto& [load, saves] : stored[role]) {
      values[PartsKey(graph[load], role)] = parts.at(ShapeKey(graph[load]));
    }
  }
  return values;
}

Rehearsed Measure(NodeId id, const Probe& probe, const NamedTensors& outputs) {
  const std::span<const double> values = outputs.at(probe.tag).elements<double>();
  const std::span<const double> exact = outputs.at(probe.exact_tag).elements<double>();
  Rehearsed row{id};
  double error = 0;
  for (size_t i = 0; i < values.size(); ++i) {
    if (!std::isfinite(exact[i])) {
      ++row.undefined;
      continue;
    }
    row.largest = std::max(row.largest, std::abs(values[i]));
    error = std::max(error, std::abs(values[i] - exact[i]));
  }
  if (probe.exact_tag != probe.tag) row.error = error;
  if (probe.integral_bits) row.headroom = *probe.integral_bits - std::log2(row.largest);
  return row;
}

}  // namespace

StatusOr<Rehearsal> Rehearse(const Submission& submission,
                             const std::map<std::string, std::shared_ptr<Storage>>& storage,
                             std::stop_token stop) {
  const Graph& source = submission.program->graph;
  const absl::Time deadline = absl::Now() + submission.timeout;
  ASSIGN_OR_RETURN(const NamedTensors inputs, ReadAllInputs(submission, storage));

  // Rehearses the first `count` operations.
  const auto attempt = [&](NodeId count) -> StatusOr<Rehearsal> {
    ASSIGN_OR_RETURN(ClearTwins twins, MakeClearTwins(source, count));
    Submission clear{.timeout = deadline - absl::Now()};
    ASSIGN_OR_RETURN(clear.program, Program::Create({source.file}, std::move(twins.graph)));
    for (const Parameter& parameter : clear.program->parameters) {
      clear.arguments[parameter.name] = inputs.at(parameter.name);
    }
    const StatusOr<RunResult> result = LocalRuntime().Run(clear, stop);
    if (result.status().code() == StatusCode::kInvalidArgument)
      return Rehearsal{{}, result.status()};
    RETURN_IF_ERROR(result.status());
    Rehearsal rehearsal;
    for (const auto& [id, probe] : twins.probes) {
      rehearsal.operations.push_back(Measure(id, probe, result->outputs));
    }
    return rehearsal;
  };

  // A run that fails has no outputs, so the longest start that succeeds is found by halving.
  ASSIGN_OR_RETURN(Rehearsal rehearsal, attempt(source.size()));
  for (NodeId good = 0, bad = source.size(); !rehearsal.failure.ok() && bad - good > 1;) {
    const NodeId middle = good + (bad - good) / 2;
    ASSIGN_OR_RETURN(Rehearsal start, attempt(middle));
    if (start.failure.ok()) {
      good = middle;
      rehearsal.operations = std::move(start.operations);
    } else {
      bad = middle;
      rehearsal.failure = start.failure;
    }
  }
  return rehearsal;
}

std::string ToTable(const Graph& graph, const Rehearsal& rehearsal) {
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
  std::string table;
  for (const auto& row : rows) {
    table += fmt::format("{:<{}}  {:<{}} {:>12} {:>11} {:>9}{}\n", row[0], widths[0], row[1],
                         widths[1], row[2], row[3], row[4], row[5]);
  }
  return table;
}

}  // namespace moose
