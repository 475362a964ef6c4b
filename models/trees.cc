// Public trees become comparisons of just their distinct splits. Secret ones are padded to one
// shape, for the operator Forest.
#include "models/trees.h"

#include <bit>
#include <map>

namespace moose::models {
namespace {

// Up to this depth, padding to complete trees is always cheap enough, and shows the least.
constexpr int kAlwaysCompleteDepth = 6;
constexpr int kMostCompleteDepth = 16;

struct Turn {
  int32_t node;
  bool left;
};

using LeafVisitor = absl::FunctionRef<void(std::span<const Turn>, const std::vector<Vote>&)>;

void ForEachLeaf(const BinaryTree& tree, LeafVisitor visit) {
  std::vector<Turn> path;
  const auto descend = [&](const auto& self, int32_t id) -> void {
    const Split& node = tree.nodes[id];
    if (node.votes != nullptr) return visit(path, *node.votes);
    for (const bool left : {true, false}) {
      path.push_back({id, left});
      self(self, left ? node.left : node.right);
      path.pop_back();
    }
  };
  descend(descend, static_cast<int32_t>(tree.nodes.size() - 1));
}

// Zeros that are still to be filled in.
struct Table {
  Table(Emitter& emitter, Dims shape) : dims(std::move(shape)) {
    emitter.Spend(Volume(dims));
    elements.resize(Volume(dims));
  }
  double& At(int64_t i, int64_t j, int64_t k = 0) {
    return elements[(i * dims[1] + j) * (dims.size() > 2 ? dims[2] : 1) + k];
  }
  Value Finish(Emitter& emitter) { return emitter.Weights(dims, std::move(elements)); }

  Dims dims;
  std::vector<double> elements;
};

int Deepest(const BinaryForest& forest) {
  return std::ranges::max_element(forest.trees, {}, &BinaryTree::depth)->depth;
}

Value SumOfPublicTrees(const BinaryForest& forest, int64_t outputs) {
  Emitter& emitter = *forest.columns.emitter;
  int64_t leaves = 0;
  for (const BinaryTree& tree : forest.trees) leaves += tree.leaves();
  const int64_t depth = std::bit_ceil(static_cast<unsigned>(Deepest(forest)));
  emitter.Spend(Volume({{depth, leaves}}));

  std::map<std::pair<int64_t, double>, int64_t> distinct;
  Dims columns, turns(depth * leaves);  // A right turn at split i is ~i, which counts from the end.
  std::vector<double> thresholds;
  Table values(emitter, {outputs, leaves});
  int64_t leaf = 0;
  for (const BinaryTree& tree : forest.trees) {
    ForEachLeaf(tree, [&](std::span<const Turn> path, const std::vector<Vote>& votes) {
      for (int64_t level = 0; level < depth; ++level) {
        const Turn turn = path[level % std::ssize(path)];  // Repeating a turn changes nothing.
        const Split& node = tree.nodes[turn.node];
        const auto [split, is_new] =
            distinct.try_emplace({node.column, node.threshold}, std::ssize(columns));
        if (is_new) {
          columns.push_back(node.column);
          thresholds.push_back(node.threshold);
        }
        turns[level * leaves + leaf] = turn.left ? split->second : ~split->second;
      }
      for (const Vote& vote : votes) values.At(vote.output, leaf) += vote.weight;
      ++leaf;
    });
  }

  const int64_t splits = std::ssize(columns);
  const Value left = Apply(Op::kLess, Taken(Transposed(forest.columns), 0, columns),
                           emitter.Weights({splits, 1}, thresholds));
  Value reached = Taken(Joined({{left, Sliced(!left, 0, splits - 1, splits, -1)}}, 0), 0, turns);
  for (int64_t half = depth * leaves / 2; half >= leaves; half /= 2) {
    reached = Apply(Op::kAnd, Sliced(reached, 0, 0, half), Sliced(reached, 0, half, half));
  }
  return Transposed(MatMul(values.Finish(emitter), Converted(reached, Element::kFloat64)));
}

// Boosting grows equally many trees for each output. Then this puts tree t at output t mod outputs,
// so that a leaf needs only one number.
bool TakeTurns(std::vector<BinaryTree>& trees, int64_t outputs) {
  if (std::ssize(trees) % outputs != 0) return false;
  std::vector<std::vector<size_t>> by_output(outputs);
  for (size_t i = 0; i < trees.size(); ++i) {
    std::optional<int64_t> output;
    for (const Split& node : trees[i].nodes) {
      if (node.votes == nullptr) continue;
      for (const Vote& vote : *node.votes) {
        if (std::exchange(output, vote.output).value_or(vote.output) != vote.output) return false;
      }
    }
    by_output[output.value_or(0)].push_back(i);
    if (by_output[output.value_or(0)].size() > trees.size() / outputs) return false;
  }
  std::vector<BinaryTree> ordered;
  for (size_t i = 0; i < trees.size(); ++i) {
    ordered.push_back(std::move(trees[by_output[i % outputs][i / outputs]]));
  }
  trees = std::move(ordered);
  return true;
}

// [rows, trees, outputs], where trees that take turns count as one.
Value VotesOfPaddedTrees(BinaryForest forest, const Ensemble& ensemble) {
  Emitter& emitter = *forest.columns.emitter;
  const int64_t trees = std::ssize(forest.trees), outputs = ensemble.outputs;
  const int64_t width = TakeTurns(forest.trees, outputs) ? 1 : outputs;
  const int wanted_depth = emitter.options().tree_depth;
  if (wanted_depth > kMostCompleteDepth) Reject("tree_depth is above {}", kMostCompleteDepth);

  const int depth = std::max(Deepest(forest), wanted_depth);
  const uint64_t most_leaves =
      std::ranges::max_element(forest.trees, {}, &BinaryTree::leaves)->leaves();
  const int dense_depth = static_cast<int>(std::bit_width(most_leaves - 1));
  const bool complete = depth <= std::max({kAlwaysCompleteDepth, wanted_depth, dense_depth + 1});
  const int64_t leaves = int64_t{1} << (complete ? depth : std::max(dense_depth, wanted_depth));
  const int64_t nodes = leaves - 1;

  // A node of the padding marks no feature and has the threshold 1, so it sends every row left.
  Table features(emitter, {trees, nodes, forest.columns.dims[1]});
  Table thresholds(emitter, {trees, nodes}), values(emitter, {trees, leaves, width});
  Table paths(emitter, {complete ? 0 : trees, leaves, nodes + 1});
  std::ranges::fill(thresholds.elements, 1);
  for (int64_t t = 0; t < trees; ++t) {
    const BinaryTree& tree = forest.trees[t];
    absl::flat_hash_map<int32_t, int64_t> numbers;
    int64_t next_leaf = 0;
    ForEachLeaf(tree, [&](std::span<const Turn> path, const std::vector<Vote>& votes) {
      int64_t place = 0;  // In a complete tree, level by level.
      for (const Turn turn : path) {
        const int64_t slot =
            complete ? place : numbers.try_emplace(turn.node, std::ssize(numbers)).first->second;
        features.At(t, slot, tree.nodes[turn.node].column) = 1;
        thresholds.At(t, slot) = tree.nodes[turn.node].threshold;
        if (complete) {
          place = 2 * place + (turn.left ? 1 : 2);
        } else {
          paths.At(t, next_leaf, slot) = turn.left ? 1 : -1;
          paths.At(t, next_leaf, nodes) += turn.left;
        }
      }
      while (complete && place < nodes) place = 2 * place + 1;
      const int64_t leaf = complete ? place - nodes : next_leaf++;
      for (const Vote& vote : votes) values.At(t, leaf, vote.output % width) += vote.weight;
      if (ensemble.aggregate >= Aggregate::kMin && votes.size() != width) {
        Reject("with MIN or MAX, each leaf must have one weight for each of its tree's targets");
      }
    });
  }

  std::vector<Value> operands = {forest.columns, emitter.WholeNumbers(features.Finish(emitter)),
                                 thresholds.Finish(emitter), values.Finish(emitter)};
  if (!complete) operands.push_back(emitter.WholeNumbers(paths.Finish(emitter)));
  const int64_t rows = forest.columns.dims[0];
  const Value votes =
      emitter.Emit(Op::kForest, operands, {}, Element::kFloat32, {rows, trees, width});
  return Reshaped(votes, {rows, trees * width / outputs, outputs});
}

}  // namespace

Value Predict(const Ensemble& ensemble, const Value& rows) {
  BinaryForest forest = ToBinaryTrees(ensemble, rows);
  const auto combined = [&](Op op, const Value& votes) {
    return WithoutAxis(Reduced(op, votes, 1), 1);
  };
  if (ensemble.aggregate >= Aggregate::kMin) {
    const Value votes = VotesOfPaddedTrees(std::move(forest), ensemble);
    return ensemble.aggregate == Aggregate::kMax ? combined(Op::kMax, votes)
                                                 : -combined(Op::kMax, -votes);
  }
  const Value sum = rows.emitter->has_secret_weights()
                        ? combined(Op::kSum, VotesOfPaddedTrees(std::move(forest), ensemble))
                        : SumOfPublicTrees(forest, ensemble.outputs).As(Element::kFloat32);
  if (ensemble.aggregate == Aggregate::kSum) return sum;
  return sum / Scalar(sum, static_cast<double>(ensemble.roots.size()));
}

}  // namespace moose::models
