// A tensor of the model while it is imported.
#pragma once

#include <cmath>
#include <memory>
#include <vector>

#include "ir/builder.h"

namespace moose::models {

class Emitter;

// The type that ONNX gives the elements. In the program, all but bits are fixed point, and a text
// label is its position in the list of labels.
enum class Element : uint8_t { kFloat32, kFloat64, kInteger, kBool, kText };

// The number of rows is known only when the program runs. The extent -k stands for k times that
// number, and inside an integer tensor, such as the result of Shape, so does k times this prime.
inline constexpr double kRowsMarker = 2147483629;

inline bool CountsRows(double integer) {
  return integer != 0 && std::fmod(integer, kRowsMarker) == 0;
}

struct Value {
  Emitter* emitter = nullptr;
  Element element = Element::kFloat32;
  Dims dims;

  // Either the elements are known now, or a node of the program computes them.
  std::shared_ptr<const std::vector<double>> known;
  NodeId node = -1;

  bool is_public = false;       // Known elements are weights, unless they follow from the graph.
  bool may_be_missing = false;  // It may hold the stand-in for NaN.

  int rank() const { return static_cast<int>(dims.size()); }
  bool is_real() const { return element == Element::kFloat32 || element == Element::kFloat64; }
  int Axis(int64_t axis) const;  // May be negative.
  // Refuses an axis whose extent depends on the number of rows.
  int64_t FixedExtent(int axis) const;

  Value As(Element other) const {
    Value copy = *this;
    copy.element = other;
    return copy;
  }
};

template <typename... Args>
[[noreturn]] void Reject(fmt::format_string<Args...> format, const Args&... args) {
  Refuse(FormatError(StatusCode::kInvalidArgument, format, fmt::make_format_args(args...)));
}

// "[n,3,4n]"
std::string Describe(const Dims& dims);

// The product of extents, which is itself one. Refuses shapes that no tensor can have.
int64_t Volume(std::span<const int64_t> dims);

Dims Broadcast(const Dims& x, const Dims& y);

}  // namespace moose::models
