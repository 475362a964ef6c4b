#pragma once

#include <absl/container/inlined_vector.h>

#include <algorithm>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "ir/buffer.h"
#include "ir/dtype.h"
#include "ir/status.h"

namespace moose {

using Dims = absl::InlinedVector<int64_t, 3>;

inline constexpr int kMaxRank = 32;
inline constexpr int64_t kMaxElements = int64_t{1} << 32;

// Refuses negative extents and shapes past the limits above. Shapes from outside pass through it.
Status CheckDims(const Dims& dims);
int64_t ElementCount(const Dims& dims);
std::string ToString(const Dims& dims);  // "[2,3]"

// What is known about a host value before it is computed.
struct TensorType {
  DType dtype = DType::kUnknown;
  Dims dims;
  int bits = 0;  // Fractional bits of fixed point; bits per element of kPacked and kPlanes.

  int64_t count() const { return ElementCount(dims); }
  size_t ByteSize() const { return ByteSize(count()); }
  size_t ByteSize(int64_t elements) const;
  bool operator==(const TensorType&) const = default;
};

std::string ToString(const TensorType& type);  // "Float64[2,3]"

// A dense row-major host value. Copies share the elements, which only their creator writes.
class Tensor {
 public:
  Tensor() : type_{DType::kUnit} {}
  // Requires `buffer.size() == type.ByteSize()`.
  Tensor(TensorType type, Buffer buffer);

  static Tensor Allocate(TensorType type);
  static Tensor OfString(std::string_view text);
  static Tensor OfShape(const Dims& dims);
  template <typename Range>
  static Tensor Of(TensorType type, const Range& elements) {
    return {std::move(type), Buffer::CopyOf({reinterpret_cast<const char*>(std::data(elements)),
                                             std::size(elements) * sizeof(*std::data(elements))})};
  }
  // For a type and bytes from outside: checks the shape, the size and that bits are 0 or 1.
  static StatusOr<Tensor> Create(TensorType type, Buffer buffer);

  const TensorType& type() const { return type_; }
  DType dtype() const { return type_.dtype; }
  const Dims& dims() const { return type_.dims; }
  const Buffer& buffer() const { return buffer_; }

  template <typename T>
  std::span<T> elements() const {
    return {reinterpret_cast<T*>(buffer_.data()), buffer_.size() / sizeof(T)};
  }
  std::string_view AsString() const { return buffer_.view(); }
  Dims AsShape() const;

  // Equal type and bytes, so NaN equals itself.
  bool operator==(const Tensor& other) const;

 private:
  TensorType type_;
  Buffer buffer_;
};

}  // namespace moose
