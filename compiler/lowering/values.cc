#include "compiler/lowering/values.h"

#include <cmath>

namespace moose {
namespace {

void RefuseUnlessSameType(bool same) {
  if (!same) Refuse(InvalidArgument("the values must have one type and precision: Cast them"));
}

}  // namespace

void CheckSameType(const Clear& x, const Clear& y) {
  RefuseUnlessSameType(x.dtype == y.dtype && x.wire.dtype() == y.wire.dtype() &&
                       x.precision.fractional == y.precision.fractional);
}

void CheckSameType(const Number& x, const Number& y) {
  RefuseUnlessSameType(x.ring() == y.ring() && x.fixed.has_value() == y.fixed.has_value() &&
                       x.fractional() == y.fractional());
}

DType WorkingRing(DType dtype, Precision precision) {
  const bool narrow = dtype == DType::kFixed64 && precision.integral + precision.fractional <= 32;
  return narrow ? DType::kRing64 : DType::kRing128;
}

void CheckPrecision(DType dtype, Precision precision) {
  const int most = std::min(WordBits(dtype), 120);
  if (precision.integral < 0 || precision.fractional < 0 ||
      precision.integral + precision.fractional > most) {
    Refuse(InvalidArgument("{} cannot hold {} integral and {} fractional bits: at most {} in all",
                           Name(dtype), precision.integral, precision.fractional, most));
  }
}

std::optional<Precision> PrecisionOf(const Type& type) {
  if (type.family != Family::kLogical || !kFixed.Has(type.dtype)) return std::nullopt;
  const Precision precision{type.integral, type.fractional};
  CheckPrecision(type.dtype, precision);
  return precision;
}

Precision SharedInputPrecision(const Type& type) {
  return PrecisionOf(type).value_or(type.dtype == DType::kFixed64 ? Precision{14, 23}
                                                                  : Precision{24, 40});
}

Precision EncodedPrecision(const Node& fixedpoint_encode) {
  const auto bits = [&](std::string_view name) {
    return static_cast<int>(std::clamp<int64_t>(fixedpoint_encode.Int(name), -1, 1 << 16));
  };
  return {bits("integral_precision"), bits("fractional_precision")};
}

bool KeepsPrecision(const Node& node) { return node.result.family == Family::kLogical; }

Dims ShapeValue(const Clear& shape) {
  const Node& node = shape.wire.builder().graph()[shape.wire.id()];
  if (node.op != Op::kConstant) Refuse(InvalidArgument("a shape must be known before the run"));
  const Dims dims = node.Get<Literal>("value").value.AsShape();
  if (const Status status = CheckDims(dims); !status.ok()) Refuse(status);
  return dims;
}

int64_t TermCount(const Node& node, const Dims& dims) {
  const int64_t* axis = node.GetIf<int64_t>("axis");
  const int64_t count = axis ? dims[OrRefuse(ResolveAxis(*axis, dims))] : ElementCount(dims);
  if (count == 0 && node.op != Op::kSum) {
    Refuse(InvalidArgument("there is no mean of nothing: the shape is {}", ToString(dims)));
  }
  return count;
}

uint128 MeanFactor(const Node& node, int64_t count) {
  const double factor = std::pow(static_cast<double>(node.Int("scaling_base")),
                                 static_cast<double>(node.Int("scaling_exp"))) *
                        (1 / static_cast<double>(count));
  if (!(factor >= 0 && factor < 0x1p127)) Refuse(InvalidArgument("the scale does not fit a ring"));
  return static_cast<uint128>(factor);
}

int BitPosition(const Node& node, std::string_view attribute, DType ring) {
  const int64_t position = node.Int(attribute);
  if (position < 0 || position >= WordBits(ring)) {
    Refuse(InvalidArgument("{} is {}, but must be from 0 to {}", attribute, position,
                           WordBits(ring) - 1));
  }
  return static_cast<int>(position);
}

int64_t ShiftedRows(const Node& node, const Dims& dims) {
  if (dims.empty() || dims[0] != node.Int("bit_length") || node.Int("amount") < 0) {
    Refuse(InvalidArgument("cannot shift shape {} by {} along a first axis of {}", ToString(dims),
                           node.Int("amount"), node.Int("bit_length")));
  }
  return std::min(node.Int("amount"), dims[0]);
}

}  // namespace moose
