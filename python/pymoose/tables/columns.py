"""A column is a position in a matrix, so that naming and picking columns computes nothing."""

import dataclasses
import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, TypeAlias

from pymoose import edsl
from pymoose.computation import dtypes
from pymoose.computation.dtypes import DType
from pymoose.edsl.expression import Expression
from pymoose.tables import places

DEFAULT_DTYPE = dtypes.fixed(24, 40)

# What the numbers stand for. A tuple holds the texts of the categories 0, 1 and so on.
Kind: TypeAlias = Literal["number", "count", "bool"] | tuple[str, ...]
Name: TypeAlias = Any  # A str, or a (column, function) pair from `agg`.


@dataclasses.dataclass(frozen=True, eq=False)
class Column:
    matrix: Expression  # [rows, width], of fixed point or bool.
    width: int
    position: int
    kind: Kind = "number"


def columns_of(matrix: Expression, kinds: Sequence[Kind]) -> list[Column]:
    return [Column(matrix, len(kinds), i, kind) for i, kind in enumerate(kinds)]


def matrix_of(columns: Iterable[Column], dtype: DType) -> Expression:
    """The columns side by side. Each is picked where it is, so no other column moves."""
    parts = []
    for _, group in itertools.groupby(columns, key=lambda column: id(column.matrix)):
        run = list(group)
        part, positions = run[0].matrix, [column.position for column in run]
        with part.placement:
            if positions != list(range(run[0].width)):
                part = edsl.take(part, positions, axis=1)
            parts.append(converted(part, dtype))
    if not parts:
        raise ValueError("the table has no columns")
    return parts[0] if len(parts) == 1 else edsl.concatenate(parts, 1, places.common(*parts))


def converted(x: Expression, dtype: DType) -> Expression:
    """`x` as that dtype, where `x` is. Numbers that become bools must be 0 or 1."""
    if dtype.is_boolean and not x.dtype.is_boolean:
        return edsl.greater(x, 0.5, x.placement)
    return edsl.cast(x, dtype, x.placement)


def checked_dtype(dtype: DType) -> DType:
    if not isinstance(dtype, DType) or not dtype.is_fixedpoint:
        raise ValueError(f"a table holds fixed point, such as pm.fixed(24, 40), not {dtype}")
    return dtype


def distinct(names: Iterable[Name]) -> list[Name]:
    if isinstance(names, str):
        raise TypeError(f"columns are a list of names, such as [{names!r}]")
    listed = list(names)
    if repeated := [name for i, name in enumerate(listed) if name in listed[:i]]:
        raise ValueError(f"the column {repeated[0]!r} would be there twice")
    return listed


def kinds_of(names: Sequence[Name], categories: Mapping[str, Sequence[str]] | None) -> list[Kind]:
    kinds: dict[Name, Kind] = dict.fromkeys(names, "number")
    for name, texts in (categories or {}).items():
        if name not in kinds:
            raise ValueError(f"there are categories for {name!r}, but the columns are {names}")
        are_texts = not isinstance(texts, str) and all(isinstance(text, str) for text in texts)
        if not are_texts or not 0 < len(set(texts)) == len(texts):
            raise ValueError(f"the categories of {name!r} must be a list of different texts")
        kinds[name] = tuple(texts)
    return list(kinds.values())
