"""Scaling of columns."""

from __future__ import annotations

import dataclasses
from typing import TypeVar

from pymoose.edsl.expression import Expression
from pymoose.learn._estimator import Estimator
from pymoose.learn._rows import Matrix, Rows, Vector, column_names, like
from pymoose.tables import Table

Data = TypeVar("Data", Expression, Table)


@dataclasses.dataclass(eq=False)
class StandardScaler(Estimator):
    """Gives each column mean 0 and variance 1. A constant column has a `scale_` of 1."""

    def fit(self, X: Matrix, y: Vector | None = None) -> StandardScaler:
        """`y` only says which rows are valid."""
        rows = Rows(X) if y is None else Rows(X, y)
        _, mean, scale = rows.standardized(rows.matrix(X))
        # Kept, since a reciprocal rounds anew each time, and trees need equal values to stay so.
        return self._keep(X, [mean, scale, 1 / scale])

    def transform(self, X: Data) -> Data:
        """`(X - mean_) / scale_`."""
        scaled: Data = like(X, self._applied(X), column_names(X))
        return scaled

    def fit_transform(self, X: Data, y: Vector | None = None) -> Data:
        """`fit`, and then `transform`."""
        return self.fit(X, y).transform(X)

    def _names(self) -> list[str]:
        return ["mean", "scale", "inverse_scale"]

    def _apply(self, rows: Rows, x: Expression) -> Expression:
        return rows.masked(x - self.mean_) * self.inverse_scale_
