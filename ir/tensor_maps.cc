#include "ir/tensor_maps.h"

#include <vector>

namespace moose {
namespace {

Dims Checked(Dims dims) {
  if (const Status status = CheckDims(dims); !status.ok()) Refuse(status);
  return dims;
}

Dims Joined(Dims head, const Dims& tail) {
  head.insert(head.end(), tail.begin(), tail.end());
  return head;
}

// A list with an entry for each of `count` axes.
const Dims& PerAxis(const Node& node, std::string_view name, size_t count, int64_t least) {
  const Dims& list = node.Get<Dims>(name);
  const auto is_bad = [&](int64_t value) { return value < least || value >= kMaxElements / 4; };
  if (list.size() != count || std::ranges::any_of(list, is_bad)) {
    Refuse(InvalidArgument("{} is {}, but must have {} entries from {} to 2^30", name,
                           ToString(list), count, least));
  }
  return list;
}

Wire Padded(Wire x, const Dims& before, const Dims& after) {
  for (size_t axis = 0; axis < before.size(); ++axis) {
    if (before[axis] + after[axis] == 0) continue;
    const auto zeros = [&](int64_t extent) {
      Dims dims = x.dims();
      dims[axis] = extent;
      return x.builder().Solid({}, x.host(), x.dtype(), dims);
    };
    x = Emit(Op::kConcat, {zeros(before[axis]), x, zeros(after[axis])},
             {static_cast<int64_t>(axis)});
  }
  return x;
}

// Each party copies the windows out of its own part of the image and multiplies matrices, so only
// the image itself is ever shared or opened.
Bilinear ConvOf(const Node& node, const Dims& x, const Dims& w) {
  const int64_t groups = node.Int("groups");
  if (x.size() < 3 || x.size() != w.size() || groups < 1 || w[0] % groups != 0 ||
      x[1] % groups != 0 || x[1] / groups != w[1]) {
    Refuse(InvalidArgument(
        "cannot convolve shape {} with {} in {} groups: they must be [rows, channels, ...] and "
        "[filters, channels / groups, ...]",
        ToString(x), ToString(w), groups));
  }
  const size_t axes = x.size() - 2;
  const Dims strides = PerAxis(node, "strides", axes, 1);
  const Dims dilations = PerAxis(node, "dilations", axes, 1);
  const Dims before = Joined({0, 0}, PerAxis(node, "before", axes, 0));
  const Dims after = Joined({0, 0}, PerAxis(node, "after", axes, 0));
  Dims padded = x;
  for (size_t i = 0; i < x.size(); ++i) padded[i] += before[i] + after[i];
  const Dims step = Layout::Dense(Checked(padded)).strides;

  // [groups, channels, kernel..., rows, positions...]
  Layout windows{{groups, w[1]}, {step[1] * w[1], step[1]}};
  Layout positions{{x[0]}, {step[0]}};
  for (size_t i = 0; i < axes; ++i) {
    const int64_t size = w[i + 2], room = padded[i + 2] - (size - 1) * dilations[i] - 1;
    if (size == 0 || room < 0) {
      Refuse(InvalidArgument("filters of shape {} do not fit the padded shape {}", ToString(w),
                             ToString(padded)));
    }
    windows.dims.push_back(size);
    windows.strides.push_back(step[i + 2] * dilations[i]);
    positions.dims.push_back(room / strides[i] + 1);
    positions.strides.push_back(step[i + 2] * strides[i]);
  }
  windows = {Checked(Joined(windows.dims, positions.dims)),
             Joined(windows.strides, positions.strides)};

  const int64_t terms = ElementCount({w.begin() + 1, w.end()});
  const Dims filters = {groups, w[0] / groups, terms};
  const Dims columns = {groups, terms, ElementCount(positions.dims)};
  Layout result = Layout::Dense(Checked(Joined({w[0]}, positions.dims)));
  std::swap(result.dims[0], result.dims[1]);
  std::swap(result.strides[0], result.strides[1]);
  return {result.dims, terms, [=, product = MatMulOf(filters, columns)](Wire image, Wire weights) {
            const Wire patches = Regrouped(View(Padded(image, before, after), windows), columns);
            return View(product(Regrouped(weights, filters), patches), result);
          }};
}

// From the other factor and the derivative by the product, to the derivative by the factor of
// `dims`.
Bilinear AdjointOf(bool of_right, const Dims& dims, const Dims& other, const Dims& product) {
  Dims x = of_right ? other : dims, y = of_right ? dims : other;
  if (MatMulOf(x, y).dims != product) {
    Refuse(InvalidArgument("shape {} is not that of the product of {} and {}", ToString(product),
                           ToString(x), ToString(y)));
  }
  if (x.size() == 1) x.insert(x.begin(), 1);
  if (y.size() == 1) y.push_back(1);
  const Dims z = MatMulOf(x, y).dims, &matrices = of_right ? x : y;
  const int last = static_cast<int>(matrices.size()) - 1;
  const Layout transposed = Layout::Moved(matrices, last, last - 1);
  const Bilinear map = of_right ? MatMulOf(transposed.dims, z) : MatMulOf(z, transposed.dims);
  const Dims own = of_right ? y : x;
  return {dims, map.terms * TermsOfSumTo(map.dims, own), [=](Wire factor, Wire dz) {
            factor = View(factor, transposed);
            dz = Regrouped(dz, z);
            return Regrouped(SumTo(of_right ? map(factor, dz) : map(dz, factor), own), dims);
          }};
}

}  // namespace

Bilinear DotOf(const Dims& x, const Dims& y) {
  const Dims dims = OrRefuse(DotDims(x, y));
  return {dims, y[0], [](Wire left, Wire right) { return Dot(left, right); }};
}

Bilinear MatMulOf(const Dims& x, const Dims& y) {
  const auto stack_of = [](const Dims& dims) {
    return Dims(dims.begin(), dims.end() - std::min<size_t>(dims.size(), 2));
  };
  const Dims x_stack = stack_of(x), y_stack = stack_of(y);
  const Dims stack = OrRefuse(BroadcastDims(x_stack, y_stack));
  const Dims x_matrix(x.begin() + x_stack.size(), x.end());
  const Dims y_matrix(y.begin() + y_stack.size(), y.end());
  const Dims dims = Checked(Joined(stack, OrRefuse(DotDims(x_matrix, y_matrix))));
  const int64_t terms = x.back(), rows = x_matrix.size() == 2 ? x_matrix[0] : 1;
  const int64_t columns = y_matrix.size() == 2 ? y_matrix[1] : 1, count = ElementCount(stack);
  return {dims, terms, [=](Wire left, Wire right) {
            if (ElementCount(y_stack) == 1) {  // One tall product is faster than many small ones.
              const Wire tall = Regrouped(left, {count * rows, terms});
              return Regrouped(Dot(tall, Regrouped(right, {terms, columns})), dims);
            }
            left = Regrouped(BroadcastTo(left, Joined(stack, x_matrix)), {count, rows, terms});
            right = Regrouped(BroadcastTo(right, Joined(stack, y_matrix)), {count, terms, columns});
            return Regrouped(Emit(Op::kMatMul, {left, right}), dims);
          }};
}

Bilinear BilinearOf(const Node& node, const Dims& x, const Dims& y, const Dims& shape) {
  if (node.op == Op::kConv) return ConvOf(node, x, y);
  if (node.op == Op::kAdjoint) return AdjointOf(node.Flag("of_right"), shape, x, y);
  return node.op == Op::kDot ? DotOf(x, y) : MatMulOf(x, y);
}

Dims CopiedDims(const Node& node, const Dims& dims) {
  if (node.op == Op::kTake) return OrRefuse(TakenDims(node, dims));
  const Dims& before = PerAxis(node, "before", dims.size(), 0);
  const Dims& after = PerAxis(node, "after", dims.size(), 0);
  Dims padded = dims;
  for (size_t i = 0; i < dims.size(); ++i) padded[i] += before[i] + after[i];
  return Checked(padded);
}

Wire Copied(const Node& node, Wire x) {
  if (node.op == Op::kTake) return Emit(Op::kTake, {x}, node.attributes);
  CopiedDims(node, x.dims());
  return Padded(x, node.Get<Dims>("before"), node.Get<Dims>("after"));
}

int64_t TermsOfSumTo(const Dims& from, const Dims& to) {
  OrRefuse(Layout::Broadcast(to, from));
  return ElementCount(from) / std::max<int64_t>(ElementCount(to), 1);
}

Wire SumTo(Wire x, const Dims& to) {
  const Dims from = x.dims();
  const int64_t terms = TermsOfSumTo(from, to);
  if (ElementCount(from) == ElementCount(to)) return Regrouped(x, to);
  const Dims strides = Layout::Dense(from).strides;
  Layout summed, kept;
  for (size_t i = 0; i < from.size(); ++i) {
    const bool is_stretched = i + to.size() < from.size() || to[i + to.size() - from.size()] == 1;
    Layout& group = is_stretched ? summed : kept;
    group.dims.push_back(from[i]);
    group.strides.push_back(strides[i]);
  }
  x = View(x, {Joined(summed.dims, kept.dims), Joined(summed.strides, kept.strides)});
  return Regrouped(Emit(Op::kSum, {Regrouped(x, {terms, ElementCount(to)})}, {0}), to);
}

Wire Scattered(Wire numbers, Wire x, const Dims& dims) {
  if (numbers.dims() != x.dims() || numbers.dtype() != DType::kRing64) {
    Refuse(InvalidArgument("the numbers must be Uint64, and of shape {}", ToString(x.dims())));
  }
  const Dims flat = {ElementCount(x.dims())};
  Layout without_first = Layout::Dense(dims);
  without_first.offset = 1;
  return View(
      Emit(Op::kPlace, {Regrouped(numbers, flat), Regrouped(x, flat)}, {ElementCount(dims) + 1}),
      without_first);
}

}  // namespace moose
