#include <numeric>

#include "models/algebra.h"

namespace moose::models {
namespace {

Value Emit(Op op, const Value& x, Attributes attributes, Dims dims) {
  return x.emitter->Emit(op, {{x}}, std::move(attributes), x.element, std::move(dims));
}

Value Like(const Value& x, Dims dims, std::vector<double> elements) {
  Value value = x.emitter->Weights(std::move(dims), std::move(elements), x.element);
  value.is_public = x.is_public;
  return value;
}

Value Viewed(const Value& known, const Layout& layout) {
  known.emitter->Spend(Volume(layout.dims));
  std::vector<double> elements(Volume(layout.dims));
  Dims index(layout.dims.size(), 0);
  int64_t at = layout.offset;
  for (double& element : elements) {
    element = (*known.known)[at];
    for (size_t axis = index.size(); axis-- > 0;) {
      at += layout.strides[axis];
      if (++index[axis] < layout.dims[axis]) break;
      at -= std::exchange(index[axis], 0) * layout.strides[axis];
    }
  }
  return Like(known, layout.dims, std::move(elements));
}

// A one-hot product, so that it does not show which positions are read.
Value GatheredBySecret(const Value& x, int axis, const Value& indices) {
  const int64_t extent = x.FixedExtent(axis);
  x.emitter->Spend(extent);
  std::vector<double> positions(extent);
  std::iota(positions.begin(), positions.end(), 0);
  const Value row = Reshaped(indices, {1, Volume(indices.dims)});
  const Value wrapped =
      Where(Apply(Op::kLess, row, Scalar(row, 0)), row + static_cast<double>(extent), row);
  const Value hits = Apply(Op::kEqual, Transposed(wrapped),
                           x.emitter->Public({extent}, positions, Element::kInteger));
  const std::span<const int64_t> dims(x.dims);
  const Value table = Reshaped(x.element == Element::kBool ? Converted(x, Element::kInteger) : x,
                               {Volume(dims.first(axis)), extent, Volume(dims.subspan(axis + 1))});
  const Value picked = MatMul(Converted(hits, Element::kFloat64), table.As(Element::kFloat64));
  return x.element == Element::kBool ? Converted(picked, x.element) : picked.As(x.element);
}

}  // namespace

Dims Integers(const Value& value) {
  if (!value.known) Reject("a shape, an axis or an index depends on the input's values");
  if (value.element != Element::kInteger) Reject("shapes, axes and indices must be integers");
  value.emitter->Spend(std::ssize(*value.known));
  Dims integers;
  for (const double element : *value.known) {
    if (std::isnan(element)) Reject("an integer is not a number");
    integers.push_back(static_cast<int64_t>(std::clamp(element, -0x1p60, 0x1p60)));
  }
  return integers;
}

Value Reshaped(const Value& x, Dims dims) {
  if (Volume(dims) != Volume(x.dims)) {
    Reject("cannot reshape {} to {}", Describe(x.dims), Describe(dims));
  }
  if (dims == x.dims) return x;
  Dims shape = dims;
  for (int64_t& extent : shape) extent = std::max<int64_t>(extent, -1);
  if (!x.known) return Emit(Op::kRegroup, x, {shape}, dims);
  if (shape != dims || std::ranges::count(dims, -1) > 0) Reject("an empty constant has no rows");
  Value reshaped = x;
  reshaped.dims = std::move(dims);
  return reshaped;
}

Value Flattened(const Value& x, int axis) {
  const std::span<const int64_t> dims(x.dims);
  return Reshaped(x, {Volume(dims.first(axis)), Volume(dims.subspan(axis))});
}

Value WithoutAxis(const Value& x, int axis) {
  Dims dims = x.dims;
  dims.erase(dims.begin() + x.Axis(axis));
  return Reshaped(x, dims);
}

Value Permuted(const Value& x, const Dims& axes) {
  const Node permute{.op = Op::kPermute, .attributes = {axes}};
  if (x.known) return Viewed(x, OrRefuse(LayoutOf(permute, x.dims)));
  OrRefuse(LayoutOf(permute, Dims(x.rank(), 1)));
  Dims dims;
  for (const int64_t axis : axes) dims.push_back(x.dims[x.Axis(axis)]);
  return Emit(Op::kPermute, x, {axes}, dims);
}

Value Taken(const Value& x, int axis, Dims indices) {
  const int64_t extent = x.FixedExtent(axis);
  for (int64_t& index : indices) {
    if (index < -extent || index >= extent) {
      Reject("an index is out of range for axis {} of shape {}", axis, Describe(x.dims));
    }
    if (index < 0) index += extent;
  }
  Dims dims = x.dims;
  dims[axis] = std::ssize(indices);
  if (!x.known) return Emit(Op::kTake, x, {axis, std::move(indices)}, dims);

  x.emitter->Spend(Volume(dims));
  const AroundAxis around(x.dims, axis);
  std::vector<double> elements;
  for (int64_t row = 0; std::ssize(elements) < Volume(dims); ++row) {
    for (const int64_t index : indices) {
      const auto first = x.known->begin() + (row * extent + index) * around.inner;
      elements.insert(elements.end(), first, first + around.inner);
    }
  }
  return Like(x, dims, std::move(elements));
}

Value Sliced(const Value& x, int axis, int64_t start, int64_t count, int64_t step) {
  if (count == x.FixedExtent(axis) && step == 1) return x;
  const int64_t last = start + (count - 1) * step;
  if (x.known) {
    Layout layout = Layout::Range(x.dims, axis, start, count);
    layout.strides[axis] *= count > 1 ? step : 1;
    return Viewed(x, layout);
  }
  Slices slices(axis + 1);  // A negative step walks this same range backwards.
  slices[axis] = {std::min(start, last), std::max(start, last) + 1};
  if (step != 1) slices[axis].step = step;
  Dims dims = x.dims;
  dims[axis] = count;
  return Emit(Op::kSlice, x, {slices}, dims);
}

Value Joined(std::span<const Value> parts, int axis) {
  const Value& first = parts[0];
  axis = first.Axis(axis);
  Dims dims = first.dims;
  dims[axis] = 0;
  std::vector<Value> filled;
  for (const Value& part : parts) {
    Dims others = part.dims;
    if (part.rank() == first.rank()) others[axis] = dims[axis];
    const bool same_kind = part.is_real() ? first.is_real() : part.element == first.element;
    if (others != dims || !same_kind ||
        (dims[axis] != 0 && (dims[axis] < 0) != (part.dims[axis] < 0))) {
      Reject("cannot join {} and {} along axis {}, or their types differ", Describe(first.dims),
             Describe(part.dims), axis);
    }
    dims[axis] += part.dims[axis];
    if (part.dims[axis] != 0) filled.push_back(part);
  }
  if (filled.size() <= 1) return filled.empty() ? first : filled[0];
  if (!std::ranges::all_of(filled, [](const Value& part) { return part.known != nullptr; })) {
    return first.emitter->Emit(Op::kConcat, filled, {axis}, first.element, dims);
  }

  first.emitter->Spend(Volume(dims));
  const int64_t inner = AroundAxis(dims, axis).inner;
  std::vector<double> elements;
  for (int64_t row = 0; std::ssize(elements) < Volume(dims); ++row) {
    for (const Value& part : filled) {
      const int64_t run = part.dims[axis] * inner;
      const auto start = part.known->begin() + row * run;
      elements.insert(elements.end(), start, start + run);
    }
  }
  Value joined = Like(first, dims, std::move(elements));
  joined.is_public = std::ranges::all_of(filled, &Value::is_public);
  return joined;
}

Value Padded(const Value& x, const Dims& before, const Dims& after) {
  Dims dims = x.dims;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (before[axis] + after[axis] > 0)
      dims[axis] = x.FixedExtent(axis) + before[axis] + after[axis];
  }
  return dims == x.dims ? x : Emit(Op::kPad, x, {before, after}, dims);
}

Value Expanded(const Value& x, const Dims& dims) {
  if (x.dims == dims) return x;
  Dims padded = x.dims, fixed = dims;
  padded.insert(padded.begin(), dims.size() - x.rank(), 1);
  int rows_axis = -1;
  for (int axis = 0; axis < fixed.size(); ++axis) {
    if (fixed[axis] >= 0 || padded[axis] < 0) continue;
    fixed[axis] = 1;
    rows_axis = axis;
  }
  Volume(dims);

  Value y = Reshaped(x, padded);
  if (y.known) y = Viewed(y, OrRefuse(Layout::Broadcast(y.dims, fixed)));
  const auto repeated = [](const Value& z, int axis, int64_t times) {
    z.emitter->Spend(times);
    return times == 1 ? z : Taken(z, axis, Dims(times, 0));
  };
  for (int axis = 0; axis < y.rank(); ++axis) {
    if (y.dims[axis] != fixed[axis]) y = repeated(y, axis, fixed[axis]);
  }
  if (rows_axis < 0) return y;

  Dims along(dims.size(), 1);
  along[rows_axis] = dims[rows_axis];
  const Value column = Reshaped(x.emitter->ZeroForEachRow(x.element), {-1, 1});
  const Value zeros = Reshaped(repeated(column, 1, -dims[rows_axis]), along);
  return Apply(x.element == Element::kBool ? Op::kXor : Op::kAdd, y, zeros);
}

Value Gathered(const Value& x, int axis, const Value& indices) {
  axis = x.Axis(axis);
  if (indices.element != Element::kInteger || indices.may_be_missing) {
    Reject("indices must be integers, and cannot be missing");
  }
  Dims dims = x.dims;
  dims.insert(dims.erase(dims.begin() + axis), indices.dims.begin(), indices.dims.end());
  return Reshaped(
      indices.known ? Taken(x, axis, Integers(indices)) : GatheredBySecret(x, axis, indices), dims);
}

}  // namespace moose::models
