// The passes, under Moose's names. Each is deterministic.
#pragma once

#include <map>
#include <ostream>
#include <span>
#include <string>
#include <vector>

#include "compiler/options.h"
#include "ir/graph.h"
#include "ir/status.h"

namespace moose {

// typing: fills Unknown, Tensor<Unknown> and Shape<Unknown> arguments from their producers.
StatusOr<Graph> FillTypes(Graph graph);

// deprecatedShape: HostShape becomes Shape<Host> on Shape, Ones and Slice. Works on fragments.
Graph UpgradeShapes(Graph graph);

// lowering: host operations, whose operands may still lie on other hosts. Whatever needs a shape
// that `shapes` lacks is left as it is, for the workers.
StatusOr<Graph> LowerWhatIsKnown(Graph graph, const Shapes& shapes, const CompileOptions& options);

// prune: keeps, in order, what a root (see IsRoot) depends on, also through Send and Receive.
StatusOr<Graph> Prune(Graph graph);

// networking: a Send and a Receive for each host value and each other host that uses it.
Graph InsertTransfers(Graph graph);

// toposort: a dependency order, through Send and Receive too. An ordered graph stays as it is.
StatusOr<Graph> SortTopologically(Graph graph);

// With its nodes in that order.
Graph Reordered(Graph graph, std::span<const NodeId> order);

// wellformed: operands are defined earlier and are what the signature says, the operator exists
// for these types on this placement, each Receive has its Send, and output tags differ.
Status CheckWellFormed(const Graph& graph);

// typing, toposort and wellformed, which all that follows relies on.
StatusOr<Graph> Checked(Graph graph);

// print: a Graphviz digraph.
std::string ToDot(const Graph& graph);

std::vector<std::string> DefaultPasses();

// Runs passes by name, having checked all the names. `print` and `dump` write to `out`.
StatusOr<Graph> RunPasses(Graph graph, std::span<const std::string> names, const Shapes& shapes,
                          const CompileOptions& options, std::ostream& out);

}  // namespace moose
