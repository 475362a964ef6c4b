"""Checks of settings."""

import math
import numbers
from collections.abc import Collection


def whole(name: str, value: int, least: int = 1) -> None:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or value < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}")


def positive(name: str, value: float) -> None:
    if not isinstance(value, numbers.Real) or not value > 0:
        raise ValueError(f"{name} must be a number above 0, not {value!r}")


def within(name: str, value: float, least: float = 0, below: float = math.inf) -> None:
    if not isinstance(value, numbers.Real) or not least <= float(value) < below:
        raise ValueError(f"{name} must be a number in [{least}, {below}), not {value!r}")


def one_of(name: str, value: str, choices: Collection[str]) -> None:
    if value not in choices:
        raise ValueError(f"{name} must be one of {list(choices)}, not {value!r}")
