// Operators that make constants, or only move elements.
#include <numeric>

#include "models/operators/call.h"

namespace moose::models {
namespace {

// An element of a shape tensor as an extent.
int64_t Extent(int64_t element) {
  const auto marker = static_cast<int64_t>(kRowsMarker);
  if (element < 0) Reject("an extent is negative");
  return element > 0 && element % marker == 0 ? -element / marker : element;
}

Dims Extents(const Value& shape) {
  Dims dims = Integers(shape);
  for (int64_t& extent : dims) extent = Extent(extent);
  Volume(dims);
  return dims;
}

Dims Iota(int64_t count) {
  Dims positions(count);
  std::iota(positions.begin(), positions.end(), 0);
  return positions;
}

Value Constant(const Call& call) {
  if (call.node.attributes.size() != 1) Reject("it must have one attribute");
  return call.Tensor(call.node.attributes.begin()->first);
}

Value ConstantOfShape(const Call& call) {
  const Value value = call.Has("value") ? Reshaped(call.Tensor("value"), {})
                                        : call.emitter.Public({}, {0}, Element::kFloat32);
  return Expanded(value, Extents(call[0]));
}

Value Range(const Call& call) {
  double numbers[3];
  for (size_t i = 0; i < 3; ++i) {
    if (!call[i].known || call[i].known->size() != 1 || CountsRows(call[i].known->front())) {
      Reject("its start, limit and step must be constant numbers");
    }
    numbers[i] = call[i].known->front();
  }
  const auto [start, limit, step] = numbers;
  const double count = std::max(std::ceil((limit - start) / step), 0.0);
  if (!(count < kMaxElements)) Reject("the range is too long");
  call.emitter.Spend(static_cast<int64_t>(count));
  std::vector<double> elements(static_cast<size_t>(count));
  for (size_t i = 0; i < elements.size(); ++i) elements[i] = start + static_cast<double>(i) * step;
  return call.emitter.Weights({std::ssize(elements)}, elements, call[0].element);
}

Value Shape(const Call& call) {
  const int64_t rank = call[0].rank();
  const auto position = [&](std::string_view attribute, int64_t otherwise) {
    const int64_t axis = call.Int(attribute, otherwise);
    return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
  };
  std::vector<double> extents;
  for (int64_t axis = position("start", 0); axis < position("end", rank); ++axis) {
    const auto extent = static_cast<double>(call[0].dims[axis]);
    extents.push_back(extent < 0 ? -extent * kRowsMarker : extent);
  }
  return call.emitter.Public({std::ssize(extents)}, extents, Element::kInteger);
}

Value Reshape(const Call& call) {
  const Value& x = call[0];
  Dims dims = Integers(call[1]);
  const size_t open = std::ranges::find(dims, -1) - dims.begin();
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    const bool copies = dims[axis] == 0 && call.Int("allowzero", 0) == 0;
    dims[axis] = axis == open ? 1
                 : copies     ? x.dims[x.Axis(std::min<int64_t>(axis, kMaxRank))]
                              : Extent(dims[axis]);
  }
  // If both volumes count rows, their signs cancel. Reshaped refuses any remainder.
  if (open < dims.size() && Volume(dims) != 0) dims[open] = Volume(x.dims) / Volume(dims);
  return Reshaped(x, dims);
}

Value Flatten(const Call& call) {
  const int64_t axis = call.Int("axis", 1);
  return Flattened(call[0], axis == call[0].rank() ? call[0].rank() : call[0].Axis(axis));
}

Value Squeeze(const Call& call) {
  const Value& x = call[0];
  const std::optional<Dims> axes = call.List("axes", 1);
  std::vector<bool> named(x.rank());
  for (const int64_t axis : axes.value_or(Dims())) named[x.Axis(axis)] = true;
  Dims dims;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (axes ? !named[axis] : x.dims[axis] != 1) dims.push_back(x.dims[axis]);
  }
  return Reshaped(x, dims);
}

Value Unsqueeze(const Call& call) {
  const Value& x = call[0];
  const std::optional<Dims> axes = call.List("axes", 1);
  if (!axes) Reject("its axes are missing");
  const Node expand{.op = Op::kExpandDims, .attributes = {*axes}};
  Dims dims = OrRefuse(LayoutOf(expand, Dims(x.rank(), 0))).dims;
  const int64_t* next = x.dims.begin();
  for (int64_t& extent : dims) extent = extent == 0 ? *next++ : 1;
  return Reshaped(x, dims);
}

Value Transpose(const Call& call) {
  Dims reversed = Iota(call[0].rank());
  std::ranges::reverse(reversed);
  return Permuted(call[0], call.Ints("perm", reversed));
}

Value SliceOfAxis(const Value& x, int axis, int64_t start, int64_t end, int64_t step) {
  const bool to_the_end = end >= kMaxElements * kMaxRank || end == INT32_MAX ||
                          (end > 0 && Extent(end) == x.dims[axis]);
  if (start == 0 && step == 1 && to_the_end && x.dims[axis] < 0) return x;
  if (step == 0) Reject("a step is 0");
  if (CountsRows(static_cast<double>(start)) || CountsRows(static_cast<double>(end))) {
    Reject("it computes with the number of rows");
  }
  const int64_t extent = x.FixedExtent(axis), last = step > 0 ? extent : extent - 1;
  if (extent == 0) return x;
  start = std::clamp<int64_t>(start < 0 ? start + extent : start, 0, last);
  end = std::clamp<int64_t>(end < 0 ? end + extent : end, step > 0 ? 0 : -1, last);
  const int64_t distance = step > 0 ? end - start : start - end;
  return Sliced(x, axis, start, distance > 0 ? (distance - 1) / std::abs(step) + 1 : 0, step);
}

Value Slice(const Call& call) {
  const Dims starts = call.List("starts", 1).value_or(Dims());
  const Dims ends = call.List("ends", 2).value_or(Dims());
  const Dims axes = call.List("axes", 3).value_or(Iota(std::ssize(starts)));
  const Dims steps = call.Has(4) ? Integers(call[4]) : Dims(starts.size(), 1);
  if (starts.empty() || ends.size() != starts.size() || axes.size() != starts.size() ||
      steps.size() != starts.size()) {
    Reject("starts, ends, axes and steps must have one length");
  }
  Value x = call[0];
  for (size_t i = 0; i < axes.size(); ++i) {
    x = SliceOfAxis(x, x.Axis(axes[i]), starts[i], ends[i], steps[i]);
  }
  return x;
}

Results Split(const Call& call) {
  const Value& x = call[0];
  const int axis = x.Axis(call.Int("axis", 0));
  const int64_t extent = x.FixedExtent(axis), parts = std::ssize(call.wanted);
  const std::optional<Dims> sizes = call.List("split", 1);
  if (call.Int("num_outputs", parts) != parts || (sizes && sizes->size() != parts)) {
    Reject("the number of parts is not that of its outputs");
  }
  Results results;
  int64_t start = 0;
  for (int64_t i = 0; i < parts; ++i) {
    const int64_t size =
        sizes ? (*sizes)[i] : std::min((extent + parts - 1) / parts, extent - start);
    if (size < 0 || size > extent - start || (i + 1 == parts && size != extent - start)) {
      Reject("the parts do not add up to {}", extent);
    }
    results.push_back(call.wanted[i] ? Sliced(x, axis, start, size) : Value());
    start += size;
  }
  return results;
}

Value Tile(const Call& call) {
  Value x = call[0];
  const Dims repeats = Extents(call[1]);
  if (repeats.size() != x.rank()) Reject("there must be a count for each axis");
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (repeats[axis] == 1) continue;
    Dims spread = x.dims, merged = x.dims;
    spread.insert(spread.begin() + axis, 1);
    merged[axis] = Volume({{repeats[axis], x.dims[axis]}});
    x = Reshaped(x, spread);
    spread[axis] = repeats[axis];
    x = Reshaped(Expanded(x, spread), merged);
  }
  return x;
}

// The element that stands at a position outside [0, extent).
int64_t Continued(std::string_view mode, int64_t position, int64_t extent) {
  if (mode == "edge" || extent == 1) return std::clamp<int64_t>(position, 0, extent - 1);
  const int64_t period = mode == "wrap" ? extent : 2 * extent - 2;
  const int64_t phase = (position % period + period) % period;
  return phase < extent ? phase : period - phase;
}

Value Pad(const Call& call) {
  Value x = call[0];
  const Dims pads = call.List("pads", 1).value_or(Dims());
  const Dims axes = call.Has(3) ? Integers(call[3]) : Iota(x.rank());
  const auto is_huge = [](int64_t pad) { return std::abs(pad) >= kManyInputs; };
  if (pads.size() != 2 * axes.size() || std::ranges::any_of(pads, is_huge)) {
    Reject("there must be two pads below 2^30 for each axis");
  }
  const std::string mode = call.Text("mode", "constant");
  Dims before(x.rank(), 0), after(x.rank(), 0);
  for (size_t i = 0; i < axes.size(); ++i) {
    const int axis = x.Axis(axes[i]);
    const int64_t first = pads[i], last = pads[i + axes.size()];
    if (first == 0 && last == 0) continue;
    const int64_t cut = std::max<int64_t>(-first, 0);
    const int64_t extent = x.FixedExtent(axis) - cut + std::min<int64_t>(last, 0);
    if (extent <= 0) Reject("nothing is left of axis {}", axis);
    x = Sliced(x, axis, cut, extent);
    before[axis] = std::max<int64_t>(first, 0);
    after[axis] = std::max<int64_t>(last, 0);
    if (mode == "constant") continue;
    call.emitter.Spend(before[axis] + extent + after[axis]);
    Dims indices = Iota(before[axis] + extent + after[axis]);
    for (int64_t& index : indices) index = Continued(mode, index - before[axis], extent);
    x = Taken(x, axis, indices);
  }
  if (mode != "constant") return x;
  if (!call.Has(2) && !call.Has("value")) return Padded(x, before, after);
  const Value fill = Reshaped(call.Has(2) ? call[2] : call.Reals("value"), {});
  return Padded(x - fill, before, after) + fill;
}

Value Trilu(const Call& call) {
  const Value& x = call[0];
  const int64_t rows = x.FixedExtent(-2), columns = x.FixedExtent(-1);
  const int64_t diagonal = call.Has(1) ? Integers(Reshaped(call[1], {}))[0] : 0;
  const bool upper = call.Int("upper", 1) != 0;
  call.emitter.Spend(rows * columns);
  std::vector<double> kept(rows * columns);
  for (int64_t i = 0; i < kept.size(); ++i) {
    const int64_t above = i % columns - i / columns;
    kept[i] = upper ? above >= diagonal : above <= diagonal;
  }
  return Where(call.emitter.Public({rows, columns}, kept, Element::kBool), x, Scalar(x, 0));
}

Value Dropout(const Call& call) {
  if (call.Has(2) && (!call[2].known || *call[2].known != std::vector<double>{0})) {
    Reject("it is in training mode; export the model after eval()");
  }
  return call[0];
}

}  // namespace

Operators ShapeOperators() {
  using C = const Call&;
  constexpr Accepts kAny = Accepts::kAnything;
  return {
      {"Constant", 0, "value value_float value_floats value_int value_ints", Constant},
      {"ConstantOfShape", 1, "value", ConstantOfShape},
      {"Range", 3, "stash_type", Range},
      {"Shape", 1, "start end", Shape, kAny},
      {"Identity", 1, "", [](C c) { return c[0]; }, kAny},
      {"Dropout", 3, "ratio seed", Dropout, kAny},
      {"Reshape", 2, "allowzero", Reshape, kAny},
      {"Flatten", 1, "axis", Flatten, kAny},
      {"Squeeze", 2, "axes", Squeeze, kAny},
      {"Unsqueeze", 2, "axes", Unsqueeze, kAny},
      {"Transpose", 1, "perm", Transpose, kAny},
      {"Slice", 5, "starts ends axes", Slice, kAny},
      {"Split", 2, "axis split num_outputs", Split, kAny},
      {"Concat", kManyInputs, "axis",
       [](C c) { return Joined(c.AllInputs(), c[0].Axis(c.Int("axis"))); }, kAny},
      {"Gather", 2, "axis", [](C c) { return Gathered(c[0], c[0].Axis(c.Int("axis", 0)), c[1]); },
       kAny},
      {"Expand", 2, "", [](C c) { return Expanded(c[0], Broadcast(c[0].dims, Extents(c[1]))); }},
      {"Tile", 2, "", Tile},
      {"Pad", 4, "pads value mode=constant|edge|reflect|wrap", Pad},
      {"Trilu", 2, "upper", Trilu},
  };
}

}  // namespace moose::models
