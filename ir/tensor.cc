#include "ir/tensor.h"

namespace moose {

Status CheckDims(const Dims& dims) {
  if (dims.size() > kMaxRank) {
    return InvalidArgument("a tensor of rank {} is past the limit of {}", dims.size(), kMaxRank);
  }
  int64_t count = 1;
  for (const int64_t extent : dims) {
    if (extent < 0) return InvalidArgument("shape {} has a negative extent", ToString(dims));
    // Empty axes count as 1, so that no partial product of the extents can overflow either.
    if (extent > kMaxElements / count) {
      return InvalidArgument("shape {} is past the limit of {} elements", ToString(dims),
                             kMaxElements);
    }
    count *= std::max<int64_t>(extent, 1);
  }
  return OkStatus();
}

int64_t ElementCount(const Dims& dims) {
  int64_t count = 1;
  for (const int64_t extent : dims) count *= extent;
  return count;
}

std::string ToString(const Dims& dims) { return fmt::format("[{}]", fmt::join(dims, ",")); }

size_t TensorType::ByteSize(int64_t elements) const {
  switch (dtype) {
    case DType::kPacked: return (elements * bits + 63) / 64 * 8;
    case DType::kPlanes: return (elements + 63) / 64 * 8 * bits;
    default: return elements * ElementSize(dtype);
  }
}

std::string ToString(const TensorType& type) {
  const std::string bits = type.bits == 0 ? "" : fmt::format("({})", type.bits);
  return fmt::format("{}{}{}", Name(type.dtype), bits, ToString(type.dims));
}

Tensor::Tensor(TensorType type, Buffer buffer)
    : type_(std::move(type)), buffer_(std::move(buffer)) {
  MOOSE_CHECK(buffer_.size() == type_.ByteSize());
}

Tensor Tensor::Allocate(TensorType type) {
  Buffer buffer = Buffer::Allocate(type.ByteSize());
  return {std::move(type), std::move(buffer)};
}

Tensor Tensor::OfString(std::string_view text) {
  return Of({DType::kString, {static_cast<int64_t>(text.size())}}, text);
}

Tensor Tensor::OfShape(const Dims& dims) {
  return Of({DType::kShape, {static_cast<int64_t>(dims.size())}}, dims);
}

StatusOr<Tensor> Tensor::Create(TensorType type, Buffer buffer) {
  RETURN_IF_ERROR(CheckDims(type.dims));
  const bool known = type.dtype != DType::kUnknown && type.dtype <= DType::kUint64;
  const bool is_list = type.dtype == DType::kShape || type.dtype == DType::kString;
  const bool rank_fits = kNumbers.Has(type.dtype) || type.dims.size() == (is_list ? 1 : 0);
  if (!known || !rank_fits || type.bits < 0 || type.bits > (kFixed.Has(type.dtype) ? 127 : 0)) {
    return InvalidArgument("the value has no valid type");
  }
  if (buffer.size() != type.ByteSize()) {
    return InvalidArgument("{} takes {} bytes, but the value has {}", ToString(type),
                           type.ByteSize(), buffer.size());
  }
  Tensor tensor(std::move(type), std::move(buffer));
  if (tensor.dtype() == DType::kBit &&
      std::ranges::any_of(tensor.elements<uint8_t>(), [](uint8_t bit) { return bit > 1; })) {
    return InvalidArgument("a bit tensor holds something other than 0 and 1");
  }
  return tensor;
}

Dims Tensor::AsShape() const {
  const auto extents = elements<int64_t>();
  return Dims(extents.begin(), extents.end());
}

bool Tensor::operator==(const Tensor& other) const {
  if (type_ != other.type_) return false;
  return buffer_.data() == other.buffer_.data() || buffer_.view() == other.buffer_.view();
}

}  // namespace moose
