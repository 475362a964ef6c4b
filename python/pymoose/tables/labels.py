"""How released numbers become pandas objects. Only this file uses pandas, and only when asked."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Sequence
from typing import Any

import numpy as np

from pymoose._arrays import Array
from pymoose.tables.columns import Kind, Name

_FORMAT = 1


@dataclasses.dataclass(frozen=True)
class Axis:
    labels: Sequence[Name]
    are_bins: bool = False  # Then each label is a pair of edges.


@dataclasses.dataclass(frozen=True)
class SummaryLabels:
    """For [2, ...]: whether each number is defined, and the numbers."""

    axes: Sequence[Axis]
    kind: Kind
    name: Name

    def present(self, numbers: Array) -> Any:
        defined, values = numbers
        values = _decoded(values, self.kind) if defined.all() else np.where(defined, values, np.nan)
        if not self.axes:
            return values.item()
        pd = _pandas()
        index, *columns = (
            pd.IntervalIndex.from_tuples(axis.labels, closed="left")
            if axis.are_bins
            else pd.Index(list(axis.labels))
            for axis in self.axes
        )
        if columns:
            return pd.DataFrame(values, index, columns[0])
        return pd.Series(values, index, name=self.name)


@dataclasses.dataclass(frozen=True)
class RowLabels:
    """For [rows, 1 + columns]: whether each row is valid, its keys, and its other columns."""

    names: Sequence[Name]
    kinds: Sequence[Kind]
    key_count: int
    decimals: int  # That the dtype holds.
    is_series: bool

    def present(self, numbers: Array) -> Any:
        pd = _pandas()
        cells = numbers[numbers[:, 0] != 0, 1:].T
        columns = [_decoded(x, kind) for x, kind in zip(cells, self.kinds, strict=True)]
        split, index = self.key_count, None
        if split:
            keys = [self._as_key(column) for column in columns[:split]]
            index = pd.MultiIndex.from_arrays(keys, names=self.names[:split])
            index = index if split > 1 else index.get_level_values(0)
        if self.is_series:
            return pd.Series(columns[split], index, name=self.names[split])
        return pd.DataFrame(dict(zip(self.names[split:], columns[split:], strict=True)), index)

    def _as_key(self, column: Any) -> Any:
        """As the file spelled it, so that `.loc[0.1]` finds it."""
        if column.dtype != np.float64:
            return column
        rounded = column.round(self.decimals)
        return rounded.astype(np.int64) if np.all(rounded % 1 == 0) else rounded


Labels = SummaryLabels | RowLabels


def to_json(labels: Labels) -> str:
    return json.dumps({"format": _FORMAT, **dataclasses.asdict(labels)})


def from_json(text: str) -> Labels:
    def with_tuples(fields: dict[str, Any]) -> dict[str, Any]:
        return {key: _tuples(value) for key, value in fields.items()}

    fields = json.loads(text, object_hook=with_tuples)
    if (found := fields.pop("format", None)) != _FORMAT:
        raise ValueError(f"the labels have format {found}, but this version reads {_FORMAT}")
    if "axes" not in fields:
        return RowLabels(**fields)
    return SummaryLabels([Axis(**axis) for axis in fields.pop("axes")], **fields)


def _tuples(value: Any) -> Any:
    return tuple(map(_tuples, value)) if isinstance(value, list) else value


def _decoded(values: Array, kind: Kind) -> Any:
    if kind == "number":
        return values
    whole = np.rint(values).astype(np.int64)
    if isinstance(kind, tuple):
        return _pandas().Categorical.from_codes(whole, list(kind))
    return whole.astype(np.bool_) if kind == "bool" else whole


def _pandas() -> Any:
    try:
        import pandas
    except ImportError as error:
        raise ImportError(
            "a released table is a pandas object: pip install 'moose-mpc[tables]'"
        ) from error
    return pandas
