"""Sorting, shuffling and picking. On shares, none of these discloses anything about the order."""

import numpy as np
import numpy.typing as npt

from pymoose.computation import dtypes, placements, types
from pymoose.computation.placements import Placement
from pymoose.edsl.arithmetic import floor
from pymoose.edsl.arrangement import reshape, size
from pymoose.edsl.expression import Expression, Operand, emit
from pymoose.edsl.order import minimum, relu
from pymoose.edsl.reductions import max, sum
from pymoose.edsl.values import cast, constant


def sort(
    x: Expression, axis: int = -1, placement: Placement | None = None, *, descending: bool = False
) -> Expression:
    """`x`, sorted along the axis."""
    return emit("Sort", [x], placement, axis=axis, descending=descending or None)


def argsort(
    x: Expression, axis: int = -1, placement: Placement | None = None, *, descending: bool = False
) -> Expression:
    """The positions that sort `x`, as uint64. Equal values keep their order."""
    return emit("Argsort", [x], placement, axis=axis, descending=descending or None)


def sort_by(
    keys: Expression,
    x: Expression,
    axis: int = 0,
    placement: Placement | None = None,
    *,
    descending: bool = False,
) -> Expression:
    """`x` in the stable order of `keys`, which are a vector along the axis or have x's shape.

    Several calls with the same keys share one sort.
    """
    return emit("SortBy", [keys, x], placement, axis=axis, descending=descending or None)


def top_k(
    x: Expression, k: int, placement: Placement | None = None
) -> tuple[Expression, Expression]:
    """The `k` largest values along the last axis, largest first, and their positions."""
    if k < 0:
        raise ValueError(f"k cannot be {k}")

    def first(ordered: Expression) -> Expression:
        return emit("Slice", [ordered], placement, slice=[(0, k, None)], ellipsis=0)

    return (
        first(sort(x, -1, placement, descending=True)),
        first(argsort(x, -1, placement, descending=True)),
    )


def shuffle(x: Expression, axis: int = 0, placement: Placement | None = None) -> Expression:
    """The positions along the axis in a uniformly random order. On shares no party knows it."""
    return emit("Shuffle", [x], placement, axis=axis)


def take(
    x: Expression, indices: Operand, axis: int = 0, placement: Placement | None = None
) -> Expression:
    """NumPy's `take`; also `x[indices]`. Indices that are a uint64 expression may be secret."""
    if isinstance(indices, Expression):
        return emit("Gather", [indices, x], placement, axis=axis)
    known = np.asarray(indices)
    if known.ndim == 1:
        return emit("Take", [x], placement, axis=axis, indices=known.tolist())
    return take(x, constant(known.tolist(), dtypes.uint64, placement=placement), axis, placement)


def quantile(
    x: Expression,
    q: npt.ArrayLike,
    axis: int | None = None,
    placement: Placement | None = None,
    *,
    where: Expression | None = None,
) -> Expression:
    """NumPy's `quantile`, with linear interpolation. The axis of a list `q` comes first.

    `where` is a bool vector along the axis, of the positions that count. How many those are stays
    secret; if there are none, the result means nothing.
    """
    levels = np.asarray(q, dtype=np.float64)
    if levels.ndim > 1 or not np.all((levels >= 0) & (levels <= 1)):
        raise ValueError("q is a number or a list of numbers, from 0 to 1")
    with placements.resolve(placement):
        x = reshape(x, [-1]) if axis is None else x
        along = axis or 0
        if where is None:
            count, ordered = size(x, x.dtype, along), sort(x, along)
        else:
            count = sum(cast(where, x.dtype))
            ordered = _valid_first(x, where, along)
        last = relu(count - 1)
        results = []
        for level in np.atleast_1d(levels):
            position = last * float(level)
            below = floor(position)
            pair = reshape(below, [1]) + np.array([0, 1])
            around = take(ordered, cast(minimum([pair, last]), dtypes.uint64), along)
            low, high = (emit("IndexAxis", [around], None, axis=along, index=i) for i in (0, 1))
            results.append(low + (high - low) * (position - below))
        if levels.ndim == 0:
            return results[0]
        return emit("Concat", [result[None] for result in results], None, axis=0)


def _valid_first(x: Expression, valid: Expression, axis: int) -> Expression:
    """Sorted, with the largest value in place of each that does not count."""
    # Taking the vector at the positions' numbers lays it along the axis, whatever the rank.
    ones = emit("Ones", [emit("Shape", [x], None)], None, types.TensorType(dtypes.uint64))
    positions = emit("CumSum", [ones], None, axis=axis) - 1
    return sort(emit("Mux", [take(valid, positions), x, max(x, axis, keepdims=True)], None), axis)
