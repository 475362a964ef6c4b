"""Inner joins. A chain of them is one operation, since a join's result has no ids."""

import dataclasses
from collections.abc import Sequence

from pymoose import edsl
from pymoose.edsl.expression import Expression
from pymoose.tables import places
from pymoose.tables.columns import Column, Name, columns_of, distinct, matrix_of
from pymoose.tables.contents import Contents, Rows, common_dtype, outline_of


@dataclasses.dataclass(frozen=True, eq=False)
class Source:
    ids: Expression
    matrix: Expression
    width: int
    is_flagged: bool  # Whether the last column says which rows are valid.


@dataclasses.dataclass(frozen=True, eq=False)
class Join:
    sources: Sequence[Source]
    matrix: Expression
    by_tags: bool


def merge(
    left: Contents, right: Contents, suffixes: Sequence[str | None], by_tags: bool
) -> Contents:
    dtype, names = common_dtype([left, right]), _names(left.names, right.names, suffixes)
    sources: list[Source] = []
    positions: list[int] = []
    for table in (left, right):
        own_sources, own_positions = _taken_apart(table)
        positions += [sum(source.width for source in sources) + i for i in own_positions]
        sources += own_sources
    if len(sources) > 2 and (by_tags or any(_is_by_tags(table) for table in (left, right))):
        raise ValueError("a join by tags takes two tables; merge three or more without by_tags")

    operands = [x for source in sources for x in (source.ids, source.matrix)]
    with places.common(*operands, left.rows.valid, right.rows.valid):
        matrix = edsl.apply("Join", *operands, dtype=dtype, by_tags=by_tags or None)
        flags, width = [0], 1
        for source in sources:
            width += source.width
            flags += [width - 1] * source.is_flagged
        valid = edsl.sum(edsl.take(matrix, flags, axis=1), 1) > len(flags) - 0.5
    rows = Rows(
        outline_of(matrix),
        valid,
        frozenset([object()]),
        id_name=left.rows.id_name,
        join=Join(sources, matrix, by_tags),
        positions_tell=len(flags) > 1,
    )
    kinds = left.kinds + right.kinds
    columns = [Column(matrix, width, i, kind) for i, kind in zip(positions, kinds, strict=True)]
    return Contents(rows, dict(zip(names, columns, strict=True)), dtype)


def _is_by_tags(table: Contents) -> bool:
    return table.rows.join is not None and table.rows.join.by_tags


def _taken_apart(table: Contents) -> tuple[Sequence[Source], Sequence[int]]:
    """What the table brings to a join, and where its columns would be if it came first."""
    rows, columns = table.rows, list(table.columns.values())
    if rows.join is not None and all(column.matrix is rows.join.matrix for column in columns):
        return rows.join.sources, [column.position for column in columns]
    if rows.ids is None and rows.id_name is not None:
        raise ValueError(
            "a merged table keeps no ids, so it cannot be merged again once it is filtered or has "
            "new columns: merge all the tables first"
        )
    if rows.ids is None:
        raise ValueError(f"the table of {table.names} has no ids to merge on: give it an index_col")
    is_flagged = rows.valid is not None or not columns
    if is_flagged:
        with table.placement:
            columns += columns_of(rows.flags(table.dtype), ["bool"])
    source = Source(rows.ids, matrix_of(columns, table.dtype), len(columns), is_flagged)
    return [source], range(1, 1 + len(table.columns))


def _names(left: list[Name], right: list[Name], suffixes: Sequence[str | None]) -> list[Name]:
    if isinstance(suffixes, str) or len(suffixes) != 2:
        raise ValueError(f"suffixes are two texts, not {suffixes!r}")
    clashing = [name for name in left if name in right]
    if clashing and not any(suffixes):
        raise ValueError(f"both tables have the columns {clashing}, and there is no suffix")
    return distinct(
        f"{name}{suffix}" if suffix and name in clashing else name
        for names, suffix in zip((left, right), suffixes, strict=True)
        for name in names
    )
