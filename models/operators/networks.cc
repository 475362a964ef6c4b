// Products, windows, reductions and normalisation.
#include "models/operators/call.h"

namespace moose::models {
namespace {

Value Gemm(const Call& call) {
  const auto matrix = [&](size_t input, std::string_view flag) {
    if (call[input].rank() != 2) Reject("shape {} is not a matrix's", Describe(call[input].dims));
    return call.Int(flag, 0) != 0 ? Transposed(call[input]) : call[input];
  };
  const Value left = matrix(0, "transA");
  const Value product = MatMul(left, matrix(1, "transB") * call.Real("alpha", 1));
  return call.Has(2) ? product + call[2] * call.Real("beta", 1) : product;
}

// How a window slides along one axis.
struct Window {
  int64_t extent, size, stride, dilation, before, after, count;

  int64_t Position(int64_t window, int64_t offset) const {
    return window * stride + offset * dilation - before;
  }
  bool IsInside(int64_t position) const { return position >= 0 && position < extent; }
};

std::vector<Window> Windows(const Call& call, const Dims& sizes) {
  const Value& x = call[0];
  const size_t axes = sizes.size();
  if (axes == 0 || x.rank() != axes + 2) {
    Reject("a window of {} axes does not fit shape {}", axes, Describe(x.dims));
  }
  const auto checked = [](std::string_view name, const Dims& list, size_t count, int64_t least) {
    const auto is_bad = [&](int64_t value) { return value < least || value >= kManyInputs; };
    if (list.size() != count || std::ranges::any_of(list, is_bad)) {
      Reject("{} must have {} entries from {} to 2^30", name, count, least);
    }
    return list;
  };
  checked("kernel_shape", sizes, axes, 1);
  const Dims strides = checked("strides", call.Ints("strides", Dims(axes, 1)), axes, 1);
  const Dims dilations = checked("dilations", call.Ints("dilations", Dims(axes, 1)), axes, 1);
  const Dims pads = checked("pads", call.Ints("pads", Dims(2 * axes, 0)), 2 * axes, 0);
  const std::string auto_pad = call.Text("auto_pad", "NOTSET");

  std::vector<Window> windows;
  for (int i = 0; i < axes; ++i) {
    Window w{x.FixedExtent(i + 2), sizes[i], strides[i], dilations[i], pads[i], pads[i + axes]};
    const int64_t span = (w.size - 1) * w.dilation + 1;
    if (auto_pad != "NOTSET") {
      const int64_t last_start = (w.extent - 1) / w.stride * w.stride;
      const int64_t total =
          auto_pad == "VALID" ? 0 : std::max<int64_t>(last_start + span - w.extent, 0);
      w.before = auto_pad == "SAME_UPPER" ? total / 2 : total - total / 2;
      w.after = total - w.before;
    }
    const bool rounds_up = call.Int("ceil_mode", 0) != 0 && auto_pad == "NOTSET";
    const int64_t room = w.before + w.extent + w.after - span + (rounds_up ? w.stride - 1 : 0);
    if (room < 0 || w.extent == 0) Reject("the window is larger than shape {}", Describe(x.dims));
    w.count = room / w.stride + 1;
    if (rounds_up && w.Position(w.count - 1, 0) >= w.extent) --w.count;
    windows.push_back(w);
  }
  return windows;
}

// A vector with an element for each channel, shaped to broadcast over x.
Value PerChannel(const Value& vector, const Value& x) {
  Dims dims(x.rank() - x.Axis(1), 1);
  dims[0] = x.FixedExtent(1);
  return Reshaped(vector, dims);
}

Value Conv(const Call& call) {
  const Value &x = call[0], &filters = call[1];
  const int64_t groups = call.Int("group", 1), count = filters.FixedExtent(0);
  if (groups < 1 || count % groups != 0 || filters.FixedExtent(1) * groups != x.FixedExtent(1) ||
      !x.is_real() || !filters.is_real()) {
    Reject("filters of shape {} in {} groups do not fit shape {}, or are not floats",
           Describe(filters.dims), groups, Describe(x.dims));
  }
  const Dims sizes(filters.dims.begin() + 2, filters.dims.end());
  if (call.Ints("kernel_shape", sizes) != sizes) Reject("kernel_shape is not that of the filters");
  Dims dims = {x.dims[0], count}, strides, dilations, before, after;
  for (const Window& window : Windows(call, sizes)) {
    dims.push_back(window.count);
    strides.push_back(window.stride);
    dilations.push_back(window.dilation);
    before.push_back(window.before);
    after.push_back(window.after);
  }
  const Value y = call.emitter.Emit(Op::kConv, {{x, filters}},
                                    {strides, dilations, before, after, groups}, x.element, dims);
  return call.Has(2) ? y + PerChannel(call[2], y) : y;
}

// Reduces each window along one axis. Pooling one axis after the other takes fewer comparisons
// than whole windows do. `outside` gives the position to read for one that lies in the padding.
Value Pooled(Op op, const Value& x, int axis, const Window& window,
             absl::FunctionRef<int64_t(int64_t)> outside) {
  x.emitter->Spend(Volume({{window.count, window.size}}));
  Dims indices;
  for (int64_t i = 0; i < window.count; ++i) {
    for (int64_t j = 0; j < window.size; ++j) {
      const int64_t position = window.Position(i, j);
      indices.push_back(window.IsInside(position) ? position : outside(position));
    }
  }
  Dims dims = x.dims;
  dims[axis] = window.size;
  dims.insert(dims.begin() + axis, window.count);
  return WithoutAxis(Reduced(op, Reshaped(Taken(x, axis, indices), dims), axis + 1), axis + 1);
}

Value MaxPool(const Call& call) {
  Value x = call[0];
  int axis = 2;
  for (const Window& window : Windows(call, call.Ints("kernel_shape"))) {
    if (std::max(window.before, window.after) > (window.size - 1) * window.dilation) {
      Reject("a window holds only padding");
    }
    // Padding never wins, so the nearest element of the same window takes its place.
    x = Pooled(Op::kMax, x, axis++, window, [&](int64_t position) {
      const int64_t step = window.dilation, phase = (position % step + step) % step;
      if (phase >= window.extent) Reject("a window holds only padding");
      return position < 0 ? phase : phase + (window.extent - 1 - phase) / step * step;
    });
  }
  return x;
}

Value AveragePool(const Call& call) {
  const bool counts_padding = call.Int("count_include_pad", 0) != 0;
  Value x = call[0], divisor = Scalar(x, 1);
  int axis = 2;
  for (const Window& window : Windows(call, call.Ints("kernel_shape"))) {
    Dims one_more(x.rank(), 0);
    one_more[axis] = !window.IsInside(window.Position(0, 0)) ||
                     !window.IsInside(window.Position(window.count - 1, window.size - 1));
    x = Pooled(Op::kSum, Padded(x, Dims(x.rank(), 0), one_more), axis, window,
               [&](int64_t) { return window.extent; });

    std::vector<double> counts(window.count);
    for (int64_t i = 0; i < window.count * window.size; ++i) {
      const int64_t position = window.Position(i / window.size, i % window.size);
      counts[i / window.size] +=
          counts_padding ? position < window.extent + window.after : window.IsInside(position);
    }
    if (std::ranges::count(counts, 0) > 0) Reject("a window holds only padding");
    if (std::ranges::count(counts, counts[0]) == window.count) counts.resize(1);
    Dims dims(x.rank() - axis++, 1);
    dims[0] = std::ssize(counts);
    divisor = divisor * call.emitter.Public(dims, counts, x.element);
  }
  return x / divisor;
}

// Over the axes from `first` on, which keep the extent 1.
Value ReducedFrom(Op op, const Value& x, int first) {
  first = x.Axis(first);
  Dims dims = x.dims;
  std::fill(dims.begin() + first, dims.end(), 1);
  return Reshaped(Reduced(op, Flattened(x, first), 1), dims);
}

// Multiplies the two halves until one position is left.
Value Product(const Value& x, int axis) {
  const int64_t extent = x.FixedExtent(axis), half = extent / 2;
  if (extent == 0) Reject("axis {} is empty", axis);
  if (extent == 1) return x;
  const Value pairs = Sliced(x, axis, 0, half) * Sliced(x, axis, half, half);
  if (extent % 2 == 0) return Product(pairs, axis);
  return Product(Joined({{pairs, Sliced(x, axis, extent - 1, 1)}}, axis), axis);
}

Value Reduce(const Call& call, Op op, Value x) {
  const Dims axes = call.List("axes", 1).value_or(Dims());
  std::vector<bool> reduced(x.rank(), axes.empty() && call.Int("noop_with_empty_axes", 0) == 0);
  for (const int64_t axis : axes) reduced[x.Axis(axis)] = true;
  Dims kept;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (reduced[axis]) x = op == Op::kMul ? Product(x, axis) : Reduced(op, x, axis);
    if (!reduced[axis] || call.Int("keepdims", 1) != 0) kept.push_back(x.dims[axis]);
  }
  return Reshaped(x, kept);
}

Value Argmax(const Call& call, Value x) {
  const int axis = x.Axis(call.Int("axis", 0));
  const int64_t last = x.FixedExtent(axis) - 1;
  const bool backwards = call.Int("select_last_index", 0) != 0;
  if (x.element == Element::kBool) Reject("it takes numbers, not booleans");
  Value position = call.emitter.Argmax(backwards ? Sliced(x, axis, last, last + 1, -1) : x, axis);
  if (backwards) position = -position + static_cast<double>(last);
  x.dims[axis] = 1;
  return call.Int("keepdims", 1) != 0 ? Reshaped(position, x.dims) : position;
}

// Before opset 13, the axes from `axis` on count as one.
Value AlongSoftmaxAxis(const Call& call, Value (*function)(const Value&, int)) {
  const Value& x = call[0];
  const int axis = x.Axis(call.Int("axis", call.opset < 13 ? 1 : -1));
  call.emitter.NoteScores(x);
  return call.opset < 13 ? Reshaped(function(Flattened(x, axis), 1), x.dims) : function(x, axis);
}

Value LogSoftmax(const Value& x, int axis) {
  const Value shifted = x - Reduced(Op::kMax, x, axis);
  return shifted - Apply(Op::kLog, Reduced(Op::kSum, Apply(Op::kExp, shifted), axis));
}

// With constant statistics, their owner folds them into one factor and one offset.
Value BatchNormalization(const Call& call) {
  const Value factor = call[1] * Apply(Op::kRsqrt, call[4] + call.Real("epsilon", 1e-5F));
  const Value scaled = call[0] * PerChannel(factor, call[0]);
  return scaled + PerChannel(call[2] - call[3] * factor, call[0]);
}

// x over its root mean square on the axes from `first` on.
Value RmsNormalised(const Call& call, const Value& x, int first) {
  // An epsilon that rounded to 0 would make a constant row an error.
  const double epsilon = std::max(call.Real("epsilon", 1e-5F), 4 * call.emitter.unit());
  return x * Apply(Op::kRsqrt, ReducedFrom(Op::kMean, x * x, first) + epsilon);
}

Value Standardised(const Call& call, const Value& x, int first) {
  return RmsNormalised(call, x - ReducedFrom(Op::kMean, x, first), first);
}

Value LayerNormalization(const Call& call) {
  const Value y = Standardised(call, call[0], call[0].Axis(call.Int("axis", -1))) * call[1];
  return call.Has(2) ? y + call[2] : y;
}

Value InstanceNormalization(const Call& call) {
  const Value scaled = Standardised(call, call[0], 2) * PerChannel(call[1], call[0]);
  return scaled + PerChannel(call[2], call[0]);
}

}  // namespace

Operators NetworkOperators() {
  using C = const Call&;
  constexpr const char* kReduce = "axes keepdims noop_with_empty_axes";
  constexpr const char* kArg = "axis keepdims select_last_index";
  return {
      {"MatMul", 2, "", [](C c) { return MatMul(c[0], c[1]); }},
      {"Gemm", 3, "alpha beta transA transB", Gemm},
      {"Conv", 3,
       "auto_pad=NOTSET|VALID|SAME_UPPER|SAME_LOWER dilations group kernel_shape pads strides",
       Conv},
      {"MaxPool", 1,
       "auto_pad=NOTSET|VALID|SAME_UPPER|SAME_LOWER ceil_mode dilations kernel_shape pads "
       "storage_order strides",
       MaxPool},
      {"AveragePool", 1,
       "auto_pad=NOTSET|VALID|SAME_UPPER|SAME_LOWER ceil_mode count_include_pad dilations "
       "kernel_shape pads strides",
       AveragePool},
      {"GlobalAveragePool", 1, "", [](C c) { return ReducedFrom(Op::kMean, c[0], 2); }},
      {"GlobalMaxPool", 1, "", [](C c) { return ReducedFrom(Op::kMax, c[0], 2); }},
      {"ReduceSum", 2, kReduce, [](C c) { return Reduce(c, Op::kSum, c[0]); }},
      {"ReduceProd", 2, kReduce, [](C c) { return Reduce(c, Op::kMul, c[0]); }},
      {"ReduceMean", 2, kReduce, [](C c) { return Reduce(c, Op::kMean, c[0]); }},
      {"ReduceMax", 2, kReduce, [](C c) { return Reduce(c, Op::kMax, c[0]); }},
      {"ReduceMin", 2, kReduce, [](C c) { return -Reduce(c, Op::kMax, -c[0]); }},
      {"ReduceL1", 2, kReduce, [](C c) { return Reduce(c, Op::kSum, Apply(Op::kAbs, c[0])); }},
      {"ReduceSumSquare", 2, kReduce, [](C c) { return Reduce(c, Op::kSum, c[0] * c[0]); }},
      {"ReduceL2", 2, kReduce,
       [](C c) { return Apply(Op::kSqrt, Reduce(c, Op::kSum, c[0] * c[0])); }},
      {"ArgMax", 1, kArg, [](C c) { return Argmax(c, c[0]); }},
      {"ArgMin", 1, kArg, [](C c) { return Argmax(c, -c[0]); }},
      {"Softmax", 1, "axis", [](C c) { return AlongSoftmaxAxis(c, Softmax); }},
      {"LogSoftmax", 1, "axis", [](C c) { return AlongSoftmaxAxis(c, LogSoftmax); }},
      {"BatchNormalization", 5, "epsilon momentum spatial=1 training_mode=0", BatchNormalization},
      {"LayerNormalization", 3, "axis epsilon stash_type", LayerNormalization},
      {"InstanceNormalization", 3, "epsilon", InstanceNormalization},
      {"RMSNormalization", 2, "axis epsilon stash_type",
       [](C c) { return RmsNormalised(c, c[0], c[0].Axis(c.Int("axis", -1))) * c[1]; }},
  };
}

}  // namespace moose::models
