#include <algorithm>
#include <functional>

#include "compiler/passes.h"
#include "ir/memory.h"
#include "ir/quoting.h"
#include "ir/text.h"

namespace moose {

StatusOr<Graph> Checked(Graph graph) {
  ASSIGN_OR_RETURN(graph, FillTypes(std::move(graph)));
  ASSIGN_OR_RETURN(graph, SortTopologically(std::move(graph)));
  RETURN_IF_ERROR(CheckWellFormed(graph));
  return graph;
}

std::vector<std::string> DefaultPasses() {
  return {"typing", "deprecatedShape", "lowering", "prune", "networking", "toposort"};
}

StatusOr<Graph> RunPasses(Graph graph, std::span<const std::string> names, const Shapes& shapes,
                          const CompileOptions& options, std::ostream& out) {
  using Pass = std::function<StatusOr<Graph>(Graph)>;
  const auto writing = [&out](std::string (*render)(const Graph&)) {
    return [&out, render](Graph input) {
      out << render(input);
      return input;
    };
  };
  const std::map<std::string_view, Pass> passes = {
      {"typing", FillTypes},
      {"deprecatedShape", UpgradeShapes},
      {"lowering",
       [&](Graph input) { return LowerWhatIsKnown(std::move(input), shapes, options); }},
      {"prune", Prune},
      {"networking", InsertTransfers},
      {"toposort", SortTopologically},
      {"wellformed",
       [](Graph input) -> StatusOr<Graph> {
         RETURN_IF_ERROR(CheckWellFormed(input));
         return input;
       }},
      {"print", writing(ToDot)},
      {"dump", writing(PrintText)},
  };
  for (const std::string& name : names) {
    if (passes.contains(name)) continue;
    std::vector<std::string_view> known;
    for (const auto& pass : passes) known.push_back(pass.first);
    return InvalidArgument("unknown pass {}; the passes are {}", Excerpt(name),
                           fmt::to_string(fmt::join(known, ", ")));
  }
  for (const std::string& name : names) {
    ASSIGN_OR_RETURN(
        graph, Metered("compiling the program", [&] { return passes.at(name)(std::move(graph)); }));
  }
  return graph;
}

}  // namespace moose
