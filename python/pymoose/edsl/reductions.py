"""Operations along axes. A negative axis counts from the end."""

from collections.abc import Sequence

from pymoose.computation.placements import Placement
from pymoose.edsl.arithmetic import neg
from pymoose.edsl.arrangement import expand_dims, reshape
from pymoose.edsl.expression import Expression, emit

Axes = int | Sequence[int] | None

_WHOLE_AXIS = -1


def sum(
    x: Expression, axis: Axes = None, placement: Placement | None = None, *, keepdims: bool = False
) -> Expression:
    """The sum along one axis or several, or of everything."""
    return _reduced("Sum", x, axis, placement, keepdims)


def mean(
    x: Expression, axis: Axes = None, placement: Placement | None = None, *, keepdims: bool = False
) -> Expression:
    """The mean along one axis or several, or of everything."""
    return _reduced("Mean", x, axis, placement, keepdims)


def max(
    x: Expression, axis: Axes = None, placement: Placement | None = None, *, keepdims: bool = False
) -> Expression:
    """The largest value along one axis or several, or of all."""
    if axis is None and not keepdims:
        x, axis = reshape(x, [-1], placement), 0
    return _reduced("Max", x, axis, placement, keepdims)


def min(
    x: Expression, axis: Axes = None, placement: Placement | None = None, *, keepdims: bool = False
) -> Expression:
    """The smallest value along one axis or several, or of all."""
    return neg(max(neg(x, placement), axis, placement, keepdims=keepdims), placement)


def cumsum(
    x: Expression, axis: int | None = None, placement: Placement | None = None
) -> Expression:
    """The running sum along the axis, or of all elements in a row."""
    flat = reshape(x, [-1], placement) if axis is None else x
    return emit("CumSum", [flat], placement, axis=axis or 0)


def softmax(
    x: Expression,
    axis: int = -1,
    upmost_index: int | None = None,
    placement: Placement | None = None,
) -> Expression:
    """`exp(x)`, scaled to add up to 1 along the axis. `upmost_index` has no effect."""
    length = _WHOLE_AXIS if upmost_index is None else upmost_index
    return emit("Softmax", [x], placement, axis=axis, upmost_index=length)


def argmax(
    x: Expression,
    axis: int,
    upmost_index: int | None = None,
    placement: Placement | None = None,
    *,
    keepdims: bool = False,
) -> Expression:
    """The first position of the largest value, as uint64.

    On shares, only the first `upmost_index` positions count.
    """
    length = _WHOLE_AXIS if upmost_index is None else upmost_index
    position = emit("Argmax", [x], placement, axis=axis, upmost_index=length)
    return expand_dims(position, axis, placement) if keepdims else position


def _reduced(
    operator: str, x: Expression, axis: Axes, placement: Placement | None, keepdims: bool
) -> Expression:
    if axis is None:
        if keepdims:
            raise ValueError("keepdims needs an axis, since the rank is not known before the run")
        return emit(operator, [x], placement)
    axes = list(axis) if isinstance(axis, Sequence) else [axis]
    if len(set(axes)) < len(axes):
        raise ValueError(f"an axis is repeated in {axis}")
    if not keepdims and len({each < 0 for each in axes}) > 1:
        raise ValueError(
            f"count the axes {axis} from one end; the rank is not known before the run"
        )
    # The farthest goes first, so that the others keep their numbers.
    for each in sorted(axes, key=abs, reverse=True):
        x = emit(operator, [x], placement, axis=each)
        if keepdims:
            x = expand_dims(x, each, placement)
    return x
