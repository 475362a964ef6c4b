"""Arithmetic, comparisons and logic on the cells of tables."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pymoose import edsl
from pymoose.edsl.expression import Expression
from pymoose.tables import operators, places
from pymoose.tables.columns import converted
from pymoose.tables.contents import Contents, common_dtype
from pymoose.tables.summary import Summary


def apply(ufunc: np.ufunc, inputs: Sequence[Any], is_series: bool) -> Contents:
    """The inputs are contents with the same columns, summaries, expressions, numbers and texts."""
    tables = [x for x in inputs if isinstance(x, Contents)]
    first, dtype = tables[0], common_dtype(tables)
    for table in tables:
        first = first.on(first.rows.shared_with(table.rows))
    summaries = [x for x in inputs if isinstance(x, Summary)]
    everything = [*inputs, *(x.values for x in summaries)]
    everything += [x for table in tables for x in table.expressions]

    def operand(x: Any) -> Any:
        if isinstance(x, Contents):
            return _cells(ufunc, x, inputs)
        if isinstance(x, Summary):
            return _statistic(ufunc, x, first, is_series)
        if isinstance(x, str):
            return _code(x, first)
        if isinstance(x, Expression):
            x = x if ufunc in operators.LOGIC else converted(x, dtype)
            return edsl.reshape(x, [-1, 1]) if is_series else x
        return np.reshape(x, (-1, 1)) if is_series and np.ndim(x) else x

    with places.common(*everything):
        operands = [operand(x) for x in inputs]
        if ufunc not in operators.HARMLESS:  # What an invalid row holds must not end the run.
            operands = [
                first.rows.filled(x, 1) if isinstance(x, Expression) else x for x in operands
            ]
        result = ufunc(*operands)
        for summary in summaries:
            defined = _aligned(summary, first, is_series).defined
            if ufunc in operators.COMPARISONS and defined is not None:
                result = operators.where_defined(ufunc, result, defined)
    return first.holding(result, first.names)


def _cells(ufunc: np.ufunc, table: Contents, inputs: Sequence[Any]) -> Expression:
    if ufunc in operators.LOGIC:
        return table.bits("logic")
    are_alike = all(
        isinstance(x, str) or (isinstance(x, Contents) and x.kinds == table.kinds) for x in inputs
    )
    if ufunc in (np.equal, np.not_equal) and are_alike:
        return table.matrix()
    return table.numbers(ufunc.__name__)


def _code(text: str, table: Contents) -> list[int]:
    codes = []
    for name, column in table.columns.items():
        if not isinstance(column.kind, tuple):
            raise TypeError(f"{name!r} holds numbers, and so is never {text!r}")
        if text not in column.kind:
            raise ValueError(f"{text!r} is not among the categories {column.kind} of {name!r}")
        codes.append(column.kind.index(text))
    return codes


def _aligned(summary: Summary, table: Contents, is_series: bool) -> Summary:
    if not summary.axes:
        return summary
    if is_series or len(summary.axes) > 1:
        raise TypeError("a statistic beside rows must be one number, or one for each column")
    return summary[table.names]


def _statistic(ufunc: np.ufunc, summary: Summary, table: Contents, is_series: bool) -> Expression:
    summary = _aligned(summary, table, is_series)
    if summary.defined is None or ufunc in operators.COMPARISONS:
        return summary.values
    is_usable = summary.defined | (table.rows.count(table.dtype) < 0.5)
    fault = "a statistic has too few rows to be defined, and a cell cannot hold NaN"
    return edsl.check(is_usable, summary.values, fault)
