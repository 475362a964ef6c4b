#include "models/value.h"

#include "ir/shapes.h"

namespace moose::models {

int Value::Axis(int64_t axis) const {
  if (axis < -rank() || axis >= rank()) {
    Reject("axis {} is out of range for shape {}", axis, Describe(dims));
  }
  return static_cast<int>(axis < 0 ? axis + rank() : axis);
}

int64_t Value::FixedExtent(int axis) const {
  const int64_t extent = dims[Axis(axis)];
  if (extent < 0) Reject("axis {} of shape {} depends on the number of rows", axis, Describe(dims));
  return extent;
}

std::string Describe(const Dims& dims) {
  std::vector<std::string> extents;
  for (const int64_t extent : dims) {
    extents.push_back(extent >= 0    ? fmt::to_string(extent)
                      : extent == -1 ? "n"
                                     : fmt::format("{}n", -extent));
  }
  return fmt::format("[{}]", fmt::join(extents, ","));
}

int64_t Volume(std::span<const int64_t> dims) {
  if (dims.size() > kMaxRank) Reject("a tensor has more than {} axes", kMaxRank);
  int128 volume = 1;
  for (const int64_t extent : dims) {
    if (extent < 0 && volume < 0) Reject("more than one axis depends on the number of rows");
    volume *= extent == 0 ? 1 : extent;
    if (volume > kMaxElements || volume < -kMaxElements) {
      Reject("a tensor has more than {} elements", kMaxElements);
    }
  }
  return std::ranges::count(dims, 0) > 0 ? 0 : static_cast<int64_t>(volume);
}

Dims Broadcast(const Dims& x, const Dims& y) {
  const StatusOr<Dims> result = BroadcastExtents(x, y);
  if (!result.ok()) Reject("shapes {} and {} do not broadcast", Describe(x), Describe(y));
  return *result;
}

}  // namespace moose::models
