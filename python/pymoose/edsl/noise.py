"""Noise that no party knows, for differential privacy. It needs a replicated placement."""

import numpy as np

from pymoose.computation.placements import Placement
from pymoose.edsl.expression import Expression
from pymoose.edsl.table import apply


def add_laplace_noise(
    x: Expression, scale: float, placement: Placement | None = None
) -> Expression:
    """`x` plus Laplace noise. For ε-privacy the scale is the sensitivity / ε."""
    return _add_noise("laplace", x, scale, placement)


def add_gaussian_noise(
    x: Expression, scale: float, placement: Placement | None = None
) -> Expression:
    """`x` plus normal noise, of which `scale` is the standard deviation."""
    return _add_noise("gaussian", x, scale, placement)


def _add_noise(kind: str, x: Expression, scale: float, placement: Placement | None) -> Expression:
    if not scale > 0:
        raise ValueError(f"the scale must be above 0, not {scale}")
    literal = np.array([scale], dtype=np.float64)
    return apply("AddNoise", x, placement=placement, distribution=kind, scale=literal)
