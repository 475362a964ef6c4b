"""Every operator of the IR, straight from its table."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from pymoose import _arrays, _native
from pymoose.computation import types
from pymoose.computation.dtypes import DType
from pymoose.computation.placements import Placement
from pymoose.edsl.expression import Expression, emit

_ROWS = {row[1]: row for row in _native.operators()}


def apply(
    operator: str,
    *operands: Expression,
    dtype: DType | None = None,
    placement: Placement | None = None,
    **attributes: Any,
) -> Expression:
    """Any operator by its name in the IR. `dtype` is for a result that the operands leave open."""
    for name, value in attributes.items():
        if isinstance(value, np.ndarray):
            attributes[name] = _arrays.to_tensor(value, copy=True)
    return emit(operator, operands, placement, types.declared(dtype, None), **attributes)


@functools.cache
def function_named(name: str) -> Callable[..., Expression]:
    """`apply` for the operator with this name in snake case."""
    if name not in _ROWS:
        raise AttributeError(f"pymoose has no attribute {name!r}")
    operator, _, _, attributes, summary = _ROWS[name]
    function = functools.partial(apply, operator)
    function.__doc__ = f"{summary} Attributes: {', '.join(attributes) or 'none'}."
    return function
