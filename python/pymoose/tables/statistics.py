"""Statistics of each column, over the valid rows."""

import dataclasses
from collections.abc import Sequence

import numpy as np
import numpy.typing as npt

from pymoose import edsl
from pymoose.computation.dtypes import DType
from pymoose.edsl.expression import Expression
from pymoose.tables.contents import Contents
from pymoose.tables.labels import Axis
from pymoose.tables.summary import Summary


def quotient(total: Expression, count: Expression) -> Expression:
    """`total / max(count, 1)`, to the last bits, also where the total is beyond the range."""
    count = edsl.maximum([count, 1])
    step = 2.0 ** _half_of_fraction(total.dtype)
    coarse = total * (1 / step) / count * step
    return coarse + (total - coarse * count) / count


def count(table: Contents) -> Summary:
    with table.placement:
        counts = edsl.broadcast_to(table.rows.count(table.dtype), [len(table.columns)])
    return Summary(counts, None, (Axis(table.names),), "count")


def total(table: Contents) -> Summary:
    with table.placement:
        totals = edsl.sum(table.rows.filled(table.numbers("sum"), 0), 0)
    are_counts = all(kind in ("bool", "count") for kind in table.kinds)
    return Summary(totals, None, (Axis(table.names),), "count" if are_counts else "number")


def mean(table: Contents) -> Summary:
    with table.placement:
        sample = _Sample(table, "mean")
        return Summary(sample.mean, sample.has_more_than(0), (Axis(table.names),))


def extreme(table: Contents, largest: bool) -> Summary:
    with table.placement:
        sample = _Sample(table, "max" if largest else "min")
        # Unlike a constant, this loses to a valid value even beyond the range.
        loser = (sample.mean + (-1 if largest else 1))[None]
        x = edsl.concatenate([table.rows.filled(sample.x, loser), loser])
        values = edsl.max(x, 0) if largest else edsl.min(x, 0)
        return Summary(values, sample.has_more_than(0), (Axis(table.names),))


def deviation(table: Contents, ddof: int, squared: bool) -> Summary:
    with table.placement:
        sample = _Sample(table, "var" if squared else "std")
        std = sample.spread(ddof).std
        values = std * std if squared else std
        return Summary(values, sample.has_more_than(ddof), (Axis(table.names),))


def quantile(table: Contents, q: npt.ArrayLike) -> Summary:
    with table.placement:
        sample = _Sample(table, "quantile")
        values, defined = sample.quantiles(q), sample.has_more_than(0)
    levels = np.asarray(q, np.float64).tolist()
    if isinstance(levels, list):
        return Summary(values, defined, (Axis(levels), Axis(table.names)))
    return Summary(values, defined, (Axis(table.names),), name=levels)


def describe(table: Contents, percentiles: Sequence[float]) -> Summary:
    levels = sorted(set(map(float, percentiles)))
    with table.placement:
        sample = _Sample(table, "describe")
        counts = edsl.broadcast_to(sample.count, [len(table.columns)])
        moments = edsl.stack([counts, sample.mean, sample.spread(1).std])
        values = edsl.concatenate([moments, sample.quantiles([0, *levels, 1])])
        fewest = np.array([0, 1, 2, 1, *(1 for _ in levels), 1])
        defined = sample.count > fewest[:, None] - 0.5
    labels = ["count", "mean", "std", "min", *(f"{100 * q:g}%" for q in levels), "max"]
    return Summary(values, defined, (Axis(labels), Axis(table.names)))


def histogram(table: Contents, bins: npt.ArrayLike) -> Summary:
    edges = np.asarray(bins, np.float64)
    if edges.ndim != 1 or len(edges) < 2 or not np.all(np.diff(edges) > 0):
        raise ValueError(
            "bins are two or more rising edges, such as np.linspace(0, 10, 6); "
            "edges that followed the data would disclose its range"
        )
    with table.placement:
        x = table.rows.filled(table.numbers("hist"), edges[0] - 1)[None]
        before = edsl.concatenate([x < edges[:-1, None, None], x <= edges[-1]])
        running = edsl.sum(edsl.cast(before, table.dtype), 1)
        counts = running[1:] - running[:-1]
    pairs = list(zip(edges[:-1].tolist(), edges[1:].tolist(), strict=True))
    return Summary(counts, None, (Axis(pairs, are_bins=True), Axis(table.names)), "count")


def correlation(table: Contents) -> Summary:
    with table.placement:
        spread = _Sample(table, "corr").spread(0)
        defined = spread.varies[:, None] & spread.varies
        values = edsl.clip(spread.correlation(), -1, 1)
    return Summary(values, defined, (Axis(table.names),) * 2)


def covariance(table: Contents, ddof: int) -> Summary:
    with table.placement:
        sample = _Sample(table, "cov")
        spread = sample.spread(ddof)
        values = spread.correlation() * spread.std[:, None] * spread.std
        return Summary(values, sample.has_more_than(ddof), (Axis(table.names),) * 2)


def _half_of_fraction(dtype: DType) -> int:
    return (dtype.fractional_precision or 0) // 2


@dataclasses.dataclass(frozen=True, eq=False)
class _Spread:
    """Of columns that are centred and brought to a size near 1, where squares lose nothing."""

    scaled: Expression
    freedom: Expression
    varies: Expression
    scaled_std: Expression  # 1 where the column does not vary.
    std: Expression

    def correlation(self) -> Expression:
        products = quotient(self.scaled.T @ self.scaled, self.freedom)
        return products / (self.scaled_std[:, None] * self.scaled_std)


class _Sample:
    """Works on the current placement. What no result uses does not run."""

    def __init__(self, table: Contents, purpose: str) -> None:
        self.rows = table.rows
        self.x = table.numbers(purpose)
        self.count = self.rows.count(table.dtype)
        self.mean = quotient(edsl.sum(self.rows.filled(self.x, 0), 0), self.count)

    def has_more_than(self, rows: int) -> Expression:
        return self.count > rows + 0.5

    def quantiles(self, q: npt.ArrayLike) -> Expression:
        return edsl.quantile(self.x, q, 0, where=self.rows.valid)

    def spread(self, ddof: int) -> _Spread:
        dtype, freedom = self.x.dtype, self.count - ddof
        centred = self.rows.filled(self.x - self.mean, 0)
        # The mean's rounding, times the largest factor, has a square below one unit.
        least = 2.0 ** (2 - _half_of_fraction(dtype))
        factor = edsl.reciprocal(quotient(edsl.sum(abs(centred), 0), self.count) + least)
        scaled = centred * factor
        variance = quotient(edsl.sum(scaled * scaled, 0), freedom)
        varies = variance > least * least
        scaled_std = edsl.sqrt(edsl.where(varies, variance, 1))
        std = edsl.where(varies, scaled_std, 0) / factor
        return _Spread(scaled, freedom, varies, scaled_std, edsl.where(varies, std, 0))
