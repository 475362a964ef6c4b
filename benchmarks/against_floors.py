"""Each kind of operation, small and large, beside the least time that its work could take."""

import dataclasses
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from timing import PRECISIONS, Limits, Workload, measure, print_header, print_row
from workloads import product, uniform

import pymoose as pm

SIZES = (60, 200_000)

erf = np.vectorize(math.erf)

# By name: on shares, and in the clear.
OF_ONE: dict[str, tuple[Callable[..., Any], Callable[..., Any]]] = {
    "Abs": (pm.abs, np.abs),
    "Relu": (lambda x: pm.relu(x - 2), lambda x: np.maximum(x - 2, 0)),
    "Floor": (pm.floor, np.floor),
    "Exp": (pm.exp, np.exp),
    "Pow2": (pm.pow2, np.exp2),
    "Log": (pm.log, np.log),
    "Sqrt": (pm.sqrt, np.sqrt),
    "Rsqrt": (pm.rsqrt, lambda x: x**-0.5),
    "Reciprocal": (pm.reciprocal, np.reciprocal),
    "Tanh": (pm.tanh, np.tanh),
    "Erf": (pm.erf, erf),
    "Gelu": (pm.gelu, lambda x: x * (1 + erf(x / 2**0.5)) / 2),
    "Mean": (lambda x: pm.mean(x, 1), lambda x: x.mean(1)),
    "CumSum": (lambda x: pm.cumsum(x, 1), lambda x: x.cumsum(1)),
    "Max": (lambda x: pm.max(x, 1), lambda x: x.max(1)),
    "Argmax": (lambda x: pm.argmax(x, 1), lambda x: x.argmax(1)),
    "Transpose": (pm.transpose, np.transpose),
    "Shuffle": (lambda x: pm.sum(pm.shuffle(x), 0), lambda x: x.sum(0)),
    "Argsort": (lambda x: pm.argsort(x, 0), lambda x: x.argsort(0, kind="stable")),
    "Gather": (lambda x: x[pm.argsort(x[:, 0])], lambda x: x[x[:, 0].argsort(kind="stable")]),
}
OF_TWO: dict[str, Callable[..., Any]] = {
    "Add": lambda _, x, y: x + y,
    "Mul": lambda _, x, y: x * y,
    "Mul, broadcast, rank 3": lambda _, x, y: x[:, :, None] * y[0, :2],
    "Div": lambda _, x, y: x / y,
    "Less": lambda _, x, y: x < y,
    "Equal": lambda _, x, y: x == y,
    "Mux": lambda ops, x, y: ops.where(x < y, x, y),
}


def cases() -> Iterator[tuple[str, Workload]]:
    for size in SIZES:
        x, y = (uniform(size // 10, 10, low=0.5, high=4) for _ in range(2))
        for name, pair in OF_ONE.items():
            yield f"{name}, {size}", Workload(lambda ops, x, pair=pair: pair[ops is not pm](x), [x])
        for name, formula in OF_TWO.items():
            yield f"{name}, {size}", Workload(formula, [x], [y])
    for shape in [(1, 1, 1), (1, 4096, 1), (997, 61, 1013), (4096, 1, 64), (33, 3000, 17)]:
        yield "Dot, {}×{} by {}".format(*shape), product(*shape)
    for owners in [(2, 0, 1), (1, 2, 0), (2, 2, 2)]:
        yield (
            f"Dot, 300³, parties {owners}",
            dataclasses.replace(product(300, 300, 300), owners=owners),
        )
    stacks = [uniform(50, 20, 30)], [uniform(50, 30, 10)]
    yield "MatMul, 50 of 20×30 by 10", Workload(lambda _, x, y: x @ y, *stacks, 300_000)


def compare(limits: Limits, runs: int) -> None:
    dtypes = {**PRECISIONS, "fixed(14, 23)": pm.fixed(14, 23)}
    print_header("Operation", *(f"{name}: {what}" for name in dtypes for what in ("ms", "× floor")))
    with pm.local_cluster() as cluster:
        for name, workload in cases():
            cells = []
            for dtype in dtypes.values():
                timing = measure(cluster, workload, dtype, runs)
                ring = 64 if dtype == PRECISIONS["narrow"] else 128
                floor = limits.floor(timing.rounds, timing.bytes_sent, workload.multiply_adds, ring)
                cells += [timing.seconds * 1e3, round(timing.seconds / floor, 1)]
            print_row(name, *cells)
