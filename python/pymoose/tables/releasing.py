"""The one way out of a table: to a named host, and from there to the caller or to a file."""

from __future__ import annotations

import dataclasses
import math
import os
from typing import Any

import numpy as np

from pymoose import edsl
from pymoose.computation import dtypes
from pymoose.computation.placements import HostPlacement
from pymoose.edsl.abstract import Result
from pymoose.edsl.expression import Expression
from pymoose.tables import labels
from pymoose.tables.columns import columns_of, matrix_of
from pymoose.tables.contents import Contents


@dataclasses.dataclass(frozen=True, eq=False)
class Release(Result):
    described: labels.Labels = dataclasses.field(kw_only=True)

    @classmethod
    def of(cls, numbers: Expression, described: labels.Labels, to: HostPlacement) -> Release:
        if not isinstance(to, HostPlacement):
            raise TypeError(f"a result is revealed to a host placement, not to {to!r}")
        floats = edsl.cast(edsl.identity(numbers, to), dtypes.float64, to)
        return cls(floats, described.present, described=described)

    def save(self, key: str) -> Result:
        """Return this instead, and the result stays in the host's storage, for `read_result`."""
        host = self.value.placement
        text = edsl.constant(labels.to_json(self.described), placement=host)
        labelled = edsl.save(_labels_file(key), text, host)
        return Result(edsl.save(key, self.value, host), extras={"labels": labelled})


def read_result(path: str | os.PathLike[str]) -> Any:
    """The pandas object or number that `reveal(...).save(key)` left in a host's folder."""
    described = labels.from_json(str(np.load(_labels_file(os.fspath(path)))))
    return described.present(np.load(path))


def release_rows(table: Contents, to: HostPlacement, is_series: bool) -> Release:
    rows, dtype = table.rows, table.dtype
    columns = [*rows.keys.values(), *table.columns.values()]
    with table.placement:
        numbers = matrix_of([*columns_of(rows.flags(dtype), ["bool"]), *columns], dtype)
        numbers = rows.filled(numbers, 0)
        if rows.valid is not None and rows.positions_tell:
            numbers = edsl.sort_by(~rows.valid, numbers)
    decimals = int((dtype.fractional_precision or 0) * math.log10(2)) - 1
    names, kinds = [*rows.keys, *table.columns], [column.kind for column in columns]
    described = labels.RowLabels(names, kinds, len(rows.keys), max(decimals, 0), is_series)
    return Release.of(numbers, described, to)


def _labels_file(key: str) -> str:
    stem, extension = os.path.splitext(key)
    if extension.lower() != ".npy":
        raise ValueError(f"a released result is kept in a .npy file, not in {key!r}")
    return f"{stem}.labels{extension}"
