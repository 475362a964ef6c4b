"""Tables below or beside each other."""

import dataclasses
from collections.abc import Sequence
from typing import Any

from pymoose import edsl
from pymoose.tables import places
from pymoose.tables.columns import Kind, Name, matrix_of
from pymoose.tables.contents import Contents, Rows, common_dtype, outline_of
from pymoose.tables.frame import Frame, Series, Table


def concat(objs: Sequence[Frame], axis: int | str = 0) -> Any:
    """Stacks tables with the same columns; or with `axis=1`, puts their columns side by side."""
    if isinstance(objs, Frame) or len(objs) == 0 or not all(isinstance(x, Frame) for x in objs):
        raise TypeError("concat takes a list of tables or series; for expressions, see concatenate")
    tables = [each._contents for each in objs]
    if axis in (1, "columns"):
        return Table._of(_beside(tables))
    if axis not in (0, "index"):
        raise ValueError(f"the axis is 0 or 1, not {axis!r}")
    if all(isinstance(each, Series) for each in objs):
        name = tables[0].names[0] if all(t.names == tables[0].names for t in tables) else None
        return Series._of(_below([t.named([name], t.columns.values()) for t in tables]))
    return Table._of(_below(tables))


def _below(tables: list[Contents]) -> Contents:
    first, dtype = tables[0], common_dtype(tables)
    for table in tables:
        if set(table.names) != set(first.names):
            raise ValueError(f"the columns {table.names} cannot go below {first.names}")
        if table.rows.keys:
            raise ValueError("to stack groups, make their keys columns with reset_index()")
    kinds = [_kind(name, [table.columns[name].kind for table in tables]) for name in first.names]
    with places.common(*(x for table in tables for x in table.expressions)):
        matrix = edsl.concatenate([table.picked(first.names).matrix() for table in tables])
        rows = Rows(outline_of(matrix))
        ids = [table.rows.ids for table in tables if table.rows.ids is not None]
        if len(ids) == len(tables):
            rows = Rows(rows.outline, ids=edsl.concatenate(ids), id_name=first.rows.id_name)
        if any(table.rows.valid is not None for table in tables):
            valid = edsl.concatenate([table.rows.flags() for table in tables])[:, 0]
            rows = rows.where(valid, [object()])
    return Contents(rows, {}, dtype).holding(matrix, first.names, kinds)


def _kind(name: Name, kinds: list[Kind]) -> Kind:
    if len(set(kinds)) == 1:
        return kinds[0]
    if any(isinstance(kind, tuple) for kind in kinds):
        raise ValueError(f"{name!r} must have the same categories, in one order, in all tables")
    return "number"


def _beside(tables: list[Contents]) -> Contents:
    first, dtype = tables[0], common_dtype(tables)
    names = [name for table in tables for name in table.names]
    columns = [column for table in tables for column in table.columns.values()]
    rows = first.rows
    if all(table.rows.outline is rows.outline for table in tables):
        for table in tables:
            rows = rows.shared_with(table.rows)
        return first.on(rows).named(names, columns)
    if any(t.rows.ids is not None or t.rows.id_name or t.rows.keys for t in tables):
        raise ValueError("tables with ids or keys do not correspond by position: merge them")
    with places.common(*(x for table in tables for x in table.expressions)):
        matrix = matrix_of(columns, dtype)
        rows = Rows(outline_of(matrix))
        for table in tables:
            rows = rows.shared_with(dataclasses.replace(table.rows, outline=rows.outline))
    return Contents(rows, {}, dtype).holding(matrix, names, [column.kind for column in columns])
