"""Python's operators, all of which go through `__array_ufunc__`.

NumPy's own mixin would make errors name a line of NumPy's in place of the user's.
"""

import abc
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import numpy as np

from pymoose import edsl
from pymoose.edsl.expression import Expression

LOGIC = (np.bitwise_and, np.bitwise_or, np.bitwise_xor, np.invert)
COMPARISONS = (np.equal, np.not_equal, np.less, np.less_equal, np.greater, np.greater_equal)
# No value makes these fail.
HARMLESS = (*LOGIC, *COMPARISONS, np.add, np.subtract, np.negative, np.maximum, np.minimum)


def _forward(ufunc: np.ufunc) -> Callable[..., Any]:
    return lambda self, *other: self._elementwise(ufunc, (self, *other))


def _reflected(ufunc: np.ufunc) -> Callable[..., Any]:
    return lambda self, other: self._elementwise(ufunc, (other, self))


def where_defined(ufunc: np.ufunc, result: Expression, defined: Expression) -> Expression:
    """A comparison's result as NaN would have it."""
    return edsl.where(defined, result, ufunc is np.not_equal)


class Operators(abc.ABC):
    @abc.abstractmethod
    def _elementwise(self, ufunc: np.ufunc, inputs: Sequence[Any]) -> Any: ...

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if method != "__call__" or options:
            return NotImplemented
        return self._elementwise(ufunc, inputs)

    def __bool__(self) -> NoReturn:
        raise TypeError(
            "a table has no values until it runs, so `if`, `and`, `or` and `not` cannot test it; "
            "use &, | and ~"
        )

    def __array__(self, *args: object, **kwargs: object) -> NoReturn:
        raise TypeError("a table has no elements until it runs; its expression is `.values`")

    __add__, __radd__ = _forward(np.add), _reflected(np.add)
    __sub__, __rsub__ = _forward(np.subtract), _reflected(np.subtract)
    __mul__, __rmul__ = _forward(np.multiply), _reflected(np.multiply)
    __truediv__, __rtruediv__ = _forward(np.divide), _reflected(np.divide)
    __pow__, __rpow__ = _forward(np.power), _reflected(np.power)
    __and__, __rand__ = _forward(np.bitwise_and), _reflected(np.bitwise_and)
    __or__, __ror__ = _forward(np.bitwise_or), _reflected(np.bitwise_or)
    __xor__, __rxor__ = _forward(np.bitwise_xor), _reflected(np.bitwise_xor)
    __eq__, __ne__ = _forward(np.equal), _forward(np.not_equal)
    __lt__, __le__ = _forward(np.less), _forward(np.less_equal)
    __gt__, __ge__ = _forward(np.greater), _forward(np.greater_equal)
    __neg__, __invert__ = _forward(np.negative), _forward(np.invert)
    __abs__ = abs = _forward(np.absolute)
