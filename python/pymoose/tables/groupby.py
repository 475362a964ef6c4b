"""Aggregates of groups. Each call is one operation, so `agg` sorts once for all its results."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

from pymoose import edsl, tables
from pymoose.edsl.expression import Expression
from pymoose.tables import places, statistics
from pymoose.tables.columns import Column, Kind, Name, columns_of, distinct, matrix_of
from pymoose.tables.contents import Contents, Rows

DEFAULT_MIN_COUNT = 10

# For each function, the aggregate that the operator computes; in the operator's order.
_NEEDS = {"sum": "sum", "mean": "sum", "min": "min", "max": "max", "count": None, "size": None}


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class GroupBy:
    """Results have a row for each group of at least `min_count` rows, in the order of the keys."""

    _table: Contents
    _keys: Mapping[Name, Column]
    _min_count: int
    _outline: Expression  # All results share it, since they have the same rows.
    _is_series: bool = False

    def __getitem__(self, key: Name | list[Name]) -> GroupBy:
        is_series = not isinstance(key, list)
        known = self._table.named(*zip(*{**self._keys, **self._table.columns}.items(), strict=True))
        picked = known.picked([key] if is_series else key)
        return dataclasses.replace(self, _table=picked, _is_series=is_series)

    def size(self) -> Any:
        name = self._table.names[0] if self._is_series else None
        return tables.Series._of(self._aggregated({name: (None, "size")}))

    def count(self) -> Any:
        return self.agg("count")

    def sum(self) -> Any:
        return self.agg("sum")

    def mean(self) -> Any:
        return self.agg("mean")

    def min(self) -> Any:
        return self.agg("min")

    def max(self) -> Any:
        return self.agg("max")

    def agg(
        self, func: str | Sequence[str] | Mapping[Name, Any] | None = None, **named: Any
    ) -> Any:
        """A function's name, a list of them, a dict by column, or `result=(column, function)`."""
        names = self._table.names
        if (func is None) == (not named):
            raise TypeError("agg takes functions, or named results such as oldest=('age', 'max')")
        if isinstance(func, str):
            if func == "size":
                return self.size()
            result = self._aggregated({name: (name, func) for name in names})
            return (tables.Series if self._is_series else tables.Table)._of(result)
        if func is None:
            wanted = {k: (names[0], v) if self._is_series else v for k, v in named.items()}
        elif isinstance(func, Mapping) and all(isinstance(f, str) for f in func.values()):
            wanted = {name: (name, f) for name, f in func.items()}
        else:
            lists = func if isinstance(func, Mapping) else dict.fromkeys(names, func)
            pairs = distinct((name, f) for name, each in lists.items() for f in _listed(each))
            wanted = {pair[1] if self._is_series else pair: pair for pair in pairs}
        return tables.Table._of(self._aggregated(wanted))

    def _aggregated(self, wanted: Mapping[Name, Any]) -> Contents:
        table, dtype = self._table, self._table.dtype
        needs = self._needs(wanted)
        keys = matrix_of(self._keys.values(), dtype)
        with places.common(keys, *table.expressions):
            sources = [table.columns[name] for name, _ in needs]
            values = matrix_of(sources, dtype) if sources else keys[:, :0]
            minima, maxima = ([need for _, need in needs].count(f) for f in ("min", "max"))
            valid = table.rows.flags()[:, 0]
            attributes: Any = {"minima": minima, "maxima": maxima, "min_count": self._min_count}
            groups = edsl.apply("GroupBy", valid, keys, values, dtype=dtype, **attributes)

            kinds: list[Kind] = ["count", *(key.kind for key in self._keys.values())]
            kinds += [_kind(table.columns[name].kind, need) for name, need in needs]
            count, *rest = columns_of(groups, kinds)
            found = dict(zip(needs, rest[len(self._keys) :], strict=True))
            if averaged := list({name: 0 for name, f in wanted.values() if f == "mean"}):
                sums = matrix_of([found[name, "sum"] for name in averaged], dtype)
                means = statistics.quotient(sums, groups[:, :1])
                columns = columns_of(means, ["number"] * len(averaged))
                found.update({(n, "mean"): x for n, x in zip(averaged, columns, strict=True)})
            rows = Rows(
                self._outline,
                groups[:, 0] > 0.5,
                frozenset([id(self._outline)]),
                keys=dict(zip(self._keys, rest, strict=False)),
                positions_tell=False,
            )
        return Contents(rows, {k: found.get(tuple(v), count) for k, v in wanted.items()}, dtype)

    def _needs(self, wanted: Mapping[Name, Any]) -> list[tuple[Name, str]]:
        """The columns that the operator must aggregate, and how."""
        if not wanted:
            raise ValueError("there is no column to aggregate; size() counts each group's rows")
        for result, pair in wanted.items():
            if not isinstance(pair, tuple) or len(pair) != 2:
                raise TypeError(f"{result!r} must be a pair such as ('age', 'max'), not {pair!r}")
            name, function = pair
            if not isinstance(function, str) or function not in _NEEDS:
                raise ValueError(f"a group's function is one of {list(_NEEDS)}, not {function!r}")
            if _NEEDS[function] is not None:
                self._table.picked([name]).numbers(function)
            elif name is not None and name not in self._keys:
                self._table.picked([name])
        needs = [(name, _NEEDS[function]) for name, function in wanted.values()]
        ordered = [(n, f) for f in ("sum", "min", "max") for n, need in needs if need == f]
        return list(dict.fromkeys(ordered))


def _listed(functions: Any) -> Sequence[Any]:
    return functions if isinstance(functions, list | tuple) else [functions]


def _kind(kind: Kind, aggregate: str) -> Kind:
    return "count" if kind == "bool" and aggregate == "sum" else kind
