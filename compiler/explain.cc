#include "compiler/explain.h"

#include <map>
#include <set>

#include "compiler/disclosure.h"
#include "compiler/memory_estimate.h"
#include "compiler/plan.h"
#include "compiler/prediction.h"
#include "compiler/schedule.h"
#include "ir/memory.h"

namespace moose {
namespace {

struct Cost {
  std::map<int32_t, int64_t> rounds;     // How often each is taken.
  std::vector<size_t> bytes;             // By sender.
  std::map<std::string, int64_t> calls;  // How often each occurs.

  int64_t AllRounds() const {
    int64_t all = 0;
    for (const auto& [round, times] : rounds) all += times;
    return all;
  }
};

std::string Row(size_t label_width, std::string_view label, const auto& rounds, const auto& bytes) {
  return fmt::format("{:<{}} {:>7} {:>12}\n", label, label_width, rounds, fmt::join(bytes, " "));
}

}  // namespace

StatusOr<std::string> Explain(const Program& program, const Shapes& shapes,
                              const CompileOptions& options) {
  const Graph& source = program.graph;
  ASSIGN_OR_RETURN(const Cpu cpu, ChosenCpu());
  ASSIGN_OR_RETURN(const Schedule schedule, Metered("compiling the program", [&] {
                     return Compile(source, shapes, options);
                   }));
  if (schedule.select) {
    return InvalidArgument(
        "{}: the cost depends on how many positions it keeps: give --shape {}=COUNT",
        source.Describe(*schedule.select), source[*schedule.select].name);
  }

  const Graph& graph = schedule.graph;
  const Cost nothing{.bytes = std::vector<size_t>(source.roles.size())};
  std::vector<Cost> costs(source.size(), nothing);
  Cost total = nothing;
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    if (const NodeId send = schedule.sends[id]; send >= 0) {
      for (Cost* cost : {&costs[graph[graph[send].operands[0]].origin], &total}) {
        cost->bytes[graph[send].host()] += schedule.BytesOf(send) * graph.Repetitions(node.loop);
        // A message that could have come earlier, as a deal could, delays nothing.
        if (schedule.round[id] != schedule.earliest[id]) continue;
        cost->rounds[schedule.round[id]] = graph.Repetitions(node.loop);
      }
    } else if (!IsExecutorOp(node.op)) {
      const StatusOr<KernelCall> call = KernelCall::Create(graph, node, cpu);
      if (!call.ok()) return At(source.Describe(node.origin), call.status());
      costs[node.origin].calls[fmt::format("{}: {}", graph.roles[node.host()], call->ToString())] +=
          graph.Repetitions(node.loop);
    }
  }

  std::vector<std::string> labels;
  size_t width = std::string_view("Operation").size();
  for (const Node& node : source.nodes) {
    width = std::max(width,
                     labels.emplace_back(fmt::format("{} = {}", node.name, Name(node.op))).size());
  }
  std::string text =
      "Rounds, and the bytes that each party sends. Work that is put off until a "
      "value is used counts\nat its first use, and independent operations share their rounds.\n\n";
  text += Row(width, "Operation", "Rounds", source.roles);
  for (NodeId id = 0; id < source.size(); ++id) {
    text += Row(width, labels[id], costs[id].AllRounds(), costs[id].bytes);
  }
  text += Row(width, "Total", total.AllRounds(), total.bytes);
  if (options.links.is_stated()) {
    text += fmt::format("\nOn the session's links, its messages take {:.3f} s.\n",
                        static_cast<double>(PredictMicroseconds(schedule, options.links)) / 1e6);
  }
  for (const Loop& loop : graph.loops) {
    if (IsLoop(source[loop.origin].op)) continue;
    text += fmt::format(
        "\nThe operations from {} on are repeated {} times, and all count at the first.\n",
        source[loop.origin].name, loop.count);
  }
  text += "\nWhat each party learns in the clear\n" + DescribeDisclosures(source, schedule);
  text += "\nThe memory that each party must have free, by estimate\n";
  for (RoleId role = 0; role < source.roles.size(); ++role) {
    ASSIGN_OR_RETURN(const Plan plan, MakePlan(source, schedule, role, cpu));
    text += fmt::format("  {}: {}\n", source.roles[role],
                        FormatBytes(TotalBytes(program, EstimateMemory(schedule, plan, role))));
  }
  text += "\nKernel calls\n";
  for (NodeId id = 0; id < source.size(); ++id) {
    if (!costs[id].calls.empty()) text += labels[id] + "\n";
    for (const auto& [call, times] : costs[id].calls)
      text += fmt::format("  {:>4} x {}\n", times, call);
  }
  return text;
}

}  // namespace moose
