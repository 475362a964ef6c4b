#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "ir/formats.h"
#include "ir/graph.h"

namespace moose {

// A program as its author wrote it.
struct ProgramFile {
  std::string name;  // For error messages.
  std::string bytes;
  Format format = Format::kTextual;

  // Covers name, bytes and format: what a client sends in place of a file that it sent before.
  std::string Fingerprint() const;
};

// An argument that the choreographer hands to one role.
struct Parameter {
  std::string name;
  RoleId role;
  DType dtype;  // The dtype of the Tensor to pass.
};

// A program that is read, checked, ordered and pruned. Immutable.
struct Program {
  static StatusOr<std::shared_ptr<const Program>> Create(ProgramFile file);
  // From a graph made in memory, for a run in this process. `file` need only have a name.
  static StatusOr<std::shared_ptr<const Program>> Create(ProgramFile file, Graph graph);

  ProgramFile file;
  Graph graph;                                 // `graph.roles` are the parties to a run.
  std::string digest;                          // Does not change with layout, comments or format.
  std::vector<Parameter> parameters;           // A name is listed once for each role that takes it.
  std::vector<std::string> unused_parameters;  // Names of Inputs that no result depends on.
  std::vector<std::string> output_tags;        // In program order.

  // For each Load the Constant or Input of its key and of its query; for each Save, of its key.
  std::map<NodeId, std::vector<NodeId>> file_strings;
};

}  // namespace moose
