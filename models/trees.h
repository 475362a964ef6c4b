// Tree ensembles: as ONNX states them, and as binary trees of exact fixed-point comparisons.
#pragma once

#include <vector>

#include "models/algebra.h"

namespace moose::models {

// In the order of TreeEnsemble's nodes_modes.
enum class Branch : uint8_t { kLeq, kLt, kGte, kGt, kEq, kNeq, kMember, kLeaf };

struct Vote {
  int64_t output;
  double weight;
};

struct TreeNode {
  Branch branch = Branch::kLeaf;
  int64_t feature = 0;
  std::vector<double> values;  // The threshold, or the members.
  bool missing_is_true = false;
  int64_t if_true = 0, if_false = 0;  // Positions in Ensemble::nodes.
  std::vector<Vote> votes;            // Of a leaf.
};

// In the order of TreeEnsemble's aggregate_function.
enum class Aggregate : uint8_t { kAverage, kSum, kMin, kMax };

// Every position and output is in range. Nodes may be shared, and may form cycles.
struct Ensemble {
  std::vector<TreeNode> nodes;
  std::vector<int64_t> roots;
  int64_t outputs = 1;
  Aggregate aggregate = Aggregate::kSum;
};

// A row goes left if its value in `column` is below the threshold, which fixed point holds exactly.
struct Split {
  int64_t column = 0;
  double threshold = 0;
  int32_t left = -1, right = -1;             // Positions in the tree.
  const std::vector<Vote>* votes = nullptr;  // Only of a leaf.
};

struct BinaryTree {
  std::vector<Split> nodes;  // The root is the last, and is never a leaf.
  int depth = 0;
  int64_t leaves() const { return (std::ssize(nodes) + 1) / 2; }
};

struct BinaryForest {
  Value columns;  // The features, and further columns if some may be missing.
  std::vector<BinaryTree> trees;
};

// The result points into the ensemble.
BinaryForest ToBinaryTrees(const Ensemble& ensemble, const Value& rows);

// The trees' votes, combined, as [rows, outputs].
Value Predict(const Ensemble& ensemble, const Value& rows);

}  // namespace moose::models
