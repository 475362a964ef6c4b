"""Loops that stay loops: their body is traced and compiled once. See docs/loops.md."""

import operator
from collections.abc import Callable
from typing import Any, TypeVar

from pymoose import _nested
from pymoose.computation import placements
from pymoose.computation.placements import Placement
from pymoose.edsl.arithmetic import add
from pymoose.edsl.arrangement import shape
from pymoose.edsl.expression import Expression, LoopIndex, Operand, emit, open_loops
from pymoose.edsl.values import as_operands

State = TypeVar("State")


def fori_loop(
    lower: int,
    upper: int,
    body: Callable[[Expression, State], State],
    init: State,
    placement: Placement | None = None,
) -> State:
    """`for i in range(lower, upper): init = body(i, init)`, and then `init`.

    The state is expressions, also in tuples, lists and dicts. It is held on the placement, and
    keeps its dtypes and shapes. `i` is a public uint64, with which `x[i]` works.
    """
    count = operator.index(upper) - operator.index(lower)
    if lower < 0:
        raise ValueError(f"the index is a uint64, and cannot start at {lower}")
    if count <= 0:
        return init
    index = emit("Loop", [], _public(placement), count=count)

    def step(i: LoopIndex, state: State) -> State:
        return body(add(i, lower, i.placement) if lower else i, state)

    return _repeat(index, step, init, placement)


def for_batches(
    size: int,
    data: Any,
    body: Callable[[Any, State], State],
    init: State,
    placement: Placement | None = None,
) -> State:
    """`init = body(batch, init)` for each `size` rows of `data`, and then `init`.

    `data` is expressions with equally many rows, nested like the state. Zeros fill the last batch.
    """
    shapes = [shape(x, placement) for x in _nested.leaves(data)]
    index = emit("LoopOver", shapes, _public(placement), size=size)

    def step(i: LoopIndex, state: State) -> State:
        return body(_nested.map_leaves(lambda x: batch(x, i, size, 0, placement), data), state)

    return _repeat(index, step, init, placement)


def batch(
    x: Expression, index: Expression, size: int, axis: int = 0, placement: Placement | None = None
) -> Expression:
    """Batch number `index` of `size` positions. Zeros fill the last, and the first follows it."""
    return emit("SliceAt", [_checked(index), x], placement, axis=axis, size=size)


def set_at(
    x: Expression,
    index: Expression,
    value: Operand,
    axis: int = 0,
    placement: Placement | None = None,
) -> Expression:
    """`x`, with the position that a loop's index names replaced: JAX's `x.at[i].set(value)`."""
    operands = [_checked(index), *as_operands((x, value), placement)]
    return emit("SetAt", operands, placement, axis=axis)


def _checked(index: Expression) -> Expression:
    if not isinstance(index, LoopIndex):
        raise TypeError("the index must be that of a fori_loop from 0, as the body gets it")
    return index


def _public(placement: Placement | None) -> Placement:
    placement = placements.resolve(placement)
    if isinstance(placement, placements.ReplicatedPlacement):
        return placements.mirrored_placement(placement.name, placement.players)
    return placement


def _repeat(
    loop: Expression,
    body: Callable[[LoopIndex, State], State],
    init: State,
    placement: Placement | None,
) -> State:
    placement = placements.resolve(placement)
    index = LoopIndex(loop.native, loop.placement)

    def carried(first: Operand) -> Expression:
        return emit("Carry", [index, *as_operands([first], placement)], placement)

    def followed(carry: Expression, value: Operand) -> Expression:
        if isinstance(value, tuple | list | dict) or value is None:
            raise ValueError("the body must return its state, nested as it was given")
        return emit("Next", as_operands((carry, value), placement), placement)

    state = _nested.map_leaves(carried, init)
    token = open_loops.set((*open_loops.get(), index))
    try:
        returned = body(index, _nested.map_leaves(lambda x: x, state))
    finally:
        open_loops.reset(token)
    done = emit("Repeat", _nested.leaves(_nested.map_leaves(followed, state, returned)), placement)
    final: State = _nested.map_leaves(lambda x: emit("Final", [done, x], placement), state)
    return final
