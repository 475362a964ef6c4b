#include "ir/infer_rows.h"

#include "ir/shapes.h"

namespace moose {
namespace {

using Operands = std::span<const TensorType* const>;

StatusOr<TensorType> WithExtent(TensorType x, size_t axis, int64_t extent) {
  x.dims[axis] = extent;
  RETURN_IF_ERROR(CheckDims(x.dims));
  return x;
}

StatusOr<TensorType> AtIndex(const Node& node, Operands operands, const TensorType& x) {
  ASSIGN_OR_RETURN(const int axis, ResolveAxis(node.Int("axis"), x.dims));
  const int64_t* size = node.GetIf<int64_t>("size");
  if (!operands[0]->dims.empty() || x.dims[axis] == 0 || (size && *size < 1)) {
    return InvalidArgument("the index must be a scalar, and neither the axis nor a batch empty");
  }
  if (node.op == Op::kSliceAt) return WithExtent(x, axis, size ? *size : 1);
  if (operands[2]->count() * x.dims[axis] == x.count()) return x;
  return InvalidArgument("shape {} is not one position of {}", ToString(operands[2]->dims),
                         ToString(x.dims));
}

StatusOr<TensorType> Reordered(const Node& node, const TensorType& indices, const TensorType& x) {
  const Dims &lines = indices.dims, &dims = x.dims;
  if (indices.dtype != DType::kRing64 || lines.empty() || lines.size() > dims.size() ||
      !std::equal(lines.rbegin() + 1, lines.rend(), dims.rbegin() + 1) ||
      (node.op == Op::kPlace && lines.back() != dims.back())) {
    return InvalidArgument("{} cannot index {}", ToString(indices), ToString(x));
  }
  return WithExtent(x, dims.size() - 1, node.op == Op::kPick ? lines.back() : node.Int("extent"));
}

StatusOr<TensorType> OnLines(const Node& node, Operands operands, TensorType x) {
  const auto differs = [&](const TensorType* other) { return other->dims != x.dims; };
  if (x.dims.empty() || std::ranges::any_of(operands, differs)) {
    return InvalidArgument("the operands must have one shape, with an axis");
  }
  if (node.op == Op::kPositions && (node.Int("width") < 1 || node.Int("width") > 63)) {
    return InvalidArgument("the width must be from 1 to 63");
  }
  if (node.op != Op::kDigitRanks) return x;
  const auto digits = static_cast<int64_t>(operands.size()) - 1;
  if (digits != 2 && digits != 4 && digits != 8) {
    return InvalidArgument("a digit must have 2, 4 or 8 values");
  }
  x.dims.insert(x.dims.begin(), 1);
  return WithExtent(x, 0, digits);
}

StatusOr<TensorType> Matched(Operands operands) {
  int64_t all = 0, fewest = kMaxElements;
  for (const TensorType* ids : operands) {
    all += ids->count();
    fewest = std::min(fewest, ids->count());
  }
  return WithExtent({DType::kRing64, {1}}, 0, all + fewest);
}

StatusOr<TensorType> AlongAxis(const Node& node, const TensorType& x) {
  RETURN_IF_ERROR(ResolveAxis(node.Int("axis"), x.dims).status());
  return node.op == Op::kArgsort ? TensorType{DType::kRing64, x.dims} : x;
}

StatusOr<TensorType> Grouped(const Node& node, Operands operands, const TensorType& x) {
  ASSIGN_OR_RETURN(const Dims dims,
                   GroupedDims(node, operands[0]->dims, operands[1]->dims, operands[2]->dims));
  return TensorType{x.dtype, dims};
}

}  // namespace

StatusOr<Dims> GroupedDims(const Node& node, const Dims& valid, const Dims& keys,
                           const Dims& values) {
  if (valid.size() != 1 || keys.size() != 2 || values.size() != 2 || keys[0] != valid[0] ||
      values[0] != valid[0]) {
    return InvalidArgument("shapes {}, {} and {} are not [rows], [rows, keys] and [rows, columns]",
                           ToString(valid), ToString(keys), ToString(values));
  }
  const int64_t minima = node.Int("minima"), maxima = node.Int("maxima");
  if (minima < 0 || maxima < 0 || minima > values[1] || maxima > values[1] - minima) {
    return InvalidArgument("{} columns cannot have {} minima and {} maxima", values[1], minima,
                           maxima);
  }
  if (node.Int("min_count") < 1) return InvalidArgument("min_count must be at least 1");
  const Dims dims = {valid[0], 1 + keys[1] + values[1]};
  RETURN_IF_ERROR(CheckDims(dims));
  return dims;
}

std::optional<StatusOr<TensorType>> InferOnRows(const Node& node, Operands operands,
                                                const TensorType& x) {
  switch (node.op) {
    case Op::kSliceAt:
    case Op::kSetAt: return AtIndex(node, operands, x);
    case Op::kPick:
    case Op::kPlace: return Reordered(node, *operands[0], x);
    case Op::kPermutation:
    case Op::kPositions:
    case Op::kDigitRanks: return OnLines(node, operands, x);
    case Op::kPseudonyms: return TensorType{DType::kRing128, x.dims};
    case Op::kMatch: return Matched(operands);
    case Op::kArgsort:
    case Op::kCumSum: return AlongAxis(node, x);
    case Op::kGroupBy: return Grouped(node, operands, x);
    default: return std::nullopt;
  }
}

}  // namespace moose
