"""Operations that pick and rearrange elements. They reveal nothing, and shapes are public."""

import numbers
import operator
from collections.abc import Sequence
from types import EllipsisType
from typing import Any, SupportsIndex

import numpy as np

from pymoose.computation import dtypes, types
from pymoose.computation.dtypes import DType
from pymoose.computation.placements import Placement
from pymoose.edsl.expression import Expression, LoopIndex, Operand, emit
from pymoose.edsl.values import ShapeLike, as_list, as_shape, constant


def shape(x: Expression, placement: Placement | None = None) -> Expression:
    """The extents, as a value of `ShapeType`."""
    return emit("Shape", [x], placement)


def size(
    x: Expression,
    dtype: DType = dtypes.uint64,
    axis: int | None = None,
    placement: Placement | None = None,
) -> Expression:
    """The number of elements, or the extent of an axis, as a public scalar."""
    return emit("Count", [shape(x, placement)], placement, types.TensorType(dtype), axis=axis)


def arange(
    shape: ShapeLike, dtype: DType = dtypes.uint64, placement: Placement | None = None
) -> Expression:
    """0, 1, 2 and so on, in that length or shape."""
    return emit("Iota", [as_shape(shape, placement)], placement, types.TensorType(dtype), start=0)


def reshape(x: Expression, shape: ShapeLike, placement: Placement | None = None) -> Expression:
    """The same elements, in row-major order. One extent may be -1, and takes what is left."""
    extents = [] if isinstance(shape, Expression) else np.atleast_1d(shape).tolist()
    if -1 in extents and 0 not in extents:
        return emit("Regroup", [x], placement, None, "reshape", shape=extents)
    return emit("Reshape", [x, as_shape(shape, placement)], placement)


def broadcast_to(x: Expression, shape: ShapeLike, placement: Placement | None = None) -> Expression:
    """Repeats `x` to fill the shape."""
    return emit("Broadcast", [as_shape(shape, placement), x], placement)


def transpose(
    x: Expression, placement: Placement | None = None, *, axes: Sequence[int] | None = None
) -> Expression:
    """Reverses the axes, as `x.T` does, or puts them in the order `axes`."""
    if axes is not None:
        return emit("Permute", [x], placement, axes=list(axes))
    return emit("Transpose", [x], placement)


def expand_dims(
    x: Expression, axis: int | Sequence[int], placement: Placement | None = None
) -> Expression:
    """Inserts axes of extent 1 at these positions of the result."""
    return emit("ExpandDims", [x], placement, axis=axis if isinstance(axis, Sequence) else [axis])


def squeeze(
    x: Expression, axis: int | None = None, placement: Placement | None = None
) -> Expression:
    """Removes that axis of extent 1, or all of them."""
    return emit("Squeeze", [x], placement, axis=axis)


def atleast_2d(
    x: Expression, to_column_vector: bool = False, placement: Placement | None = None
) -> Expression:
    """Makes a scalar or a vector a matrix."""
    return emit("AtLeast2D", [x], placement, None, "atleast_2d", to_column_vector=to_column_vector)


def concatenate(
    arrays: Sequence[Operand], axis: int = 0, placement: Placement | None = None
) -> Expression:
    """Joins a list or tuple along an axis that they have."""
    return emit("Concat", as_list(arrays, placement), placement, None, "concatenate", axis=axis)


def stack(
    arrays: Sequence[Operand], axis: int = 0, placement: Placement | None = None
) -> Expression:
    """Joins a list or tuple along a new axis."""
    parts = [expand_dims(x, axis, placement) for x in as_list(arrays, placement)]
    return concatenate(parts, axis, placement)


def index_axis(
    x: Expression, axis: int, index: int | LoopIndex, placement: Placement | None = None
) -> Expression:
    """Takes one position of the axis, and drops the axis. The index may be a loop's."""
    if isinstance(index, LoopIndex):
        return emit("SliceAt", [index, x], placement, axis=_whole(axis))
    return emit("IndexAxis", [x], placement, axis=_whole(axis), index=_whole(index))


def select(
    x: Expression, axis: int, index: Operand, placement: Placement | None = None
) -> Expression:
    """Keeps the positions where the bool vector `index` is true. All parties learn how many."""
    if not isinstance(index, Expression):
        index = constant(index, placement=placement)
    if index.dtype != dtypes.bool_:
        raise ValueError(f"positions are selected by a mask of bool_, not of {index.dtype}")
    return emit("Select", [index, x], placement, axis=axis)


def sliced(x: Expression, begin: int, end: int, placement: Placement | None = None) -> Expression:
    """The positions from `begin` up to, but without, `end`, of a shape or a vector."""
    return emit("Slice", [x], placement, slice=[(_whole(begin), _whole(end), None)])


def strided_slice(
    x: Expression, slices: Sequence[slice | EllipsisType], placement: Placement | None = None
) -> Expression:
    """A slice of each leading axis, or after `...` of the last ones, as in NumPy."""
    if not isinstance(slices, list | tuple) or slices.count(...) > 1:
        raise ValueError("expected a list or tuple of slices, with at most one `...`")
    ranges = [_range(each) for each in slices if each is not ...]
    rest = slices.index(...) if ... in slices else None
    attributes = {"slice": ranges, "numpy": True, "ellipsis": rest}
    return emit("Slice", [x], placement, None, "strided_slice", **attributes)


def subscript(x: Expression, key: Any) -> Expression:
    """`x[key]`."""
    if x.vtype == types.ShapeType():
        return _of_shape(x, key)
    is_slices = isinstance(key, list) and all(isinstance(k, slice | EllipsisType) for k in key)
    if isinstance(key, Expression) and key.dtype != dtypes.uint64:
        return select(x, 0, key)
    if isinstance(key, Expression) and not isinstance(key, LoopIndex):
        return emit("Gather", [key, x], None, axis=0)
    items = list(key) if is_slices or isinstance(key, tuple) else [key]
    ellipses = [i for i, item in enumerate(items) if item is ...]
    if len(ellipses) > 1:  # In Moose, each stands for one axis.
        items, ellipses = [slice(None) if item is ... else item for item in items], []
    for item in items:
        is_whole = isinstance(item, numbers.Integral | LoopIndex) and not isinstance(item, bool)
        if not (is_whole or item is None or isinstance(item, slice | EllipsisType)):
            raise IndexError(f"an index is an int, a slice, None or ..., not {type(item).__name__}")

    ranges = [
        i if isinstance(i, slice | EllipsisType) else slice(None) for i in items if i is not None
    ]
    only_slices = all(isinstance(item, slice | EllipsisType) for item in items)
    if only_slices or any(each not in (slice(None), ...) for each in ranges):
        x = strided_slice(x, ranges)
    split = ellipses[0] if ellipses else len(items)
    x = _indexed(x, items[:split], 0, 1)
    return _indexed(x, items[:split:-1], -1, -1)


def _indexed(x: Expression, items: list[Any], axis: int, step: int) -> Expression:
    """Drops and inserts axes, walking inward from one end."""
    for item in items:
        if item is None:
            x = expand_dims(x, axis)
        elif not isinstance(item, slice):
            x = index_axis(x, axis, item)
            continue
        axis += step
    return x


def _of_shape(x: Expression, key: Any) -> Expression:
    if isinstance(key, tuple | list) and len(key) == 2:
        return sliced(x, *key)
    if not isinstance(key, slice) or key.step is not None:
        raise ValueError("a shape takes one slice without a step, as in s[1:]")
    return emit("Slice", [x], None, slice=[_range(key)], numpy=True)


def _whole(number: Any) -> int:
    if not isinstance(number, SupportsIndex):
        raise ValueError(f"an axis or index is an int, not {type(number).__name__}")
    return operator.index(number)


def _range(each: object) -> tuple[int, int | None, int | None]:
    if not isinstance(each, slice):
        raise ValueError(f"expected a slice, not {type(each).__name__}")
    start, stop, step = (n if n is None else _whole(n) for n in (each.start, each.stop, each.step))
    if step == 0:
        raise ValueError("a slice's step cannot be 0")
    if start is None:
        start = -1 if step is not None and step < 0 else 0
    return start, stop, step
