"""Each kind of operation, small and large, beside the least time that its work could take."""

import dataclasses
import functools
import inspect
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from timing import CLEAR, PRECISIONS, Limits, Workload, measure, print_header, print_row
from workloads import product, uniform

import pymoose as pm
from pymoose.computation.dtypes import DType

SIZES = (60, 200_000)

erf = np.vectorize(math.erf)

Formula = Callable[..., Any]
NOISE_SCALE = 2.0**-8


def alike(formula: Formula) -> tuple[Formula, Formula]:
    """For a formula that takes pymoose or NumPy first."""
    return functools.partial(formula, pm), functools.partial(formula, CLEAR)


# By name: on shares, and in the clear. Each takes as many matrices of ten columns as it names.
ON_REALS: dict[str, tuple[Formula, Formula]] = {
    "Add": alike(lambda _, x, y: x + y),
    "Sub, Neg": alike(lambda _, x, y: -x - y),
    "AddN": (lambda x, y: pm.add_n([x, y, x]), lambda x, y: x + y + x),
    "Mul": alike(lambda _, x, y: x * y),
    "Mul by a constant": alike(lambda _, x: x * 0.375),
    "Mul, broadcast, rank 3": alike(lambda _, x, y: x[:, :, None] * y[0, :2]),
    "Div": alike(lambda _, x, y: x / y),
    "Div by a constant": alike(lambda _, x: x / 3),
    "Sum": alike(lambda ops, x: ops.sum(x, 0)),
    "Mean": alike(lambda ops, x: ops.mean(x, 1)),
    "CumSum": alike(lambda ops, x: ops.cumsum(x, 1)),
    "Less": alike(lambda _, x, y: x < y),
    "Greater": alike(lambda _, x, y: x > y),
    "Equal": alike(lambda _, x, y: x == y),
    "And, Or, Xor": alike(lambda _, x, y: (x < 2) & (y < 2) | (x < 1) ^ (y < 1)),
    "Mux": alike(lambda ops, x, y: ops.where(x < y, x, y)),
    "Check": (lambda x: pm.check(x > 0, x, "it is not positive"), lambda x: x),
    "Abs": alike(lambda ops, x: ops.abs(x)),
    "Sign": (lambda x: pm.sign(x - 2), lambda x: np.where(x < 2, -1, 1)),
    "Relu": alike(lambda ops, x: ops.relu(x - 2)),
    "Maximum": (lambda x, y: pm.maximum([x, y]), lambda x, y: np.maximum(x, y)),
    "Max": alike(lambda ops, x: ops.max(x, 1)),
    "Argmax": alike(lambda ops, x: ops.argmax(x, 1)),
    "Floor": alike(lambda ops, x: ops.floor(x)),
    "Cast": (lambda x: pm.cast(x, pm.fixed(12, 48)), lambda x: x),
    "Exp": alike(lambda ops, x: ops.exp(x)),
    "Pow2": (lambda x: pm.pow2(x), lambda x: np.exp2(x)),
    "Log": alike(lambda ops, x: ops.log(x)),
    "Log2": alike(lambda ops, x: ops.log2(x)),
    "Sqrt": alike(lambda ops, x: ops.sqrt(x)),
    "Rsqrt": (lambda x: pm.rsqrt(x), lambda x: x**-0.5),
    "Reciprocal": alike(lambda ops, x: ops.reciprocal(x)),
    "Sigmoid": alike(lambda ops, x: ops.sigmoid(x)),
    "Softmax": alike(lambda ops, x: ops.softmax(x, 1)),
    "Tanh": alike(lambda ops, x: ops.tanh(x)),
    "Erf": (lambda x: pm.erf(x), lambda x: erf(x)),
    "Gelu": (lambda x: pm.gelu(x), lambda x: x * (1 + erf(x / 2**0.5)) / 2),
    "Transpose": alike(lambda ops, x: ops.transpose(x)),
    "Concat, Slice, Reshape": alike(
        lambda ops, x, y: ops.reshape(ops.concatenate([x, y], 1)[:, 1::2], [-1, 5])
    ),
    "Take": alike(lambda ops, x: ops.take(x, [9, 0, 3, 3], 1)),
    "Pad": (
        lambda x: pm.apply("Pad", x, before=[1, 1], after=[1, 1]),
        lambda x: np.pad(x, 1),
    ),
    "Shuffle": (lambda x: pm.sum(pm.shuffle(x), 0), lambda x: x.sum(0)),
    "Sort": alike(lambda ops, x: ops.sort(x, 1)),
    "Argsort": (lambda x: pm.argsort(x, 0), lambda x: x.argsort(0, kind="stable")),
    "SortBy": (
        lambda x, y: pm.sort_by(x[:, 0], y),
        lambda x, y: y[x[:, 0].argsort(kind="stable")],
    ),
    "Gather": (lambda x: x[pm.argsort(x[:, 0])], lambda x: x[x[:, 0].argsort(kind="stable")]),
    "AddNoise, Laplace": (lambda x: pm.add_laplace_noise(x, NOISE_SCALE), lambda x: x),
    "AddNoise, Gaussian": (lambda x: pm.add_gaussian_noise(x, NOISE_SCALE), lambda x: x),
}
ON_RINGS: dict[str, tuple[Formula, Formula]] = {
    "Mul": alike(lambda _, x, y: x * y),
    "Shl": (lambda x: pm.apply("Shl", x, amount=5), lambda x: x * 32),
    "Shr": (lambda x: pm.apply("Shr", x, amount=5), lambda x: x // 32),
    "TruncPr": (lambda x: pm.apply("TruncPr", pm.apply("Shl", x, amount=5), amount=5), lambda x: x),
    "And": (lambda x, y: pm.apply("And", x, y), lambda x, y: x.astype(int) & y.astype(int)),
    "Msb": (lambda x, y: pm.apply("Msb", x - y, dtype=pm.bool_), lambda x, y: x < y),
    "EqualZero": (lambda x, y: pm.apply("EqualZero", x - y, dtype=pm.bool_), lambda x, y: x == y),
    "BitExtract, RingInject": (
        lambda x: pm.apply(
            "RingInject", pm.apply("BitExtract", x, bit_idx=7), bit_idx=3, dtype=pm.ring64
        ),
        lambda x: x // 128 % 2 * 8,
    ),
    "BitDecompose, BitCompose": (
        lambda x: pm.apply(
            "BitCompose", pm.apply("BitDecompose", x, dtype=pm.bool_), dtype=pm.ring64
        ),
        lambda x: x,
    ),
}


def at_each_size(
    operations: dict[str, tuple[Formula, Formula]], low: float, high: float
) -> Iterator[tuple[str, Workload]]:
    for size in SIZES:
        x, y = (uniform(size // 10, 10, low=low, high=high) for _ in range(2))
        for name, pair in operations.items():
            bobs = [y] if "y" in inspect.signature(pair[0]).parameters else []
            workload = Workload(lambda ops, *xs, pair=pair: pair[ops is not pm](*xs), [x], bobs)
            if name.startswith("AddNoise"):
                workload.noise = 40 * NOISE_SCALE
            yield f"{name}, {size}", workload


def on_reals() -> Iterator[tuple[str, Workload]]:
    yield from at_each_size(ON_REALS, 0.5, 4)
    for shape in [(1, 1, 1), (1, 4096, 1), (997, 61, 1013), (4096, 1, 64), (33, 3000, 17)]:
        yield "Dot, {}×{} by {}".format(*shape), product(*shape)
    for owners in [(2, 0, 1), (1, 2, 0), (2, 2, 2)]:
        yield (
            f"Dot, 300³, parties {owners}",
            dataclasses.replace(product(300, 300, 300), owners=owners),
        )
    stacks = [uniform(50, 20, 30)], [uniform(50, 30, 10)]
    yield "MatMul, 50 of 20×30 by 10", Workload(lambda _, x, y: x @ y, *stacks, 300_000)


def print_table(
    cases: Iterator[tuple[str, Workload]], dtypes: dict[str, DType], limits: Limits, runs: int
) -> None:
    print_header("Operation", *(f"{name}: {what}" for name in dtypes for what in ("ms", "× floor")))
    with pm.local_cluster() as cluster:
        for name, workload in cases:
            cells = []
            for dtype in dtypes.values():
                timing = measure(cluster, workload, dtype, runs)
                ring = 64 if dtype in (PRECISIONS["narrow"], pm.ring64) else 128
                floor = limits.floor(timing.rounds, timing.bytes_sent, workload.multiply_adds, ring)
                cells += [timing.seconds * 1e3, round(timing.seconds / floor, 1)]
            print_row(name, *cells)


def compare(limits: Limits, runs: int) -> None:
    print_table(on_reals(), {**PRECISIONS, "fixed(14, 23)": pm.fixed(14, 23)}, limits, runs)
    print_table(at_each_size(ON_RINGS, 0, 2**20), {"ring64": pm.ring64}, limits, runs)
