"""Runs a formula on three workers, checks it against NumPy, and times it."""

import dataclasses
import inspect
import time
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

import pymoose as pm
from pymoose.computation.dtypes import DType
from pymoose.computation.placements import HostPlacement, Placement

Array = NDArray[np.float64]

HOSTS = [pm.host_placement(name) for name in ("alice", "bob", "carole")]
TRIO = pm.replicated_placement("trio", HOSTS)
PRECISIONS = {"narrow": pm.fixed(15, 16, ring=64), "wide": pm.fixed(24, 40)}


def _softmax(x: Array, axis: int) -> Array:
    powers = np.exp(x - x.max(axis=axis, keepdims=True))
    return np.asarray(powers / powers.sum(axis=axis, keepdims=True))


# NumPy, with the names that pymoose has beyond it.
CLEAR = SimpleNamespace(
    **{name: getattr(np, name) for name in np.__all__},
    sigmoid=lambda x: 1 / (1 + np.exp(-x)),
    relu=lambda x: np.maximum(x, 0),
    softmax=_softmax,
)


def last_place(dtype: DType) -> float:
    """Floats are held to that of the wide type."""
    return 2.0 ** -((PRECISIONS["wide"] if dtype.is_float else dtype).fractional_precision or 0)


@dataclasses.dataclass
class Workload:
    # Takes the operations to use, CLEAR or pymoose, and then the inputs.
    formula: Callable[..., Any]
    alices: Sequence[Array]
    bobs: Sequence[Array] = ()
    multiply_adds: int = 0
    # The error allowed, in units of the last place and relative to the result where that is above
    # 1. Inputs are on the type's grid, so all of it is the computation's.
    units: float = 4
    owners: tuple[int, int, int] = (0, 1, 2)  # Who stands in for Alice, Bob and the receiver.
    noise: float = 0  # The most that the formula adds on purpose.
    placement: Placement = TRIO

    def inputs(self, dtype: DType) -> dict[str, Array]:
        grid = 1 / last_place(dtype)
        return {
            f"x{i}": np.trunc(x * grid) / grid for i, x in enumerate([*self.alices, *self.bobs])
        }

    def holders(self) -> list[HostPlacement]:
        return [HOSTS[self.owners[0]]] * len(self.alices) + [HOSTS[self.owners[1]]] * len(self.bobs)

    def computation(self, dtype: DType, from_files: bool = False) -> pm.Computation:
        holders = self.holders()

        def run(*values: pm.Expression) -> pm.Expression:
            if from_files:
                values = tuple(
                    pm.load(f"x{i}.npy", dtype=pm.float64, placement=host)
                    for i, host in enumerate(holders)
                )
            secrets = [pm.cast(x, dtype, host) for x, host in zip(values, holders, strict=True)]
            with self.placement:
                result = self.formula(pm, *map(pm.identity, secrets))
            with HOSTS[self.owners[2]]:
                return pm.output("result", result)

        run.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
            [
                inspect.Parameter(
                    f"x{i}",
                    inspect.Parameter.POSITIONAL_ONLY,
                    annotation=pm.Argument(host, pm.float64),
                )
                for i, host in enumerate([] if from_files else holders)
            ]
        )
        return pm.trace(pm.computation(run))


@dataclasses.dataclass
class Limits:
    """What a machine can do at best. The defaults are those of docs/performance.md's machine."""

    round_microseconds: float = 100
    byte_nanoseconds: float = 0.9
    # Billions a second, on all cores.
    narrow_multiply_adds: float = 23
    wide_multiply_adds: float = 4.4

    def floor(self, rounds: int, bytes_sent: int, multiply_adds: int, ring: int) -> float:
        """In seconds. The handshake takes one more round, and each party multiplies."""
        rate = self.narrow_multiply_adds if ring == 64 else self.wide_multiply_adds
        return (
            (rounds + 1) * self.round_microseconds / 1e6
            + bytes_sent * self.byte_nanoseconds / 1e9
            + 3 * multiply_adds / (rate * 1e9)
        )


@dataclasses.dataclass
class Timing:
    seconds: float  # The slowest worker's, at best.
    first: float
    compiling: float  # In the first run.
    call: float  # The whole call from Python, at best.
    bytes_sent: int
    rounds: int
    peak_memory: int
    error: float
    count: int  # Of the result's elements.


def measure(
    runtime: pm.GrpcMooseRuntime,
    workload: Workload,
    dtype: DType,
    runs: int,
    computation: pm.Computation | None = None,
) -> Timing:
    """Raises if any run's result is wrong."""
    inputs = workload.inputs(dtype)
    computation = computation or workload.computation(dtype)
    expected = np.asarray(workload.formula(CLEAR, *inputs.values()), dtype=np.float64)
    allowed = workload.noise + workload.units * last_place(dtype) * np.maximum(abs(expected), 1)
    seconds, compiling, calls, error = [], [], [], 0.0
    for _ in range(1 + runs):
        start = time.perf_counter()
        result = runtime.evaluate_computation(computation, inputs)[0]["result"]
        calls.append(time.perf_counter() - start)
        gap = np.abs(result - expected)
        if result.shape != expected.shape or np.any(gap > allowed):
            raise AssertionError(f"the result is off by {gap.max():.1e}")
        error = max(error, float(gap.max()))
        parties = runtime.last_stats.values()
        compiling.append(max(party.compile_seconds for party in parties))
        seconds.append(max(party.seconds for party in parties))
    return Timing(
        min(seconds[1:]),
        seconds[0],
        compiling[0],
        min(calls),
        sum(party.bytes_sent for party in parties),
        max(party.rounds for party in parties),
        max(party.peak_memory_bytes for party in parties),
        error,
        expected.size,
    )


def print_row(*cells: object) -> None:
    """Of a Markdown table."""
    print(
        "|",
        " | ".join(
            f"{cell:.3g}"
            if isinstance(cell, float) and cell < 100
            else f"{cell:.0f}"
            if isinstance(cell, float)
            else str(cell)
            for cell in cells
        ),
        "|",
        flush=True,
    )


def print_header(*cells: str) -> None:
    print()
    print_row(*cells)
    print("|" + "---|" * len(cells))
