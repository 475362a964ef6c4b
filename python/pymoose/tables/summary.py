"""Statistics that are still secret."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from pymoose import edsl
from pymoose.computation.placements import HostPlacement
from pymoose.edsl.expression import Expression
from pymoose.tables import operators, places
from pymoose.tables.columns import Kind, Name, converted
from pymoose.tables.labels import Axis, SummaryLabels
from pymoose.tables.releasing import Release


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Summary(operators.Operators):
    """A number, or a vector or matrix of them with public labels."""

    values: Expression  # Means nothing where it is not defined.
    defined: Expression | None = None  # Bools that broadcast to the values; None if all are.
    axes: tuple[Axis, ...] = ()
    kind: Kind = "number"
    name: Name = None

    def __repr__(self) -> str:
        shape = [len(axis.labels) for axis in self.axes]
        return f"<Summary of shape {shape} on {self.values.placement.name}>"

    def __getitem__(self, key: Name | list[Name]) -> Summary:
        """By a label of the last axis, or a list of them."""
        if not self.axes:
            raise TypeError("a single number has no labels")
        labels = self.axes[-1].labels
        wanted = key if isinstance(key, list) else [key]
        if missing := [label for label in wanted if label not in labels]:
            raise KeyError(f"there is no label {missing[0]!r} among {labels}")
        positions = [labels.index(label) for label in wanted]

        def picked(x: Expression) -> Expression:
            x = edsl.take(x, positions, axis=-1)
            return x if isinstance(key, list) else x[..., 0]

        with self.values.placement:
            values = picked(self.values)
            defined = None if self.defined is None else picked(self._defined_everywhere())
        if isinstance(key, list):
            axes = (*self.axes[:-1], dataclasses.replace(self.axes[-1], labels=wanted))
            return Summary(values, defined, axes, self.kind, self.name)
        return Summary(values, defined, self.axes[:-1], self.kind, key)

    def add_laplace_noise(self, scale: float) -> Summary:
        """Adds noise that no party knows. For ε-privacy the scale is the sensitivity / ε."""
        return self._noisy(edsl.add_laplace_noise, scale)

    def add_gaussian_noise(self, scale: float) -> Summary:
        """Adds normal noise that no party knows, of which `scale` is the standard deviation."""
        return self._noisy(edsl.add_gaussian_noise, scale)

    def reveal(self, to: HostPlacement) -> Release:
        """For the computation to return. That host learns it, and hands it to the caller."""
        with self.values.placement:
            defined = self._defined_everywhere()
            parts = [edsl.cast(defined, self.values.dtype), edsl.where(defined, self.values, 0)]
            numbers = edsl.stack(parts)
        return Release.of(numbers, SummaryLabels(self.axes, self.kind, self.name), to)

    def _defined_everywhere(self) -> Expression:
        defined = edsl.constant(True) if self.defined is None else self.defined
        return edsl.broadcast_to(defined, edsl.shape(self.values))

    def _noisy(self, add: Callable[..., Expression], scale: float) -> Summary:
        values = add(self.values, scale, places.secret(self.values.placement))
        return dataclasses.replace(self, values=values, kind="number")

    def _elementwise(self, ufunc: np.ufunc, inputs: Sequence[Any]) -> Any:
        if any(isinstance(x, operators.Operators) and not isinstance(x, Summary) for x in inputs):
            return NotImplemented
        summaries = [x for x in inputs if isinstance(x, Summary)]
        widest, dtype = max(summaries, key=lambda x: len(x.axes)), self.values.dtype
        for x in summaries:
            if x.axes != widest.axes[len(widest.axes) - len(x.axes) :]:
                raise ValueError("statistics that are combined must have the same labels")
        conditions = [x.defined for x in summaries if x.defined is not None]

        def operand(x: Any) -> Any:
            if not isinstance(x, Summary):
                return converted(x, dtype) if isinstance(x, Expression) else x
            if ufunc in operators.LOGIC and x.kind != "bool":
                raise TypeError("logic needs bools, as from a comparison")
            return x.values > 0.5 if ufunc in operators.LOGIC else x.values

        with places.common(*inputs, *(x.values for x in summaries)):
            defined = functools.reduce(edsl.logical_and, conditions) if conditions else None
            operands = [operand(x) for x in inputs]
            if defined is not None and ufunc not in operators.HARMLESS:
                operands = [
                    edsl.where(defined, x, 1) if isinstance(x, Expression) else x for x in operands
                ]
            result = ufunc(*operands)
            if not result.dtype.is_boolean:
                return Summary(result, defined, widest.axes, "number", widest.name)
            if defined is not None:
                result = operators.where_defined(ufunc, result, defined)
            return Summary(edsl.cast(result, dtype), None, widest.axes, "bool", widest.name)
