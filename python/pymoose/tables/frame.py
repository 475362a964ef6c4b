"""`Table` and `Series`: pandas' names for what the other files do."""

from __future__ import annotations

import dataclasses
import functools
import numbers
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NoReturn, TypeVar, overload

import numpy as np
import numpy.typing as npt

from pymoose import edsl
from pymoose.computation import dtypes
from pymoose.computation.dtypes import DType
from pymoose.computation.placements import HostPlacement, Placement
from pymoose.edsl.expression import Expression
from pymoose.tables import elementwise, joining, places, releasing, statistics
from pymoose.tables.columns import (
    DEFAULT_DTYPE,
    Column,
    Name,
    checked_dtype,
    converted,
    distinct,
    kinds_of,
)
from pymoose.tables.contents import Contents, Rows, common_dtype, outline_of
from pymoose.tables.groupby import DEFAULT_MIN_COUNT, GroupBy
from pymoose.tables.operators import Operators
from pymoose.tables.summary import Summary

Self = TypeVar("Self", bound="Frame")


class Frame(Operators):
    """What tables and series have in common. Statistics count only the valid rows."""

    _contents: Contents

    @classmethod
    def _of(cls: type[Self], contents: Contents) -> Self:
        frame = cls.__new__(cls)
        frame._contents = contents
        return frame

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {self._contents.names} on {self.placement.name}>"

    def __len__(self) -> NoReturn:
        raise TypeError("a table has no length until it runs; count() gives it as a statistic")

    @property
    def valid(self) -> Expression | None:
        """Bools for the rows that count, or None if all do. The others may hold anything."""
        return self._contents.rows.valid

    @property
    def placement(self) -> Placement:
        return self._contents.placement

    @overload
    def with_values(self, expression: Expression, columns: str | None = None) -> Series: ...  # type: ignore[overload-overlap]
    @overload
    def with_values(self, expression: Expression, columns: Sequence[str]) -> Table: ...
    def with_values(
        self, expression: Expression, columns: str | Sequence[str] | None = None
    ) -> Any:
        """The same rows, ids and validity, with a vector as a series or a matrix as a table."""
        is_series = columns is None or isinstance(columns, str)
        names = [columns] if columns is None or isinstance(columns, str) else distinct(columns)
        dtype = expression.dtype if expression.dtype.is_fixedpoint else self._contents.dtype
        matrix = _as_matrix(expression, None if is_series else len(names), dtype)
        rows = self._contents.rows
        with matrix.placement:  # This refuses any other number of rows.
            nothing = edsl.zeros(edsl.shape(rows.outline), matrix.dtype)[:, :0]
            matrix = edsl.concatenate([matrix, nothing], 1)
        contents = Contents(rows, {}, dtype).holding(matrix, names)
        return (Series if is_series else Table)._of(contents)

    def copy(self: Self) -> Self:
        return self._of(self._contents)

    def row_numbers(self) -> Series:
        """0, 1, 2 and so on, invalid rows included. Through a join, they lead back to a file."""
        contents = self._contents
        with contents.placement:
            positions = edsl.arange(edsl.shape(contents.rows.outline), contents.dtype)
        return Series._of(contents.holding(positions, ["row"], ["count"]))

    def reset_index(self) -> Table:
        """Makes the keys of groups columns."""
        contents, keys = self._contents, self._contents.rows.keys
        names = [0 if name is None else name for name in contents.names]
        plain = contents.on(dataclasses.replace(contents.rows, keys={}))
        return Table._of(plain.named([*keys, *names], [*keys.values(), *contents.columns.values()]))

    def clip(self: Self, lower: Any = None, upper: Any = None) -> Self:
        result = self if lower is None else self._elementwise(np.maximum, (self, lower))
        return result if upper is None else self._elementwise(np.minimum, (result, upper))

    def groupby(self, by: Any, min_count: int = DEFAULT_MIN_COUNT) -> GroupBy:
        """By a column's name, a series or a list of these. Smaller groups are left out."""
        if not isinstance(min_count, numbers.Integral) or min_count < 1:
            raise ValueError(f"min_count is a whole number from 1 up, not {min_count!r}")
        contents, rows = self._contents, self._contents.rows
        listed = by if isinstance(by, list) else [by]
        if not listed:
            raise ValueError("groupby needs at least one key")
        parts = [k._contents if isinstance(k, Series) else contents.picked([k]) for k in listed]
        common_dtype([contents, *parts])
        for part in parts:
            rows = rows.shared_with(part.rows)
        names = distinct(part.names[0] for part in parts)
        keys = {name: part.columns[name] for name, part in zip(names, parts, strict=True)}
        others = [name for name, column in contents.columns.items() if keys.get(name) is not column]
        is_series = isinstance(self, Series)
        table = (contents if is_series else contents.picked(others)).on(rows)
        return GroupBy(table, keys, int(min_count), outline_of(rows.outline), is_series)

    def count(self) -> Summary:
        return self._shaped(statistics.count(self._contents))

    def sum(self) -> Summary:
        return self._shaped(statistics.total(self._contents))

    def mean(self) -> Summary:
        return self._shaped(statistics.mean(self._contents))

    def var(self, *, ddof: int = 1) -> Summary:
        return self._shaped(statistics.deviation(self._contents, ddof, squared=True))

    def std(self, *, ddof: int = 1) -> Summary:
        return self._shaped(statistics.deviation(self._contents, ddof, squared=False))

    def min(self) -> Summary:
        return self._shaped(statistics.extreme(self._contents, largest=False))

    def max(self) -> Summary:
        return self._shaped(statistics.extreme(self._contents, largest=True))

    def median(self) -> Summary:
        return dataclasses.replace(self.quantile(0.5), name=None)

    def quantile(self, q: npt.ArrayLike = 0.5) -> Summary:
        return self._shaped(statistics.quantile(self._contents, q))

    def describe(self, percentiles: Sequence[float] = (0.25, 0.5, 0.75)) -> Summary:
        """Of the columns that hold numbers, or of all if none does."""
        contents = self._contents
        numeric = [
            n for n, column in contents.columns.items() if column.kind in ("number", "count")
        ]
        chosen = contents.picked(numeric) if numeric else contents
        return self._shaped(statistics.describe(chosen, percentiles))

    def hist(self, bins: npt.ArrayLike) -> Summary:
        """The counts between these public edges, as `np.histogram` has them."""
        return self._shaped(statistics.histogram(self._contents, bins))

    def add_laplace_noise(self: Self, scale: float) -> Self:
        """Adds noise that no party knows to each cell, but not to the keys of groups."""
        return self._noisy(edsl.add_laplace_noise, scale)

    def add_gaussian_noise(self: Self, scale: float) -> Self:
        """The same with normal noise, of which `scale` is the standard deviation."""
        return self._noisy(edsl.add_gaussian_noise, scale)

    def reveal(self, to: HostPlacement) -> releasing.Release:
        """For the computation to return. That host learns the valid rows, as does the caller."""
        return releasing.release_rows(self._contents, to, isinstance(self, Series))

    def _shaped(self, summary: Summary) -> Summary:
        return summary[self._contents.names[0]] if isinstance(self, Series) else summary

    def _noisy(self: Self, add: Callable[..., Expression], scale: float) -> Self:
        contents = self._contents
        noisy = add(contents.numbers("noise"), scale, places.secret(contents.placement))
        return self._of(contents.holding(noisy, contents.names))

    def _filtered(self: Self, mask: Series) -> Self:
        condition = mask._contents.bits("a filter")
        rows = self._contents.rows.shared_with(mask._contents.rows)
        with condition.placement:
            rows = rows.where(condition[:, 0], mask._contents.columns.values())
        return self._of(self._contents.on(rows))

    def _elementwise(self, ufunc: np.ufunc, inputs: Sequence[Any]) -> Any:
        names, is_series = self._contents.names, isinstance(self, Series)
        frames = [x for x in inputs if isinstance(x, Frame)]
        for frame in frames:
            if isinstance(frame, Series) != is_series:
                raise TypeError("a table and a series cannot be combined: go column by column")
            if not is_series and set(frame._contents.names) != set(names):
                raise ValueError(f"the columns {names} and {frame._contents.names} differ")

        def unwrapped(x: Any) -> Any:
            if not isinstance(x, Frame):
                return x
            return x._contents if is_series else x._contents.picked(names)

        result = elementwise.apply(ufunc, [unwrapped(x) for x in inputs], is_series)
        if is_series and any(frame._contents.names != names for frame in frames):
            result = result.named([None], result.columns.values())
        return self._of(result)


class Series(Frame):
    """One column."""

    def __init__(self, values: Expression, name: str | None = None, **options: Any) -> None:
        """From a vector. The options are those of `Table`."""
        self._contents = _new(values, [name], None, **options)

    @property
    def name(self) -> Name:
        return self._contents.names[0]

    @property
    def values(self) -> Expression:
        """[rows], in fixed point. A category is its position in the list, and a bool 0 or 1."""
        matrix = self._contents.matrix()
        return edsl.index_axis(matrix, 1, 0, matrix.placement)

    def __iter__(self) -> NoReturn:
        self.__array__()

    def __getitem__(self, mask: Series) -> Series:
        if not isinstance(mask, Series):
            raise TypeError("a series takes a mask, as in s[s > 0]; its rows have no positions")
        return self._filtered(mask)

    def rename(self, name: str | None) -> Series:
        return Series._of(self._contents.named([name], self._contents.columns.values()))

    def to_frame(self, name: str | None = None) -> Table:
        label = next(each for each in (name, self.name, 0) if each is not None)
        return Table._of(self._contents.named([label], self._contents.columns.values()))

    def between(self, left: Any, right: Any) -> Series:
        within: Series = (self >= left) & (self <= right)
        return within

    def isin(self, values: Iterable[Any]) -> Series:
        tests: list[Series] = [] if isinstance(values, str) else [self == x for x in values]
        if not tests:
            raise ValueError("isin takes a list of one or more values")
        return functools.reduce(lambda x, y: x | y, tests)

    def corr(self, other: Series) -> Summary:
        return self._paired(other).corr()["x"]["y"]

    def cov(self, other: Series, *, ddof: int = 1) -> Summary:
        return self._paired(other).cov(ddof=ddof)["x"]["y"]

    def _paired(self, other: Series) -> Table:
        rows = self._contents.rows.shared_with(other._contents.rows)
        return Table._of(self.rename("x")._contents.on(rows)).assign(y=other)


class Table(Frame):
    """Named columns. How many rows there are is public; which of them are valid need not be."""

    def __init__(
        self,
        values: Expression,
        columns: Sequence[str],
        *,
        ids: Expression | None = None,
        valid: Expression | None = None,
        categories: Mapping[str, Sequence[str]] | None = None,
        dtype: DType | None = None,
    ) -> None:
        """From a matrix, and perhaps a vector of uint64 ids and one of bools."""
        names = distinct(columns)
        self._contents = _new(values, names, len(names), ids, valid, categories, dtype)

    @property
    def columns(self) -> list[str]:
        return self._contents.names

    @property
    def values(self) -> Expression:
        """[rows, columns], in fixed point."""
        return self._contents.matrix()

    def __iter__(self) -> Iterator[str]:
        return iter(self.columns)

    @overload
    def __getitem__(self, key: str | tuple[str, str]) -> Series: ...
    @overload
    def __getitem__(self, key: list[str] | Series) -> Table: ...
    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, Series):
            return self._filtered(key)
        if isinstance(key, list):
            return Table._of(self._contents.picked(key))
        if not isinstance(key, str | tuple | int):
            raise TypeError(f"a table takes a name, a list of names or a mask, not {key!r}")
        return Series._of(self._contents.picked([key]))

    def __setitem__(self, name: str, value: Any) -> None:
        """The value is a series, a vector, or one number or statistic for all rows."""
        contents = self._contents
        columns = {**contents.columns, name: self._column(name, value)}
        self._contents = contents.named(columns, columns.values())

    def assign(self, **columns: Any) -> Table:
        """A copy with these columns. A function gets the table so far."""
        table = self.copy()
        for name, value in columns.items():
            table[name] = value(table) if callable(value) else value
        return table

    def drop(self, *, columns: str | Sequence[str]) -> Table:
        dropped = self._contents.picked([columns] if isinstance(columns, str) else columns).names
        return self[[name for name in self.columns if name not in dropped]]

    def rename(self, *, columns: Mapping[str, str] | Callable[[str], str]) -> Table:
        names = [columns(n) if callable(columns) else columns.get(n, n) for n in self.columns]
        return Table._of(self._contents.named(names, self._contents.columns.values()))

    def merge(
        self,
        right: Table | Series,
        how: str = "inner",
        on: str | None = None,
        *,
        suffixes: Sequence[str | None] = ("_x", "_y"),
        by_tags: bool = False,
    ) -> Table:
        """The rows whose id is in both. Nobody learns which they are, or how many.

        `by_tags` is cheaper, for the tables of two hosts, but the third learns how many.
        """
        if not isinstance(right, Frame):
            raise TypeError(f"a table is merged with a table, not with {type(right).__name__}")
        if how != "inner":
            raise ValueError(f"a join is inner, not {how!r}: no cell can hold a missing value")
        id_names = [table._contents.rows.id_name for table in (self, right)]
        if on is not None and id_names != [on, on]:
            raise ValueError(f"tables are merged on their index_col, {id_names}, not on {on!r}")
        other = right.to_frame() if isinstance(right, Series) else right
        return Table._of(joining.merge(self._contents, other._contents, suffixes, by_tags))

    def join(
        self,
        other: Table | Series | Sequence[Table],
        *,
        how: str = "inner",
        lsuffix: str = "",
        rsuffix: str = "",
        by_tags: bool = False,
    ) -> Table:
        """`merge`, with one table or a list. Unlike pandas', it is inner."""
        table = self
        for each in other if isinstance(other, Sequence) else [other]:
            table = table.merge(each, how, suffixes=(lsuffix, rsuffix), by_tags=by_tags)
        return table

    def corr(self) -> Summary:
        """Pearson's correlations."""
        return statistics.correlation(self._contents)

    def cov(self, *, ddof: int = 1) -> Summary:
        return statistics.covariance(self._contents, ddof)

    def _column(self, name: str, value: Any) -> Column:
        contents, rows = self._contents, self._contents.rows
        if not isinstance(value, Series):
            with contents.placement:
                zeros = edsl.zeros(edsl.shape(rows.outline), contents.dtype)
            value = Series._of(contents.holding(zeros, [name])) + value
        common_dtype([contents, value._contents])
        if rows.shared_with(value._contents.rows) is not rows:
            raise ValueError(
                f"{name!r} is filtered further than the table, or by another mask, and might lack "
                "values: compute it from this table's own columns"
            )
        column: Column = value._contents.columns[value.name]
        return column


def _as_matrix(values: Expression, width: int | None, dtype: DType) -> Expression:
    """Without a width, `values` is a vector."""
    if not isinstance(values, Expression):
        raise TypeError(f"a table is made of an expression, not of {type(values).__name__}")
    with values.placement:
        matrix = values if values.dtype.is_boolean else converted(values, dtype)
        matrix = matrix[:, None] if width is None else matrix
        # Shapes are known only at run time, when this refuses any other number of columns.
        return edsl.concatenate([matrix, edsl.zeros([0, width or 1], matrix.dtype)])


def _new(
    values: Expression,
    names: list[Name],
    width: int | None,
    ids: Expression | None = None,
    valid: Expression | None = None,
    categories: Mapping[str, Sequence[str]] | None = None,
    dtype: DType | None = None,
) -> Contents:
    if dtype is None:
        is_fixed = isinstance(values, Expression) and values.dtype.is_fixedpoint
        dtype = values.dtype if is_fixed else DEFAULT_DTYPE
    matrix = _as_matrix(values, width, checked_dtype(dtype))
    if ids is not None and ids.dtype != dtypes.uint64:
        raise ValueError(f"ids are uint64, not {ids.dtype}")
    if valid is not None and not valid.dtype.is_boolean:
        raise ValueError(f"valid is bool_, not {valid.dtype}")
    ids = None if ids is None else edsl.reshape(ids, [-1, 1], ids.placement)
    rows = Rows(outline_of(matrix), ids=ids, id_name=None if ids is None else "id")
    rows = rows if valid is None else rows.where(valid, [object()])
    kinds = kinds_of(names, categories) if categories else None
    return Contents(rows, {}, dtype).holding(matrix, names, kinds)
