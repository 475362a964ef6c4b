"""Comparisons, logic and choices. All are elementwise and broadcast."""

from collections.abc import Sequence

from pymoose.computation import dtypes, placements
from pymoose.computation.placements import Placement
from pymoose.edsl.expression import Expression, Operand, emit
from pymoose.edsl.values import as_list, as_operands, constant


class OperandError(ValueError, AssertionError):
    """Moose asserts that the operands of a comparison or `mux` fit, and its users catch that."""


def _asserted(operator: str, operands: list[Expression], placement: Placement | None) -> Expression:
    try:
        return emit(operator, operands, placement)
    except ValueError as error:
        raise OperandError(*error.args) from None


def less(lhs: Operand, rhs: Operand, placement: Placement | None = None) -> Expression:
    """`lhs < rhs`."""
    return _asserted("Less", as_operands((lhs, rhs), placement), placement)


def greater(lhs: Operand, rhs: Operand, placement: Placement | None = None) -> Expression:
    """`lhs > rhs`."""
    return _asserted("Greater", as_operands((lhs, rhs), placement), placement)


def equal(lhs: Operand, rhs: Operand, placement: Placement | None = None) -> Expression:
    """`lhs == rhs`."""
    return emit("Equal", as_operands((lhs, rhs), placement), placement)


def not_equal(lhs: Operand, rhs: Operand, placement: Placement | None = None) -> Expression:
    """`lhs != rhs`."""
    return logical_not(equal(lhs, rhs, placement), placement)


def less_equal(lhs: Operand, rhs: Operand, placement: Placement | None = None) -> Expression:
    """`lhs <= rhs`."""
    x, y = as_operands((lhs, rhs), placement)
    on_shares = isinstance(placements.resolve(placement), placements.ReplicatedPlacement)
    if x.dtype.is_float and not on_shares:  # NaN is neither greater, nor less or equal.
        return logical_or(less(x, y, placement), equal(x, y, placement), placement)
    return logical_not(greater(x, y, placement), placement)


def greater_equal(lhs: Operand, rhs: Operand, placement: Placement | None = None) -> Expression:
    """`lhs >= rhs`."""
    return less_equal(rhs, lhs, placement)


def logical_and(lhs: Operand, rhs: Operand, placement: Placement | None = None) -> Expression:
    """`lhs & rhs`."""
    return emit("And", as_operands((lhs, rhs), placement), placement)


def logical_or(lhs: Operand, rhs: Operand, placement: Placement | None = None) -> Expression:
    """`lhs | rhs`."""
    return emit("Or", as_operands((lhs, rhs), placement), placement)


def logical_xor(lhs: Operand, rhs: Operand, placement: Placement | None = None) -> Expression:
    """`lhs ^ rhs`."""
    return emit("Xor", as_operands((lhs, rhs), placement), placement)


def logical_not(x: Expression, placement: Placement | None = None) -> Expression:
    """`~x`."""
    if not x.dtype.is_boolean:
        raise ValueError(f"~ takes bool_, not {x.dtype}")
    return emit("Neg", [x], placement, None, "not")


def mux(
    selector: Operand, x: Operand, y: Operand, placement: Placement | None = None
) -> Expression:
    """`x` where the bool selector is true, otherwise `y`."""
    if not isinstance(selector, Expression):
        selector = constant(selector, dtypes.bool_, placement=placement)
    return _asserted("Mux", [selector, *as_operands((x, y), placement)], placement)


def where(
    condition: Operand, x: Operand, y: Operand, placement: Placement | None = None
) -> Expression:
    """NumPy's name for `mux`."""
    return mux(condition, x, y, placement)


def check(
    condition: Expression, x: Expression, error: str, placement: Placement | None = None
) -> Expression:
    """`x`, but the run fails with `error` unless the bool `condition` is true everywhere."""
    return emit("Check", [condition, x], placement, error=error)


def maximum(arrays: Sequence[Operand], placement: Placement | None = None) -> Expression:
    """The elementwise largest of a list or tuple."""
    return emit("Maximum", as_list(arrays, placement), placement)


def minimum(arrays: Sequence[Operand], placement: Placement | None = None) -> Expression:
    """The elementwise smallest of a list or tuple."""
    least, *others = as_list(arrays, placement)
    if least.dtype.is_signed:
        negated = [emit("Neg", [x], placement) for x in (least, *others)]
        return emit("Neg", [maximum(negated, placement)], placement)
    for x in others:
        least = mux(less(x, least, placement), x, least, placement)
    return least


def clip(
    x: Expression, low: Operand, high: Operand, placement: Placement | None = None
) -> Expression:
    """`x`, but at least `low` and at most `high`."""
    return minimum([maximum([x, low], placement), high], placement)


def abs(x: Expression, placement: Placement | None = None) -> Expression:
    """The absolute value."""
    return emit("Abs", [x], placement)


def relu(x: Expression, placement: Placement | None = None) -> Expression:
    """`max(x, 0)`."""
    return emit("Relu", [x], placement)


def sign(x: Expression, placement: Placement | None = None) -> Expression:
    """-1 where `x < 0`, otherwise 1. Unlike NumPy's, it is never 0."""
    return emit("Sign", [x], placement)
