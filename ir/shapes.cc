#include "ir/shapes.h"

#include <algorithm>

namespace moose {
namespace {

void RemoveAxis(Layout& layout, int axis) {
  layout.dims.erase(layout.dims.begin() + axis);
  layout.strides.erase(layout.strides.begin() + axis);
}

StatusOr<Layout> Reshaped(const Dims& from, const Dims& to) {
  RETURN_IF_ERROR(CheckDims(to));
  if (ElementCount(from) != ElementCount(to)) {
    return InvalidArgument("cannot reshape {} to {}: {} elements are not {}", ToString(from),
                           ToString(to), ElementCount(from), ElementCount(to));
  }
  return Layout::Dense(to);
}

StatusOr<Layout> Regrouped(const Dims& from, Dims to) {
  for (size_t i = 0; i < std::min(from.size(), to.size()); ++i) {
    if (to[i] == 0) to[i] = from[i];
  }
  if (const auto rest = std::ranges::find(to, -1); rest != to.end()) {
    *rest = 1;
    RETURN_IF_ERROR(CheckDims(to));
    *rest = ElementCount(from) / std::max<int64_t>(ElementCount(to), 1);
  }
  return Reshaped(from, to);
}

StatusOr<Layout> Permuted(const Dims& dims, const Dims& axes) {
  const Dims strides = Layout::Dense(dims).strides;
  Layout layout;
  uint64_t seen = 0;
  for (const int64_t axis : axes) {
    ASSIGN_OR_RETURN(const int at, ResolveAxis(axis, dims));
    seen |= uint64_t{1} << at;
    layout.dims.push_back(dims[at]);
    layout.strides.push_back(strides[at]);
  }
  if (axes.size() == dims.size() && seen + 1 == uint64_t{1} << dims.size()) return layout;
  return InvalidArgument("axes must name each axis of shape {} once", ToString(dims));
}

StatusOr<Layout> Expanded(Dims dims, Dims axes) {
  const int64_t rank = dims.size() + axes.size();
  if (rank > kMaxRank) return CheckDims(Dims(rank));
  for (int64_t& axis : axes) {
    if (axis < -rank || axis >= rank) {
      return InvalidArgument("axis {} is out of range for a result of rank {}", axis, rank);
    }
    if (axis < 0) axis += rank;
  }
  std::ranges::sort(axes);
  if (std::ranges::adjacent_find(axes) != axes.end()) return InvalidArgument("an axis is repeated");
  for (const int64_t axis : axes) dims.insert(dims.begin() + axis, 1);
  return Layout::Dense(dims);
}

StatusOr<Layout> Squeezed(Dims dims, const int64_t* axis) {
  if (axis == nullptr) {
    dims.erase(std::remove(dims.begin(), dims.end(), 1), dims.end());
    return Layout::Dense(dims);
  }
  ASSIGN_OR_RETURN(const int at, ResolveAxis(*axis, dims));
  if (dims[at] != 1) {
    return InvalidArgument("cannot squeeze axis {} of shape {}: its extent is not 1", *axis,
                           ToString(dims));
  }
  dims.erase(dims.begin() + at);
  return Layout::Dense(dims);
}

StatusOr<Layout> AtLeast2D(const Dims& dims, bool to_column) {
  if (dims.size() > 2) return InvalidArgument("shape {} has more than 2 axes", ToString(dims));
  if (dims.size() == 2) return Layout::Dense(dims);
  const int64_t length = ElementCount(dims);
  return Layout::Dense(to_column ? Dims{length, 1} : Dims{1, length});
}

// The range that picks what NumPy would: bounds are clamped, and a negative step begins at `start`.
SliceRange FromNumPy(const SliceRange& range, int64_t extent) {
  const int64_t back = range.step.value_or(1) < 0;
  const auto clamped = [&](int64_t bound) {
    return std::clamp((bound < 0 ? bound + extent : bound), -back, extent - back) + back;
  };
  const int64_t start = clamped(range.start);
  const int64_t end = range.end ? clamped(*range.end) : back ? 0 : extent;
  return back ? SliceRange{end, start, range.step} : SliceRange{start, end, range.step};
}

StatusOr<Layout> Sliced(const Node& node, const Dims& dims) {
  Slices slices = node.Get<Slices>("slice");
  if (slices.size() > dims.size()) {
    return InvalidArgument("{} slices are too many for shape {}", slices.size(), ToString(dims));
  }
  if (const int64_t* at = node.GetIf<int64_t>("ellipsis")) {
    if (*at < 0 || *at > std::ssize(slices)) {
      return InvalidArgument("ellipsis is {}, but must be from 0 to {}", *at, slices.size());
    }
    slices.insert(slices.begin() + *at, dims.size() - slices.size(), SliceRange{});
  }
  Layout layout = Layout::Dense(dims);
  for (size_t axis = 0; axis < slices.size(); ++axis) {
    const int64_t extent = dims[axis];
    if (node.Flag("numpy")) slices[axis] = FromNumPy(slices[axis], extent);
    int64_t start = slices[axis].start, end = slices[axis].end.value_or(extent);
    if (std::min(start, end) < -extent || std::max(start, end) > extent) {
      return InvalidArgument("the slice from {} to {} is out of range for axis {} of shape {}",
                             start, end, axis, ToString(dims));
    }
    if (start < 0) start += extent;
    if (end < 0) end += extent;
    const int64_t step = std::clamp(slices[axis].step.value_or(1), -extent - 1, extent + 1);
    if (step == 0) return InvalidArgument("a slice's step cannot be 0");
    layout.dims[axis] = end > start ? (end - start - 1) / std::abs(step) + 1 : 0;
    layout.offset += (step > 0 ? start : end - 1) * layout.strides[axis];
    layout.strides[axis] *= step;
  }
  return layout;
}

Layout Diagonal(const Dims& dims) {
  if (dims.empty()) return Layout::Dense({1});
  int64_t stride = 0;
  for (const int64_t part : Layout::Dense(dims).strides) stride += part;
  return {{std::ranges::min(dims)}, {stride}};
}

}  // namespace

StatusOr<int> ResolveAxis(int64_t axis, const Dims& dims) {
  const int64_t rank = dims.size();
  if (axis < -rank || axis >= rank) {
    return InvalidArgument("axis {} is out of range for shape {}", axis, ToString(dims));
  }
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

StatusOr<Dims> BroadcastDims(const Dims& x, const Dims& y) {
  if (x == y) return x;
  ASSIGN_OR_RETURN(Dims result, BroadcastExtents(x, y));
  RETURN_IF_ERROR(CheckDims(result));
  return result;
}

StatusOr<Dims> BroadcastExtents(const Dims& x, const Dims& y) {
  Dims result = x.size() > y.size() ? x : y;
  const Dims& shorter = x.size() > y.size() ? y : x;
  for (size_t i = 0; i < shorter.size(); ++i) {
    int64_t& extent = result[result.size() - shorter.size() + i];
    if (extent == 1) extent = shorter[i];
    if (extent != shorter[i] && shorter[i] != 1) {
      return InvalidArgument("shapes {} and {} do not broadcast: extents {} and {} differ",
                             ToString(x), ToString(y), extent, shorter[i]);
    }
  }
  return result;
}

StatusOr<Dims> DotDims(const Dims& x, const Dims& y) {
  if (x.empty() || y.empty() || x.size() > 2 || y.size() > 2) {
    return InvalidArgument("cannot multiply shapes {} and {}: each must be a vector or a matrix",
                           ToString(x), ToString(y));
  }
  if (x.back() != y.front()) {
    return InvalidArgument("cannot multiply shapes {} and {}: inner sizes {} and {} differ",
                           ToString(x), ToString(y), x.back(), y.front());
  }
  Dims result(x.begin(), x.end() - 1);
  result.insert(result.end(), y.begin() + 1, y.end());
  RETURN_IF_ERROR(CheckDims(result));
  return result;
}

StatusOr<Dims> ReducedDims(const Dims& dims, const int64_t* axis) {
  if (axis == nullptr) return Dims{};
  ASSIGN_OR_RETURN(const int at, ResolveAxis(*axis, dims));
  Dims result = dims;
  result.erase(result.begin() + at);
  return result;
}

StatusOr<Dims> TakenDims(const Node& node, const Dims& dims) {
  ASSIGN_OR_RETURN(const int axis, ResolveAxis(node.Int("axis"), dims));
  const Dims& indices = node.Get<Dims>("indices");
  for (const int64_t index : indices) {
    if (index < -dims[axis] || index >= dims[axis])
      return Layout::Index(dims, axis, index).status();
  }
  Dims result = dims;
  result[axis] = static_cast<int64_t>(indices.size());
  RETURN_IF_ERROR(CheckDims(result));
  return result;
}

AroundAxis::AroundAxis(const Dims& dims, int axis) : extent(dims[axis]) {
  for (int i = 0; i < dims.size(); ++i) {
    if (i != axis) (i < axis ? outer : inner) *= dims[i];
  }
}

Layout Layout::Dense(const Dims& dims) {
  Layout layout{dims, Dims(dims.size(), 1)};
  for (size_t i = dims.size(); i-- > 1;) layout.strides[i - 1] = layout.strides[i] * dims[i];
  return layout;
}

StatusOr<Layout> Layout::Broadcast(const Dims& from, const Dims& to) {
  RETURN_IF_ERROR(CheckDims(to));
  ASSIGN_OR_RETURN(const Dims both, BroadcastDims(from, to));
  if (both != to) {
    return InvalidArgument("cannot broadcast shape {} to {}", ToString(from), ToString(to));
  }
  Layout layout{to, Dense(from).strides};
  for (size_t i = 0; i < from.size(); ++i) {
    if (from[i] == 1) layout.strides[i] = 0;
  }
  layout.strides.insert(layout.strides.begin(), to.size() - from.size(), 0);
  return layout;
}

Layout Layout::Range(const Dims& from, int axis, int64_t start, int64_t length) {
  Layout layout = Dense(from);
  layout.dims[axis] = length;
  layout.offset = start * layout.strides[axis];
  return layout;
}

StatusOr<Layout> Layout::Index(const Dims& dims, int64_t axis, int64_t index) {
  ASSIGN_OR_RETURN(const int at, ResolveAxis(axis, dims));
  if (index < -dims[at] || index >= dims[at]) {
    return InvalidArgument("index {} is out of range for axis {} of shape {}", index, axis,
                           ToString(dims));
  }
  Layout layout = Layout::Range(dims, at, index < 0 ? index + dims[at] : index, 1);
  RemoveAxis(layout, at);
  return layout;
}

Layout Layout::Moved(const Dims& from, int axis, int to) {
  Layout layout = Dense(from);
  const int64_t stride = layout.strides[axis];
  RemoveAxis(layout, axis);
  layout.dims.insert(layout.dims.begin() + to, from[axis]);
  layout.strides.insert(layout.strides.begin() + to, stride);
  return layout;
}

Layout Layout::Strided(const Dims& from, int axis, int64_t start, int64_t length, int64_t step) {
  Layout layout = Range(from, axis, start, length);
  layout.strides[axis] *= step;
  return layout;
}

bool Layout::IsContiguous() const {
  int64_t expected = 1;
  for (size_t i = dims.size(); i-- > 0;) {
    if (dims[i] != 1 && strides[i] != expected) return ElementCount(dims) == 0;
    expected *= dims[i];
  }
  return true;
}

Status Layout::Check(int64_t count) const {
  RETURN_IF_ERROR(CheckDims(dims));
  if (strides.size() != dims.size()) return InvalidArgument("there must be a stride for each axis");
  if (ElementCount(dims) == 0) return OkStatus();
  int128 lowest = offset, highest = offset;
  for (size_t i = 0; i < dims.size(); ++i) {
    (strides[i] < 0 ? lowest : highest) += int128{strides[i]} * (dims[i] - 1);
  }
  if (lowest >= 0 && highest < count) return OkStatus();
  return InvalidArgument("the view reaches outside a tensor of {} elements", count);
}

bool IsArrangement(Op op) {
  using enum Op;
  constexpr Op kOps[] = {kReshape,   kBroadcast, kTranspose, kExpandDims, kSqueeze,
                         kAtLeast2D, kIndexAxis, kIndex,     kSlice,      kDiag,
                         kView,      kPermute,   kRegroup};
  return std::ranges::count(kOps, op) > 0;
}

StatusOr<Layout> LayoutOf(const Node& node, const Dims& dims, const Dims& shape) {
  switch (node.op) {
    case Op::kReshape: return Reshaped(dims, shape);
    case Op::kRegroup: return Regrouped(dims, node.Get<Dims>("shape"));
    case Op::kPermute: return Permuted(dims, node.Get<Dims>("axes"));
    case Op::kBroadcast: return Layout::Broadcast(dims, shape);
    case Op::kExpandDims: return Expanded(dims, node.Get<Dims>("axis"));
    case Op::kSqueeze: return Squeezed(dims, node.GetIf<int64_t>("axis"));
    case Op::kAtLeast2D: return AtLeast2D(dims, node.Flag("to_column_vector"));
    case Op::kIndexAxis: return Layout::Index(dims, node.Int("axis"), node.Int("index"));
    case Op::kIndex: return Layout::Index(dims, 0, node.Int("index"));
    case Op::kSlice: return Sliced(node, dims);
    case Op::kDiag: return Diagonal(dims);
    case Op::kTranspose: {
      Layout layout = Layout::Dense(dims);
      std::ranges::reverse(layout.dims);
      std::ranges::reverse(layout.strides);
      return layout;
    }
    default: {
      Layout layout{node.Get<Dims>("shape"), node.Get<Dims>("strides"), node.Int("offset")};
      RETURN_IF_ERROR(layout.Check(ElementCount(dims)));
      return layout;
    }
  }
}

}  // namespace moose
