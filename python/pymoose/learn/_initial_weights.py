"""Public pseudo-random weights, for shapes that are not known while tracing."""

import hashlib

import pymoose as pm
from pymoose.edsl.expression import Expression
from pymoose.edsl.loops import _public
from pymoose.learn._rows import REAL

# SplitMix64's constants (Steele, Lea and Flood, OOPSLA 2014).
_STRIDE = 0x9E3779B97F4A7C15
_ROUNDS = ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB))
_BITS = 24


def glorot(
    inputs: Expression | int, outputs: int, gain: float, seed: object
) -> tuple[Expression, Expression]:
    """A layer's weights and biases, uniform within ±sqrt(gain / (inputs + outputs)).

    `inputs` is a number, or a shape of one extent.
    """
    start = int.from_bytes(hashlib.sha256(repr(seed).encode()).digest()[:7], "little")
    with _public(None):
        ones = pm.ones(inputs, REAL)
        grid = pm.concatenate([ones, pm.ones(1, REAL)])[:, None] * pm.ones(outputs, REAL)
        state = (pm.arange(pm.shape(grid), pm.ring64) + start) * _STRIDE
        for shift, factor in _ROUNDS:
            state = (state ^ pm.apply("Shr", state, amount=shift)) * factor
        top = pm.cast(pm.apply("Shr", state, amount=64 - _BITS), pm.uint64)
        uniform = pm.cast(top, REAL) * 2.0 ** (1 - _BITS) - 1
        values = uniform * pm.sqrt(gain / (pm.sum(ones) + outputs))
    return values[:-1], values[-1]
