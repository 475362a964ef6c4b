"""Expressions and tables as rows of numbers, and statistics over the rows that are valid."""

import functools
import operator
from collections.abc import Sequence
from typing import Any, TypeAlias

import pymoose as pm
from pymoose.computation.placements import HostPlacement
from pymoose.edsl.expression import Expression
from pymoose.tables import Series, Table

Matrix: TypeAlias = Expression | Table
Vector: TypeAlias = Expression | Series

# On shares this is fixed(24, 40).
REAL = pm.float64

# A smaller spread counts as none: its reciprocal would come too near the end of the range.
LEAST_SPREAD = 2.0**-19


def values_of(data: Matrix | Vector) -> Expression:
    """The numbers, as `REAL` on the current placement."""
    if not isinstance(data, Expression | Table | Series):
        raise TypeError(
            f"expected an expression, or a table or series of pymoose.tables, not "
            f"{type(data).__name__}; data comes in through pm.Argument or pm.load"
        )
    values = data if isinstance(data, Expression) else data.values
    owner = values.placement if isinstance(values.placement, HostPlacement) else None
    return pm.identity(pm.cast(values, REAL, owner))  # Not every dtype of a host can be shared.


def like(data: Matrix, values: Expression, columns: Sequence[str] | None = None) -> Any:
    """`values` for the rows of `data`: a table or series if that is a table."""
    if isinstance(data, Expression):
        return values
    return data.with_values(values, columns)


def column_names(X: Matrix) -> list[str] | None:
    return None if isinstance(X, Expression) else list(X.columns)


def indicator(condition: Expression) -> Expression:
    return pm.cast(condition, REAL)


def column_numbers(x: Expression) -> Expression:
    return pm.arange(pm.shape(x)[1:], REAL)


class Rows:
    """The rows that are valid in each of some data. Statistics are of a matrix's columns."""

    def __init__(self, first: Matrix | Vector, *others: Matrix | Vector) -> None:
        self._shape = pm.shape(values_of(first))[:1]
        self._total = pm.size(values_of(first), REAL, 0)
        masks = [getattr(data, "valid", None) for data in (first, *others)]
        masks = [pm.reshape(mask, self._shape) for mask in masks if mask is not None]
        self.valid: Expression | None = functools.reduce(operator.and_, masks) if masks else None
        # A column of 1 for each valid row, and otherwise 0.
        self.weights = self.masked(pm.ones(self._shape, REAL)[:, None])
        count = pm.sum(self.weights)
        self.count = pm.check(count > 0, count, "no row is valid")

    def matrix(self, data: Matrix) -> Expression:
        """With zeros in invalid rows, which may hold values that would overflow."""
        return self.masked(pm.transpose(values_of(data), axes=[0, 1]))  # Refuses other ranks.

    def column(self, data: Vector) -> Expression:
        """One value for each row, as a matrix."""
        return self.masked(pm.reshape(values_of(data), self._shape)[:, None])

    def one_hot(self, labels: Expression, classes: Expression) -> Expression:
        """A column for each of `classes`, given a column of labels."""
        matches = self.masked(indicator(labels == classes))
        fault = "a label is not a whole number from 0 to the number of classes less 1"
        return pm.check(pm.sum(matches) == self.count, matches, fault)

    def masked(self, x: Expression) -> Expression:
        return x if self.valid is None else pm.where(self.valid[:, None], x, 0)

    def average(self, total: Expression) -> Expression:
        """A sum over the rows, divided by their number."""
        # Only a public divisor takes a sum beyond the range.
        return total / self._total * (self._total / self.count)

    def mean(self, x: Expression) -> Expression:
        return self.average(pm.sum(self.masked(x), 0))

    def centered(self, x: Expression) -> tuple[Expression, Expression]:
        """The deviations from the mean, and the mean."""
        mean = self.mean(x)
        mean += self.mean(x - mean)  # Otherwise a large constant column would seem to vary.
        return self.masked(x - mean), mean

    def root_mean_square(self, x: Expression) -> Expression:
        """Of `x` that is masked. It is brought within 1 first, so that no square overflows."""
        shrink = 1 / (pm.max(abs(x), 0) + LEAST_SPREAD)
        return pm.sqrt(self.mean(pm.square(x * shrink))) / shrink

    def standardized(self, x: Expression) -> tuple[Expression, Expression, Expression]:
        """Columns of mean 0 and variance 1, with the mean and scale that they had."""
        deviations, mean = self.centered(x)
        spread = self.root_mean_square(deviations)
        scale = pm.where(spread < LEAST_SPREAD, 1, spread)
        return deviations * (1 / scale), mean, scale
