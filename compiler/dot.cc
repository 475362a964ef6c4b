#include <absl/container/flat_hash_map.h>
#include <absl/strings/str_replace.h>

#include <iterator>

#include "compiler/edges.h"
#include "compiler/passes.h"
#include "ir/names.h"
#include "ir/quoting.h"
#include "ir/text.h"

namespace moose {
namespace {

constexpr std::string_view kColors[] = {"#336699", "#ff0000", "#ff6600", "#92cd00", "#ffcc00",
                                        "#ffa4b6", "#f765a3", "#a155b9", "#3caea3"};

std::string_view Outline(Op op) {
  switch (op) {
    case Op::kInput: return "invhouse";
    case Op::kOutput: return "house";
    case Op::kSend: return "rarrow";
    case Op::kReceive: return "larrow";
    default: return "rectangle";
  }
}

// In a quoted label, Graphviz expands backslash sequences such as \N and entities such as &lt;.
std::string Escape(const std::string& text) {
  return absl::StrReplaceAll(text, {{"\\", "\\\\"}, {"\"", "\\\""}, {"&", "&amp;"}});
}

}  // namespace

std::string ToDot(const Graph& graph) {
  const NodeNames names(graph);
  const std::vector<NodeId> sends = FindSends(graph);
  absl::flat_hash_map<std::string, std::string_view> colors;
  std::string dot = "digraph {\n";
  const auto out = std::back_inserter(dot);
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    const std::string placement = PrintPlacement(graph, node.placement);
    const std::string_view color =
        colors.try_emplace(placement, kColors[colors.size() % std::size(kColors)]).first->second;
    fmt::format_to(out, "    {} [ label = \"{} = {}\\l{}\" shape = {} color = \"{}\"]\n", id,
                   Escape(SpellName(names[id])), Name(node.op), Escape(placement), Outline(node.op),
                   color);
  }
  for (NodeId id = 0; id < graph.size(); ++id) {
    for (const NodeId operand : graph[id].operands) {
      if (operand >= 0) fmt::format_to(out, "    {} -> {} [ ]\n", operand, id);
    }
    if (sends[id] < 0) continue;
    fmt::format_to(out, "    {} -> {} [ label = \"{:02X}\" style = dotted]\n", sends[id], id,
                   fmt::join(graph[id].Get<Key>("rendezvous_key"), ""));
  }
  return dot + "}\n";
}

}  // namespace moose
