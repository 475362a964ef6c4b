// Arithmetic on a model's tensors. What is known while importing is worked out at once, by the
// weights' owner and in doubles; anything else becomes an operation on shares.
#pragma once

#include <absl/functional/function_ref.h>

#include <span>

#include "models/emitter.h"

namespace moose::models {

// A public number.
Value Scalar(const Value& like, double value);
Value Mapped(const Value& known, absl::FunctionRef<double(double)> function);

// One of the IR's elementwise operators. These broadcast.
Value Apply(Op op, const Value& x);
Value Apply(Op op, const Value& x, const Value& y);
Value Where(const Value& condition, const Value& x, const Value& y);
Value Converted(const Value& x, Element element);

inline Value operator+(const Value& x, const Value& y) { return Apply(Op::kAdd, x, y); }
inline Value operator-(const Value& x, const Value& y) { return Apply(Op::kSub, x, y); }
inline Value operator*(const Value& x, const Value& y) { return Apply(Op::kMul, x, y); }
inline Value operator/(const Value& x, const Value& y) { return Apply(Op::kDiv, x, y); }
inline Value operator-(const Value& x) { return Apply(Op::kNeg, x); }
inline Value operator!(const Value& bits) { return Apply(Op::kNeg, bits); }
inline Value operator+(const Value& x, double y) { return x + Scalar(x, y); }
inline Value operator*(const Value& x, double y) { return y == 1 ? x : x * Scalar(x, y); }
inline Value Relu(const Value& x) { return Apply(Op::kRelu, x); }
inline Value Maximum(const Value& x, const Value& y) { return Apply(Op::kMaximum, x, y); }
inline Value Minimum(const Value& x, const Value& y) { return -Maximum(-x, -y); }

// Sum, Mean or Max. The axis keeps the extent 1.
Value Reduced(Op op, const Value& x, int axis);
Value Softmax(const Value& x, int axis);
Value MatMul(const Value& x, const Value& y);

Value Reshaped(const Value& x, Dims dims);
// The matrix whose rows run over the axes before `axis`.
Value Flattened(const Value& x, int axis);
Value WithoutAxis(const Value& x, int axis);
Value Permuted(const Value& x, const Dims& axes);
inline Value Transposed(const Value& matrix) { return Permuted(matrix, {1, 0}); }
Value Taken(const Value& x, int axis, Dims indices);
// `count` positions from `start`.
Value Sliced(const Value& x, int axis, int64_t start, int64_t count, int64_t step = 1);
Value Joined(std::span<const Value> parts, int axis);
Value Padded(const Value& x, const Dims& before, const Dims& after);
Value Expanded(const Value& x, const Dims& dims);

// The positions that `indices` name, known or secret, whose shape takes the place of the axis.
Value Gathered(const Value& x, int axis, const Value& indices);

// The elements of an integer tensor that must be known.
Dims Integers(const Value& value);

}  // namespace moose::models
