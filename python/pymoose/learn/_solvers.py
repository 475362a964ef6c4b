"""Linear algebra from products alone, in a number of steps that does not depend on the data."""

from collections.abc import Callable

import pymoose as pm
from pymoose.edsl.expression import Expression
from pymoose.learn._rows import column_numbers, indicator

# Each step multiplies a small eigenvalue by 2.25, and the last five finish it. So all from 1e-9
# of the trace get there.
_WHITENING_STEPS = 31

# Far above the rounding of a sum of squares, so that a step after convergence is nearly 0.
_TINY = 1e-9


def identity_like(matrix: Expression) -> Expression:
    numbers = column_numbers(matrix)
    return indicator(numbers[:, None] == numbers)


def whitener(matrix: Expression, damping: float) -> Expression:
    """T such that T' (matrix + damping I) T = I, for a positive semidefinite matrix.

    This is the Newton-Schulz iteration. It goes back to the matrix in every step, so that rounding
    errors do not add up.
    """
    identity = identity_like(matrix)
    damped = matrix + identity * damping

    def step(_: Expression, t: Expression) -> Expression:
        return t @ (identity * 1.5 - t.T @ (damped @ t) * 0.5)

    return pm.fori_loop(
        0, _WHITENING_STEPS, step, identity * pm.rsqrt(pm.sum(pm.apply("Diag", damped)))
    )


def conjugate_gradients(
    times: Callable[[Expression], Expression], right: Expression, steps: int
) -> Expression:
    """Nearly solves `times(x) = right`, for a positive definite map with eigenvalues around 1."""
    size = pm.max(abs(right)) + _TINY
    right = right / size  # Its squares would otherwise round to 0.

    def step(_: Expression, state: tuple[Expression, ...]) -> tuple[Expression, ...]:
        x, residual, direction, square = state
        image = times(direction)
        length = square / (pm.sum(direction * image) + _TINY)
        residual = residual - image * length
        left = pm.sum(pm.square(residual))
        turned = residual + direction * (left / (square + _TINY))
        return x + direction * length, residual, turned, left

    start: tuple[Expression, ...] = (right * 0, right, right, pm.sum(pm.square(right)))
    return pm.fori_loop(0, steps, step, start)[0] * size
