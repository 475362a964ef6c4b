"""Expressions, their operators, and the one place where operations are made."""

from __future__ import annotations

import contextvars
import os
import sys
from collections.abc import Iterator, Sequence
from types import FrameType
from typing import Any, NoReturn, TypeAlias

import numpy as np
import numpy.typing as npt

from pymoose import _native, edsl
from pymoose.computation import placements, types
from pymoose.computation.dtypes import DType
from pymoose.computation.placements import Placement

# Numbers and arrays become public constants, with the dtype of the expression beside them.
Operand: TypeAlias = "Expression | npt.ArrayLike"

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep

# NumPy's ufuncs that go by another name here.
_UFUNCS = {
    "absolute": "abs",
    "bitwise_and": "logical_and",
    "bitwise_or": "logical_or",
    "bitwise_xor": "logical_xor",
    "divide": "div",
    "exp2": "pow2",
    "invert": "logical_not",
    "multiply": "mul",
    "negative": "neg",
    "sign": "",  # NumPy's differs at 0.
    "subtract": "sub",
}


# The indices of the loops whose bodies this thread is tracing.
open_loops: contextvars.ContextVar[tuple[Expression, ...]] = contextvars.ContextVar(
    "open_loops", default=()
)


def users_line() -> str:
    """The innermost line of the call stack that is not this package's."""
    frame: FrameType = sys._getframe(2)
    while frame.f_code.co_filename.startswith(_PACKAGE) and frame.f_back is not None:
        frame = frame.f_back
    return f"{frame.f_code.co_filename}:{frame.f_lineno}"


def emit(
    operator: str,
    operands: Sequence[Expression],
    placement: Placement | None,
    result: types.ValueType | None = None,
    label: str = "",
    /,
    **attributes: object,
) -> Expression:
    """The library checks the types. `result` is for one that the operands leave open."""
    placement = placements.resolve(placement)
    source = users_line()
    if operator in ("Shuffle", "AddNoise"):  # What does not depend on a loop would run only once.
        for index in open_loops.get():
            operands = [emit("Carry", [index, *operands], placement)]
    try:
        natives = [operand.native for operand in operands]
    except AttributeError:
        kinds = ", ".join(type(operand).__name__ for operand in operands)
        raise TypeError(f"{source}: {operator} takes expressions, not ({kinds})") from None
    site, declared = placements.to_site(placement), result.to_ir() if result else None
    try:
        native = _native.Expression(operator, natives, attributes, site, declared, label, source)
    except ValueError as error:
        raise ValueError(f"{source}: {error}") from None
    return Expression(native, placement)


class Expression:
    """A value that a computation will have. Operators use the current placement."""

    __slots__ = ("__weakref__", "native", "placement")

    def __init__(self, native: _native.Expression, placement: Placement | None = None) -> None:
        self.native = native
        self.placement = placement or placements.from_site(*native.site)

    @property
    def vtype(self) -> types.ValueType:
        return types.from_ir(self.native.type)

    @property
    def dtype(self) -> DType:
        vtype = self.vtype
        if not isinstance(vtype, types.TensorType):
            raise ValueError(f"expected a tensor, not a value of {vtype}")
        return vtype.dtype

    @property
    def T(self) -> Expression:
        return edsl.transpose(self)

    def __repr__(self) -> str:
        return f"<Expression of {self.vtype} on {self.placement.name}>"

    def __hash__(self) -> int:
        return id(self)

    def __copy__(self) -> Expression:
        return self

    def __deepcopy__(self, memo: object) -> Expression:
        return self

    def __bool__(self) -> NoReturn:
        raise TypeError(
            "an expression has no value until it runs, so `if`, `while`, `and`, `or` and `not` "
            "cannot test it; use pm.where, &, | and ~"
        )

    def __iter__(self) -> Iterator[Expression]:
        raise TypeError("an expression has no length until it runs; index it with range(n)")

    def __array__(self, *args: object, **kwargs: object) -> NoReturn:
        raise TypeError("an expression has no elements until it runs; use pymoose's functions")

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        function = vars(edsl).get(_UFUNCS.get(ufunc.__name__, ufunc.__name__))
        if function is None or method != "__call__" or options:
            return NotImplemented
        return function(inputs) if function in (edsl.maximum, edsl.minimum) else function(*inputs)

    def __getitem__(self, key: Any) -> Expression:
        return edsl.arrangement.subscript(self, key)

    def __neg__(self) -> Expression:
        return edsl.neg(self)

    def __pos__(self) -> Expression:
        return self

    def __abs__(self) -> Expression:
        return edsl.abs(self) if self.dtype.is_signed else self

    def __invert__(self) -> Expression:
        return edsl.logical_not(self)

    def __eq__(self, other: Any) -> Expression:  # type: ignore[override]
        return NotImplemented if other is None else edsl.equal(self, other)

    def __ne__(self, other: Any) -> Expression:  # type: ignore[override]
        return NotImplemented if other is None else edsl.not_equal(self, other)

    def __lt__(self, other: Operand) -> Expression:
        return edsl.less(self, other)

    def __le__(self, other: Operand) -> Expression:
        return edsl.less_equal(self, other)

    def __gt__(self, other: Operand) -> Expression:
        return edsl.greater(self, other)

    def __ge__(self, other: Operand) -> Expression:
        return edsl.greater_equal(self, other)

    def __add__(self, other: Operand) -> Expression:
        return edsl.add(self, other)

    def __radd__(self, other: Operand) -> Expression:
        return edsl.add(other, self)

    def __sub__(self, other: Operand) -> Expression:
        return edsl.sub(self, other)

    def __rsub__(self, other: Operand) -> Expression:
        return edsl.sub(other, self)

    def __mul__(self, other: Operand) -> Expression:
        return edsl.mul(self, other)

    def __rmul__(self, other: Operand) -> Expression:
        return edsl.mul(other, self)

    def __truediv__(self, other: Operand) -> Expression:
        return edsl.div(self, other)

    def __rtruediv__(self, other: Operand) -> Expression:
        return edsl.div(other, self)

    def __matmul__(self, other: Operand) -> Expression:
        return edsl.matmul(self, other)

    def __rmatmul__(self, other: Operand) -> Expression:
        return edsl.matmul(other, self)

    def __pow__(self, other: Operand) -> Expression:
        return edsl.power(self, other)

    def __rpow__(self, other: Operand) -> Expression:
        return edsl.power(other, self)

    def __and__(self, other: Operand) -> Expression:
        return edsl.logical_and(self, other)

    def __rand__(self, other: Operand) -> Expression:
        return edsl.logical_and(other, self)

    def __or__(self, other: Operand) -> Expression:
        return edsl.logical_or(self, other)

    def __ror__(self, other: Operand) -> Expression:
        return edsl.logical_or(other, self)

    def __xor__(self, other: Operand) -> Expression:
        return edsl.logical_xor(self, other)

    def __rxor__(self, other: Operand) -> Expression:
        return edsl.logical_xor(other, self)


class LoopIndex(Expression):
    """The number of a loop's iteration, from 0."""

    __slots__ = ()
