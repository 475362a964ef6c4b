"""Answers about a computation, which a notebook or the prompt shows as text."""

import dataclasses
from typing import NamedTuple


class Report(str):
    def __repr__(self) -> str:
        return str(self)


class Rehearsed(NamedTuple):
    """What became of one operation."""

    name: str
    largest: float  # Magnitude.
    headroom: float | None  # The bits by which fixed point could still grow.
    error: float | None  # The largest distance from the same run in float64.
    undefined: int  # Elements that are NaN or infinite in float64.


@dataclasses.dataclass(frozen=True, repr=False)
class Rehearsal:
    operations: list[Rehearsed]  # Up to the one that failed.
    failure: str | None
    table: str

    def __repr__(self) -> str:
        return self.table + (f"It fails: {self.failure}\n" if self.failure else "")
