"""What a table or series holds. Nothing here is ever changed, so tables share it freely."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

from pymoose import edsl
from pymoose.computation import dtypes
from pymoose.computation.dtypes import DType
from pymoose.computation.placements import Placement
from pymoose.edsl.expression import Expression, Operand
from pymoose.tables import places
from pymoose.tables.columns import Column, Kind, Name, columns_of, distinct, matrix_of

if TYPE_CHECKING:
    from pymoose.tables.joining import Join


@dataclasses.dataclass(frozen=True, eq=False)
class Rows:
    # [rows, 1]. Only its shape is used. Tables with the very same one are aligned.
    outline: Expression
    valid: Expression | None = None  # [rows].
    filters: frozenset[object] = frozenset()  # One token for each condition that is in `valid`.
    ids: Expression | None = None  # [rows, 1].
    id_name: str | None = None
    keys: Mapping[Name, Column] = dataclasses.field(default_factory=dict)  # Of groups.
    join: Join | None = None  # The join of which these are all the rows.
    positions_tell: bool = True  # Whether it says something where the valid rows are.

    def where(self, condition: Expression, tokens: Iterable[object]) -> Rows:
        if self.valid is not None:
            placement = places.common(self.valid, condition)
            condition = edsl.logical_and(self.valid, condition, placement)
        filters = self.filters.union(tokens)
        return dataclasses.replace(
            self, valid=condition, filters=filters, join=None, positions_tell=True
        )

    def shared_with(self, other: Rows) -> Rows:
        """The rows that are valid in both."""
        if other.outline is not self.outline:
            raise ValueError(
                "the columns are of different tables, whose rows may not correspond: "
                "merge them by id, or put them side by side with pm.concat(..., axis=1)"
            )
        if other.valid is None or other.filters <= self.filters:
            return self
        return other if self.filters <= other.filters else self.where(other.valid, other.filters)

    def filled(self, matrix: Expression, filler: Operand) -> Expression:
        """With the filler in the invalid rows, on the current placement."""
        if self.valid is None:
            return matrix
        return edsl.where(self.valid[:, None], matrix, filler)

    def flags(self, dtype: DType = dtypes.bool_) -> Expression:
        """A column that is 1 in the valid rows, on the current placement."""
        if self.valid is None:
            return edsl.ones(edsl.shape(self.outline), dtype)
        return edsl.cast(self.valid[:, None], dtype)

    def count(self, dtype: DType) -> Expression:
        """The number of valid rows, on the current placement."""
        if self.valid is None:
            return edsl.size(self.outline, dtype)
        return edsl.sum(edsl.cast(self.valid, dtype))


def outline_of(matrix: Expression) -> Expression:
    with matrix.placement:
        return matrix[:, :1]


@dataclasses.dataclass(frozen=True, eq=False)
class Contents:
    rows: Rows
    columns: Mapping[Name, Column]
    dtype: DType

    @property
    def names(self) -> list[Name]:
        return list(self.columns)

    @property
    def kinds(self) -> list[Kind]:
        return [column.kind for column in self.columns.values()]

    @property
    def expressions(self) -> list[Expression | None]:
        columns = [*self.columns.values(), *self.rows.keys.values()]
        return [*(column.matrix for column in columns), self.rows.valid, self.rows.ids]

    @property
    def placement(self) -> Placement:
        return places.common(*self.expressions)

    def matrix(self) -> Expression:
        return matrix_of(self.columns.values(), self.dtype)

    def numbers(self, purpose: str) -> Expression:
        """The matrix, for a purpose that makes no sense of categories."""
        for name, column in self.columns.items():
            if isinstance(column.kind, tuple):
                raise TypeError(f"{purpose} needs numbers, but {name!r} holds categories")
        return self.matrix()

    def bits(self, purpose: str) -> Expression:
        for name, column in self.columns.items():
            if column.kind != "bool":
                raise TypeError(f"{purpose} needs bools, as from a comparison, but {name!r} is not")
        return matrix_of(self.columns.values(), dtypes.bool_)

    def picked(self, names: Iterable[Name]) -> Contents:
        listed = distinct(names)
        for name in listed:
            if name not in self.columns:
                is_id = name is not None and name == self.rows.id_name
                hint = "; ids serve only to merge" if is_id else ""
                raise KeyError(f"there is no column {name!r} among {self.names}{hint}")
        return self.named(listed, [self.columns[name] for name in listed])

    def named(self, names: Iterable[Name], columns: Iterable[Column]) -> Contents:
        return Contents(self.rows, dict(zip(distinct(names), columns, strict=True)), self.dtype)

    def holding(
        self, matrix: Expression, names: Sequence[Name], kinds: Sequence[Kind] | None = None
    ) -> Contents:
        """The same rows with other columns."""
        kind: Kind = "bool" if matrix.dtype.is_boolean else "number"
        return self.named(names, columns_of(matrix, kinds or [kind] * len(names)))

    def on(self, rows: Rows) -> Contents:
        return Contents(rows, self.columns, self.dtype)


def common_dtype(tables: Sequence[Contents]) -> DType:
    found = list(dict.fromkeys(table.dtype for table in tables))
    if len(found) > 1:
        raise ValueError(f"the tables must have one dtype, not {found[0]} and {found[1]}")
    return found[0]
