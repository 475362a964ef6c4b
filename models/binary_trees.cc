// Every branch mode becomes tests of the form x < cut.
#include <limits>

#include "models/operators/call.h"
#include "models/trees.h"

namespace moose::models {
namespace {

constexpr int kMostSteps = 2000;  // On one path, which bounds the recursion.
constexpr int64_t kCostOfStep = 16;
constexpr double kInfinity = std::numeric_limits<double>::infinity();

// The least double that the model does not send the way of those below the threshold. A model with
// float32 inputs rounds a feature before it compares.
double Edge(double threshold, bool inclusive, Element element) {
  if (element == Element::kFloat64 || std::abs(threshold) >= std::numeric_limits<float>::max()) {
    return inclusive ? std::nextafter(threshold, kInfinity) : threshold;
  }
  constexpr float kFar = std::numeric_limits<float>::infinity();
  auto last = static_cast<float>(threshold);
  if (last > threshold || (last == threshold && !inclusive)) last = std::nextafter(last, -kFar);
  const double middle = (double{last} + std::nextafter(last, kFar)) / 2;
  return static_cast<float>(middle) == last ? std::nextafter(middle, kInfinity) : middle;
}

// Encoding rounds toward zero, so a threshold finer than one unit shares its encoding with other
// numbers. If a whole number such as 0 is among them, they all go its way, and otherwise the way of
// the threshold itself: those are the values that data most often holds.
double Cut(double threshold, bool inclusive, const Value& rows) {
  if (std::isnan(threshold)) Reject("a threshold is not a number");
  const double unit = rows.emitter->unit(), encoded = std::trunc(threshold / unit) * unit;
  if (encoded != threshold && encoded != std::trunc(encoded)) {
    return inclusive ? encoded + unit : encoded;
  }
  return std::ceil(Edge(threshold, inclusive, rows.element) / unit) * unit;
}

// The cuts divide a feature's values into stretches, whose outcomes alternate.
struct Test {
  std::vector<double> cuts;
  bool lowest = false;

  bool OutcomeOf(size_t stretch) const { return lowest != (stretch % 2 == 1); }
};

Test TestOf(const TreeNode& node, const Value& rows) {
  using enum Branch;
  Test test{.lowest = node.branch == kLeq || node.branch == kLt || node.branch == kNeq};
  std::vector<double> cuts;
  if (node.branch <= kGt) {
    cuts = {Cut(node.values[0], node.branch == kLeq || node.branch == kGt, rows)};
  } else {
    std::vector<std::pair<double, double>> stretches;
    for (const double value : node.values) {
      stretches.emplace_back(Cut(value, false, rows), Cut(value, true, rows));
    }
    std::ranges::sort(stretches);
    for (const auto& [low, high] : stretches) {
      if (cuts.empty() || low > cuts.back()) cuts.insert(cuts.end(), {low, high});
      cuts.back() = std::max(cuts.back(), high);
    }
  }
  // No feature lies beyond the type's range.
  for (const double cut : cuts) {
    if (cut <= -rows.emitter->limit()) test.lowest = !test.lowest;
    if (std::abs(cut) < rows.emitter->limit()) test.cuts.push_back(cut);
  }
  return test;
}

// With missing values there are three columns for each feature: one in which they are very low,
// one in which they are very high, and one that is 1 for them and otherwise 0.
enum Block : uint8_t { kMissingLow, kMissingHigh, kMissingFlag, kBlocks };

double VeryHigh(const Value& rows) { return rows.emitter->largest(); }

Value ColumnsOf(const Value& rows) {
  if (!rows.may_be_missing) return rows;
  const Value missing = IsMissing(rows);
  return Joined(
      {{Where(missing, Scalar(rows, -VeryHigh(rows)), rows),
        Where(missing, Scalar(rows, VeryHigh(rows)), rows), Converted(missing, rows.element)}},
      1);
}

class Unfolder {
 public:
  Unfolder(const Ensemble& ensemble, const Value& rows)
      : ensemble_(ensemble), rows_(rows), features_(rows.FixedExtent(1)) {
    for (const TreeNode& node : ensemble.nodes) {
      const bool is_leaf = node.branch == Branch::kLeaf;
      if (!is_leaf && (node.feature < 0 || node.feature >= features_)) {
        Reject("a tree reads a feature that the input, with {} features, lacks", features_);
      }
      const Test& test = tests_.emplace_back(is_leaf ? Test() : TestOf(node, rows));
      const auto is_extreme = [&](double cut) { return std::abs(cut) >= VeryHigh(rows); };
      if (rows.may_be_missing && std::ranges::any_of(test.cuts, is_extreme)) {
        Reject("a threshold is at the edge of the type's range; give it more integral bits");
      }
    }
  }

  BinaryTree Unfold(int64_t root) {
    tree_ = {};
    Visit(root, 0, 0);
    if (tree_.nodes.size() == 1) {
      tree_.nodes.push_back(Split(tree_.nodes[0]));
      tree_.nodes.push_back({.left = 0, .right = 1});
      tree_.depth = 1;
    }
    return std::move(tree_);
  }

 private:
  using Subtree = absl::FunctionRef<int32_t(int depth)>;

  int32_t Add(const Split& split) {
    tree_.nodes.push_back(split);
    return static_cast<int32_t>(tree_.nodes.size() - 1);
  }

  // A test that the path has already decided is left out. Otherwise a chain of equality tests,
  // each of which repeats a subtree, would grow exponentially.
  int32_t Compare(int64_t column, double cut, int depth, Subtree below, Subtree rest) {
    const auto [low, high] = known_.try_emplace(column, -kInfinity, kInfinity).first->second;
    if (cut >= high) return below(depth);
    if (cut <= low) return rest(depth);
    known_[column] = {low, cut};
    const int32_t left = below(depth + 1);
    known_[column] = {cut, high};
    const int32_t right = rest(depth + 1);
    known_[column] = {low, high};
    return Add({column, cut, left, right});
  }

  // Finds the stretch, among those from `first` to `last`, by bisection.
  int32_t Search(int64_t id, int64_t column, size_t first, size_t last, int depth, int steps) {
    if (first == last) return Follow(id, tests_[id].OutcomeOf(first), depth, steps);
    const size_t middle = (first + last) / 2;
    return Compare(
        column, tests_[id].cuts[middle], depth,
        [&](int d) { return Search(id, column, first, middle, d, steps + 1); },
        [&](int d) { return Search(id, column, middle + 1, last, d, steps + 1); });
  }

  int32_t Follow(int64_t id, bool outcome, int depth, int steps) {
    const TreeNode& node = ensemble_.nodes[id];
    return Visit(outcome ? node.if_true : node.if_false, depth, steps + 1);
  }

  int32_t Visit(int64_t id, int depth, int steps) {
    if (steps > kMostSteps) Reject("a tree has a cycle, or more than {} levels", kMostSteps / 2);
    const TreeNode& node = ensemble_.nodes[id];
    rows_.emitter->Spend(kCostOfStep + std::ssize(node.votes));
    if (node.branch == Branch::kLeaf) {
      tree_.depth = std::max(tree_.depth, depth);
      return Add({.votes = &node.votes});
    }
    const Test& test = tests_[id];
    const auto search = [&](Block block, int at) {
      return Search(id, block * features_ + node.feature, 0, test.cuts.size(), at, steps);
    };
    const bool if_missing = node.missing_is_true || node.branch == Branch::kNeq;
    if (!rows_.may_be_missing || if_missing == test.lowest) return search(kMissingLow, depth);
    if (if_missing == test.OutcomeOf(test.cuts.size())) return search(kMissingHigh, depth);
    return Compare(
        kMissingFlag * features_ + node.feature, 1, depth,
        [&](int d) { return search(kMissingLow, d); },
        [&](int d) { return Follow(id, if_missing, d, steps); });
  }

  const Ensemble& ensemble_;
  const Value& rows_;
  const int64_t features_;
  std::vector<Test> tests_;
  absl::flat_hash_map<int64_t, std::pair<double, double>> known_;  // low <= column < high.
  BinaryTree tree_;
};

}  // namespace

BinaryForest ToBinaryTrees(const Ensemble& ensemble, const Value& rows) {
  if (ensemble.roots.empty()) Reject("it has no trees");
  Unfolder unfolder(ensemble, rows);
  BinaryForest forest{ColumnsOf(rows)};
  for (const int64_t root : ensemble.roots) forest.trees.push_back(unfolder.Unfold(root));
  return forest;
}

}  // namespace moose::models
