"""Arithmetic and real functions. Operands broadcast as in NumPy, but are never promoted.

With `saturate`, a result beyond the dtype's range is the nearest one within it, and no error.
"""

import math
import numbers
from collections.abc import Sequence

import numpy as np

from pymoose.computation.placements import Placement
from pymoose.edsl.arrangement import shape
from pymoose.edsl.expression import Expression, Operand, emit
from pymoose.edsl.values import as_list, as_operands, ones


def add(lhs: Operand, rhs: Operand, placement: Placement | None = None) -> Expression:
    """`lhs + rhs`."""
    return emit("Add", as_operands((lhs, rhs), placement), placement)


def sub(lhs: Operand, rhs: Operand, placement: Placement | None = None) -> Expression:
    """`lhs - rhs`."""
    return emit("Sub", as_operands((lhs, rhs), placement), placement)


def mul(lhs: Operand, rhs: Operand, placement: Placement | None = None) -> Expression:
    """`lhs * rhs`."""
    return emit("Mul", as_operands((lhs, rhs), placement), placement)


def div(
    lhs: Operand, rhs: Operand, placement: Placement | None = None, *, saturate: bool = False
) -> Expression:
    """`lhs / rhs`."""
    return emit("Div", as_operands((lhs, rhs), placement), placement, saturate=saturate or None)


def dot(lhs: Operand, rhs: Operand, placement: Placement | None = None) -> Expression:
    """The product of vectors or matrices."""
    return emit("Dot", as_operands((lhs, rhs), placement), placement)


def matmul(lhs: Operand, rhs: Operand, placement: Placement | None = None) -> Expression:
    """`lhs @ rhs`: `dot` on the last two axes, while those before them broadcast."""
    x, y = as_operands((lhs, rhs), placement)
    return emit("Dot" if x.dtype.is_integer else "MatMul", [x, y], placement)


def add_n(arrays: Sequence[Operand], placement: Placement | None = None) -> Expression:
    """The elementwise sum of a list or tuple."""
    return emit("AddN", as_list(arrays, placement), placement)


def neg(x: Expression, placement: Placement | None = None) -> Expression:
    """`-x`."""
    if not x.dtype.is_signed:
        raise TypeError(f"cannot negate {x.dtype}, which has no sign")
    return emit("Neg", [x], placement)


def square(x: Expression, placement: Placement | None = None) -> Expression:
    """`x * x`."""
    return mul(x, x, placement)


def power(base: Operand, exponent: Operand, placement: Placement | None = None) -> Expression:
    """`base ** exponent`. The base must be positive, unless the exponent is a whole number."""
    if isinstance(base, Expression) and isinstance(exponent, numbers.Real):
        number = float(exponent)
        if number.is_integer():
            return _whole_power(base, int(number), placement)
        if number in (0.5, -0.5):
            return (sqrt if number > 0 else rsqrt)(base, placement)
    if isinstance(base, Expression):
        return exp(mul(log(base, placement), exponent, placement), placement)
    if not np.all(np.asarray(base) > 0):
        raise ValueError("the base of a power with an expression as exponent must be positive")
    if isinstance(base, numbers.Real) and isinstance(exponent, Expression):
        bits = math.log2(base)
        return pow2(exponent if bits == 1 else mul(exponent, bits, placement), placement)
    return exp(mul(exponent, np.log(base), placement), placement)


def _whole_power(x: Expression, exponent: int, placement: Placement | None) -> Expression:
    if exponent < 0:
        return _whole_power(reciprocal(x, placement), -exponent, placement)
    if exponent == 0:
        return ones(shape(x, placement), x.dtype, placement)
    result = x
    for bit in f"{exponent:b}"[1:]:
        result = square(result, placement)
        if bit == "1":
            result = mul(result, x, placement)
    return result


def inverse(x: Expression, placement: Placement | None = None) -> Expression:
    """The inverse of a square matrix of floats, on a host."""
    return emit("Inverse", [x], placement)


def floor(x: Expression, placement: Placement | None = None) -> Expression:
    """The largest whole number not above `x`."""
    return emit("Floor", [x], placement)


def exp(x: Expression, placement: Placement | None = None, *, saturate: bool = False) -> Expression:
    """`e ** x`."""
    return emit("Exp", [x], placement, saturate=saturate or None)


def pow2(
    x: Expression, placement: Placement | None = None, *, saturate: bool = False
) -> Expression:
    """`2 ** x`."""
    return emit("Pow2", [x], placement, saturate=saturate or None)


def log(x: Expression, placement: Placement | None = None, *, saturate: bool = False) -> Expression:
    """The natural logarithm."""
    return emit("Log", [x], placement, saturate=saturate or None)


def log2(
    x: Expression, placement: Placement | None = None, *, saturate: bool = False
) -> Expression:
    """The logarithm to base 2."""
    return emit("Log2", [x], placement, saturate=saturate or None)


def sqrt(
    x: Expression, placement: Placement | None = None, *, saturate: bool = False
) -> Expression:
    """The square root."""
    return emit("Sqrt", [x], placement, saturate=saturate or None)


def rsqrt(
    x: Expression, placement: Placement | None = None, *, saturate: bool = False
) -> Expression:
    """`1 / sqrt(x)`."""
    return emit("Rsqrt", [x], placement, saturate=saturate or None)


def reciprocal(
    x: Expression, placement: Placement | None = None, *, saturate: bool = False
) -> Expression:
    """`1 / x`."""
    return emit("Reciprocal", [x], placement, saturate=saturate or None)


def sigmoid(x: Expression, placement: Placement | None = None) -> Expression:
    """`1 / (1 + exp(-x))`."""
    return emit("Sigmoid", [x], placement)


def tanh(x: Expression, placement: Placement | None = None) -> Expression:
    """The hyperbolic tangent."""
    return emit("Tanh", [x], placement)


def erf(x: Expression, placement: Placement | None = None) -> Expression:
    """The error function."""
    return emit("Erf", [x], placement)


def gelu(x: Expression, placement: Placement | None = None) -> Expression:
    """`x * (1 + erf(x / sqrt(2))) / 2`."""
    return emit("Gelu", [x], placement)
