"""Automatic differentiation, as in JAX. See docs/gradients.md."""

import contextlib
import functools
from collections.abc import Callable, Sequence
from typing import Any

from pymoose import _native, _nested
from pymoose.computation import placements
from pymoose.edsl.expression import Expression, emit, users_line


def value_and_grad(
    fun: Callable[..., Any], argnums: int | Sequence[int] = 0, has_aux: bool = False
) -> Callable[..., tuple[Any, Any]]:
    """A function that gives `fun`'s scalar, and its derivatives by the arguments `argnums`.

    These arguments are expressions, also in tuples, lists and dicts, and the derivatives are nested
    alike. With `has_aux`, `fun` returns a pair, of which only the first is differentiated.
    """
    positions = [argnums] if isinstance(argnums, int) else list(argnums)

    @functools.wraps(fun)
    def both(*args: Any, **kwargs: Any) -> tuple[Any, Any]:
        arguments = list(args)
        for position in positions:
            arguments[position] = _nested.map_leaves(_variable, arguments[position])
        value = fun(*arguments, **kwargs)
        variables = tuple(arguments[position] for position in positions)
        derivatives = _derivatives(value[0] if has_aux else value, variables)
        return value, derivatives[0] if isinstance(argnums, int) else derivatives

    return both


def grad(
    fun: Callable[..., Any], argnums: int | Sequence[int] = 0, has_aux: bool = False
) -> Callable[..., Any]:
    """As `value_and_grad`, without the scalar: the derivatives, or with `has_aux` (them, aux)."""
    both = value_and_grad(fun, argnums, has_aux)

    @functools.wraps(fun)
    def derivatives(*args: Any, **kwargs: Any) -> Any:
        value, gradients = both(*args, **kwargs)
        return (gradients, value[1]) if has_aux else gradients

    return derivatives


def _variable(x: object) -> Expression:
    """A copy, so that other uses of `x` within the function count as constants."""
    if not isinstance(x, Expression):
        raise TypeError(f"a gradient is by expressions, not by {type(x).__name__}")
    return emit("Identity", [x], x.placement, None, "variable")


def _derivatives(loss: object, variables: Any) -> Any:
    if not isinstance(loss, Expression):
        raise TypeError(f"the function must return a scalar expression, not {type(loss).__name__}")
    site, source = None, users_line()
    with contextlib.suppress(IndexError):
        site = placements.to_site(placements.get_current_placement())
    natives = [x.native for x in _nested.leaves(variables)]
    try:
        gradients = _native.gradients(loss.native, natives, site, source)
    except ValueError as error:
        raise ValueError(f"{source}: {error}") from None
    return _nested.with_leaves(variables, map(Expression, gradients))
