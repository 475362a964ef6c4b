// Inside, the rows lie along the last axis: a value for each node is [trees, nodes, rows].
#include "protocols/forest.h"

#include <vector>

#include "protocols/comparison.h"
#include "protocols/guard.h"
#include "protocols/matrix_product.h"
#include "protocols/order.h"

namespace moose {
namespace {

enum Operand : uint8_t { kRows, kFeatures, kThresholds, kLeaves, kPaths };

// The layouts in which both a host and the protocol see the operands.
struct Views : ForestShape {
  using ForestShape::ForestShape;

  Layout Columns() const { return {{features, rows}, {1, features}}; }
  Layout Features() const { return Layout::Dense({trees * nodes, features}); }
  Layout Thresholds() const { return Layout::Dense({trees * nodes, 1}); }
  Layout ByNode() const { return Layout::Dense({trees, nodes, rows}); }
  Layout Turns() const { return Layout::Range({trees, leaves, nodes + 1}, 2, 0, nodes); }
  Layout LeftTurns() const { return Layout::Range({trees, leaves, nodes + 1}, 2, nodes, 1); }
  Layout Leaves() const { return {{trees, outputs, leaves}, {leaves * outputs, 1, outputs}}; }
  Layout Result() const { return {{rows, trees, outputs}, {1, outputs * rows, rows}}; }

  Bilinear AlongPaths() const { return MatMulOf(Turns().dims, ByNode().dims); }
  Bilinear AtLeaves() const { return MatMulOf(Leaves().dims, {trees, leaves, rows}); }
};

// For each leaf of complete trees, a word with the bit of its ancestor on each level. It is linear
// over XOR, so it can be applied to each part of a sharing.
Wire AncestorBits(const Views& shape, Wire bits) {
  Wire words;
  for (int level = 0; level < shape.depth; ++level) {
    const int64_t width = int64_t{1} << level;
    const Wire own = View(bits, Layout::Range(bits.dims(), 1, width - 1, width));
    words = words + (Cast(own, DType::kRing64) << level);
    const Layout twice{{shape.trees, width, 2, shape.rows}, {width * shape.rows, shape.rows, 0, 1}};
    words = Regrouped(View(words, twice), {shape.trees, 2 * width, shape.rows});
  }
  return words;
}

// Words that are 0 at the leaf that a row reaches.
Wire WrongTurns(const Views& shape, Wire goes_left) {
  std::vector<uint64_t> left_turns(shape.leaves);
  for (int64_t leaf = 0; leaf < shape.leaves; ++leaf) {
    for (int level = 0; level < shape.depth; ++level) {
      left_turns[leaf] |= (~leaf >> (shape.depth - 1 - level) & 1) << level;
    }
  }
  const Tensor table = Tensor::Of({DType::kRing64, {shape.leaves, 1}}, left_turns);
  return AncestorBits(shape, goes_left) ^ ConstantBeside(goes_left, table);
}

// The evaluators' wrong turns are cancelled exactly where they equal the dealer's masks.
Shared ReachedInCompleteTrees(const Views& shape, const Shared& goes_left) {
  const Split split = SplitMasked(goes_left, 1);
  Shared gap =
      Shared::Zero(*goes_left.trio, DType::kRing64, {shape.trees, shape.leaves, shape.rows});
  gap.known = split.known.Map([&](Wire part) { return WrongTurns(shape, part); });
  gap.mask.sum = -AncestorBits(shape, split.mask);
  return IsZero(gap, shape.depth, kDefaultProfile);
}

// Along a leaf's path, left turns count 1 and right turns -1. The sum over the nodes that send a
// row left is the number of left turns only at the leaf that the row reaches.
Shared ReachedByPaths(const Views& shape, const Shared& goes_left, const Shared& secret_paths) {
  const Shared paths = ToRing64(secret_paths);
  const Shared sums = Apply(shape.AlongPaths(), View(paths, shape.Turns()),
                            ToInteger(goes_left, DType::kRing64), false)
                          .value;
  return IsZero(sums - View(paths, shape.LeftTurns()), BitLength(shape.nodes), kDefaultProfile);
}

// One output is cheaper to multiply out than the leaf's bit is to open as a number.
Shared LeafValues(const Views& shape, const Shared& reached, const Shared& leaves) {
  const Shared one_hot = ToInteger(reached, leaves.ring);
  if (shape.outputs != 1) {
    return Apply(shape.AtLeaves(), View(leaves, shape.Leaves()), one_hot, false).value;
  }
  const Dims dims = shape.AtLeaves().dims;
  return MapLinear(one_hot * Masked(leaves), dims,
                   [&](Wire part) { return Regrouped(Emit(Op::kSum, {part}, {1}), dims); });
}

}  // namespace

ForestShape::ForestShape(std::span<const Dims> operands) {
  const auto refuse = [&] {
    std::vector<std::string> given;
    for (const Dims& dims : operands) given.push_back(ToString(dims));
    Refuse(InvalidArgument(
        "the shapes are {}, but must be [rows, features], [trees, nodes, features], [trees, nodes] "
        "and [trees, leaves, outputs], with either nodes + 1 = leaves = 2^depth > 1, or paths of "
        "shape [trees, leaves, nodes + 1]",
        fmt::join(given, ", ")));
  };
  if (operands.size() < kPaths || operands.size() > kPaths + 1 || operands[kRows].size() != 2 ||
      operands[kThresholds].size() != 2 || operands[kLeaves].size() != 3) {
    refuse();
  }
  rows = operands[kRows][0];
  features = operands[kRows][1];
  trees = operands[kThresholds][0];
  nodes = operands[kThresholds][1];
  leaves = operands[kLeaves][1];
  outputs = operands[kLeaves][2];
  if (operands.size() == kPaths) depth = BitLength(nodes);
  const bool has_structure = operands.size() == kPaths
                                 ? leaves == nodes + 1 && leaves == int64_t{1} << depth
                                 : operands[kPaths] == Dims{trees, leaves, nodes + 1};
  if (operands[kFeatures] != Dims{trees, nodes, features} || operands[kLeaves][0] != trees ||
      nodes == 0 || trees == 0 || !has_structure) {
    refuse();
  }
}

Number Forest(std::span<const Number> operands) {
  std::vector<Dims> dims;
  for (const Number& operand : operands) dims.push_back(operand.shares.dims);
  const Views shape(dims);
  const Number x = Narrowed(operands[kRows]);
  const Number& leaves = operands[kLeaves];

  const Shared picked = Dot(View(operands[kFeatures].shares, shape.Features()),
                            View(x.shares, shape.Columns()), false)
                            .value;
  const Shared below =
      Less(x.With(picked, x.bound), View(Narrowed(operands[kThresholds]), shape.Thresholds()));
  const Shared goes_left = View(Masked(below), shape.ByNode());
  const Shared reached = shape.depth > 0
                             ? ReachedInCompleteTrees(shape, goes_left)
                             : ReachedByPaths(shape, goes_left, operands[kPaths].shares);
  return leaves.With(View(LeafValues(shape, reached, leaves.shares), shape.Result()), leaves.bound);
}

Wire Forest(std::span<const Wire> operands) {
  std::vector<Dims> dims;
  for (const Wire& operand : operands) dims.push_back(operand.dims());
  const Views shape(dims);
  const Wire x = operands[kRows];

  const Wire picked = Dot(View(operands[kFeatures], shape.Features()), View(x, shape.Columns()));
  const Wire goes_left = View(
      Emit(Op::kLess, {picked, View(operands[kThresholds], shape.Thresholds())}), shape.ByNode());
  const Wire wrong = shape.depth > 0 ? WrongTurns(shape, goes_left)
                                     : shape.AlongPaths()(View(operands[kPaths], shape.Turns()),
                                                          Cast(goes_left, x.dtype())) -
                                           View(operands[kPaths], shape.LeftTurns());
  const Wire reached = Emit(Op::kEqual, {wrong, x.builder().Scalar(x.host(), wrong.dtype(), 0)});
  return View(shape.AtLeaves()(View(operands[kLeaves], shape.Leaves()), Cast(reached, x.dtype())),
              shape.Result());
}

}  // namespace moose
