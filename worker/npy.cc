#include "worker/npy.h"

#include <iconv.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <optional>

#include "worker/elements.h"
#include "worker/npy_header.h"

namespace moose {
namespace {

constexpr DTypeSet kHalved{DType::kRing128, DType::kSeed, DType::kPrfKey};
constexpr DTypeSet kWritable = kNumbers | kHalved | DTypeSet{DType::kShape, DType::kString};

// How a file holds elements of `dtype` as they lie in memory.
NpyElement NativeElement(DType dtype) {
  const size_t size = ElementSize(dtype);
  if (kHalved.Has(dtype)) return {'V', size};
  if (dtype == DType::kBit) return {'b', size};
  if (kFloats.Has(dtype)) return {'f', size};
  return {kSignedInts.Has(dtype) || dtype == DType::kShape ? 'i' : 'u', size};
}

std::optional<std::string> Recode(std::string_view text, const char* from, const char* to) {
  std::string result(4 * text.size(), '\0');
  char* in = const_cast<char*>(text.data());
  char* out = result.data();
  size_t in_left = text.size();
  size_t out_left = result.size();
  const iconv_t converter = iconv_open(to, from);
  if (converter == reinterpret_cast<iconv_t>(-1)) return std::nullopt;
  iconv(converter, &in, &in_left, &out, &out_left);
  iconv_close(converter);
  result.resize(result.size() - out_left);
  return in_left == 0 ? std::optional(result) : std::nullopt;
}

StatusOr<Tensor> ReadString(const NpyHeader& header, std::string_view data) {
  std::optional<std::string> text;
  if (header.element.kind == 'S') text = data;
  if (header.element.kind == 'U') {
    text = Recode(data, header.element.big_endian ? "UTF-32BE" : "UTF-32LE", "UTF-8");
  }
  if (!text || ElementCount(header.dims) != 1) {
    return InvalidArgument("a string is wanted, but the file does not hold exactly one");
  }
  text->erase(text->find_last_not_of('\0') + 1);  // NumPy pads strings with zeros.
  return Tensor::OfString(*text);
}

Buffer ToLittleEndian(const NpyElement& element, const Buffer& data) {
  const size_t word = element.kind == 'c' ? element.size / 2 : element.size;
  Buffer result = Buffer::Allocate(data.size());
  for (size_t at = 0; at < data.size(); at += word) {
    std::reverse_copy(data.data() + at, data.data() + at + word, result.data() + at);
  }
  return result;
}

Buffer ToRowMajor(const NpyHeader& header, const Buffer& data) {
  const size_t size = header.element.size;
  const int rank = static_cast<int>(header.dims.size());
  Dims strides(rank, static_cast<int64_t>(size));
  for (int axis = 1; axis < rank; ++axis) strides[axis] = strides[axis - 1] * header.dims[axis - 1];
  Buffer result = Buffer::Allocate(data.size());
  Dims index(rank, 0);
  int64_t from = 0;
  for (size_t to = 0; to < data.size(); to += size) {
    std::memcpy(result.data() + to, data.data() + from, size);
    for (int axis = rank - 1; axis >= 0; --axis) {
      from += strides[axis];
      if (++index[axis] < header.dims[axis]) break;
      from -= strides[axis] * index[axis];
      index[axis] = 0;
    }
  }
  return result;
}

template <typename T>
T Unaligned(const std::byte* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof(T));
  return value;
}

float HalfToFloat(uint16_t half) {
  const int exponent = half >> 10 & 31;
  const auto fraction = static_cast<float>(half & 1023);
  const float magnitude = exponent == 31  ? (fraction == 0 ? INFINITY : NAN)
                          : exponent == 0 ? std::ldexp(fraction, -24)
                                          : std::ldexp(fraction + 1024, exponent - 25);
  return half >> 15 ? -magnitude : magnitude;
}

Exact FloatAt(const std::byte* bytes, size_t size) {
  switch (size) {
    case 2: return HalfToFloat(Unaligned<uint16_t>(bytes));
    case 4: return Unaligned<float>(bytes);
    case 8: return Unaligned<double>(bytes);
    default: return Unaligned<long double>(bytes);
  }
}

template <typename Signed>
Exact IntegerAt(const std::byte* bytes, bool is_signed) {
  if (is_signed) return Unaligned<Signed>(bytes);
  return Unaligned<std::make_unsigned_t<Signed>>(bytes);
}

// Nothing for an element that is neither real nor within 64 bits.
std::optional<Exact> NumberAt(const NpyElement& element, const std::byte* bytes) {
  const size_t half = element.size / 2;
  switch (element.kind) {
    case 'b': return *bytes != std::byte{0};
    case 'f': return FloatAt(bytes, element.size);
    case 'c':
      if (FloatAt(bytes + half, half) != 0) return std::nullopt;
      return FloatAt(bytes, half);
    case 'V':
      if (Unaligned<uint64_t>(bytes + half) != 0) return std::nullopt;
      return Unaligned<uint64_t>(bytes);
    default: break;
  }
  switch (element.size) {
    case 1: return IntegerAt<int8_t>(bytes, element.kind == 'i');
    case 2: return IntegerAt<int16_t>(bytes, element.kind == 'i');
    case 4: return IntegerAt<int32_t>(bytes, element.kind == 'i');
    default: return IntegerAt<int64_t>(bytes, element.kind == 'i');
  }
}

StatusOr<Buffer> ConvertElements(const NpyElement& from, const Buffer& data, DType dtype) {
  const size_t count = data.size() / from.size;
  const size_t size = ElementSize(dtype);
  const bool may_round = from.kind == 'f' || from.kind == 'c';
  Buffer result = Buffer::Allocate(count * size);
  for (size_t i = 0; i < count; ++i) {
    const std::optional<Exact> value = NumberAt(from, data.data() + i * from.size);
    if (!value || !StoreElement(*value, dtype, may_round, result.data() + i * size)) {
      return WithPrivateDetail(
          InvalidArgument("the file holds a value that {} cannot hold", Name(dtype)),
          fmt::format("element {} of its array of {}{}", i, from.kind, from.size));
    }
  }
  return result;
}

}  // namespace

StatusOr<Tensor> ReadNpy(const Buffer& file, DType dtype) {
  dtype = Stored(dtype);
  ASSIGN_OR_RETURN(const NpyHeader header, ReadNpyHeader(file.view()));
  const NpyElement& element = header.element;
  Buffer data = file.Slice(header.data_offset, file.size() - header.data_offset);
  if (dtype == DType::kString) return ReadString(header, data.view());
  if (kFixed.Has(dtype) || !kWritable.Has(dtype)) {
    return InvalidArgument("a file cannot give {}; read floats and Cast them", Name(dtype));
  }
  if (element.kind == 'S' || element.kind == 'U') {
    return InvalidArgument("{} is wanted, but the file holds strings", Name(dtype));
  }

  if (element.big_endian) data = ToLittleEndian(element, data);
  if (header.fortran_order) data = ToRowMajor(header, data);
  const NpyElement native = NativeElement(dtype);
  if (element.kind != native.kind || element.size != native.size) {
    ASSIGN_OR_RETURN(data, ConvertElements(element, data, dtype));
  } else if (reinterpret_cast<uintptr_t>(data.data()) % alignof(uint128) != 0) {
    data = Buffer::CopyOf(data.view());
  }
  if (dtype == DType::kShape && header.dims.size() != 1) {
    return InvalidArgument("a shape is wanted, but the file does not hold a list of extents");
  }
  return Tensor::Create({dtype, header.dims}, std::move(data));
}

Status CheckNpyType(const TensorType& type) {
  if (kWritable.Has(type.dtype)) return OkStatus();
  return InvalidArgument("a .npy file cannot hold {}", Name(type.dtype));
}

StatusOr<std::vector<Buffer>> WriteNpy(const Tensor& tensor) {
  RETURN_IF_ERROR(CheckNpyType(tensor.type()));
  if (kFixed.Has(tensor.dtype())) {
    const Tensor reals = Tensor::Allocate({DType::kFloat64, tensor.dims()});
    int64_t index = 0;
    for (double& real : reals.elements<double>()) real = RealAt(tensor, index++);
    return WriteNpy(reals);
  }
  if (tensor.dtype() == DType::kString) {
    std::optional<std::string> text = Recode(tensor.AsString(), "UTF-8", "UTF-32LE");
    if (!text) return InvalidArgument("the string is not UTF-8");
    text->resize(std::max<size_t>(text->size(), 4));  // NumPy has no strings of width 0.
    return std::vector{Buffer::CopyOf(WriteNpyHeader({'U', text->size()}, {}) + *text)};
  }
  return std::vector{Buffer::CopyOf(WriteNpyHeader(NativeElement(tensor.dtype()), tensor.dims())),
                     tensor.buffer()};
}

}  // namespace moose
