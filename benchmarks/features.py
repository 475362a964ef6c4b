"""A prediction from Python, data files, and tracing, parsing and compiling long programs."""

import pathlib
import tempfile
import time
from collections.abc import Callable
from typing import Annotated, Any

import numpy as np
from timing import (
    CLEAR,
    HOSTS,
    PRECISIONS,
    TRIO,
    Array,
    Limits,
    Workload,
    measure,
    print_header,
    print_row,
)
from workloads import uniform

import pymoose as pm

WIDE = PRECISIONS["wide"]


def seconds_of(work: Callable[[], object], runs: int = 3) -> float:
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def long_program(operations: int, varied: bool) -> Workload:
    """Half of its operations are secret products. If `varied`, no two steps are alike."""
    choices = np.random.default_rng(0).integers(2, size=operations // 2) * varied

    def formula(_: Any, x: Any, y: Any) -> Any:
        z = x
        for choice in choices:
            z = z * y - x if choice else z * y + x
        return z

    return Workload(formula, [uniform(4)], [uniform(4) / 2])


def print_local(work: str, size: str, seconds: float, file: pathlib.Path, limits: Limits) -> None:
    """Work without messages has the floor of moving the file's bytes once."""
    size_in_bytes = file.stat().st_size
    floor = limits.floor(0, size_in_bytes, 0, ring=128)
    print_row(work, size, seconds * 1e3, size_in_bytes / 1e6, round(seconds / floor, 1))


def time_program(
    cluster: pm.LocalCluster, operations: int, file: pathlib.Path, limits: Limits
) -> None:
    size = f"{operations:,} operations"
    alike, varied = (long_program(operations, each) for each in (False, True))
    traced = varied.computation(WIDE)
    traced.save(file)
    steps: dict[str, Callable[[], object]] = {
        "Tracing": lambda: varied.computation(WIDE),
        "Parsing": lambda: pm.Computation.load(file),
        "Compiling, without shapes": lambda: traced.compiled(None),
    }
    for name, work in steps.items():
        print_local(name, size, seconds_of(work), file, limits)
    for name, workload in [("steps repeat", alike), ("no two steps are alike", varied)]:
        run = measure(cluster, workload, WIDE, 1)
        floor = limits.floor(run.rounds, run.bytes_sent, 0, ring=128)
        cells = run.first * 1e3, run.bytes_sent / 1e6, round(run.first / floor, 1)
        print_row(f"First run, if {name}", size, *cells)


def time_prediction(cluster: pm.LocalCluster) -> None:
    """The whole call, which traces anew, for one row of a logistic model on 30 features."""
    weights, row = uniform(30), uniform(1, 30)
    kind = pm.predictors.linear_predictor.PostTransform.SIGMOID
    model = pm.predictors.LinearClassifier([-weights, weights], None, kind)

    @pm.computation
    def predict(x: Annotated[pm.Expression, pm.Argument(HOSTS[0], pm.float64)]) -> pm.Expression:
        with TRIO:
            chances = model(pm.cast(x, WIDE, HOSTS[0]))
        return model.handle_output(chances, HOSTS[0])

    chances = cluster.evaluate_computation(predict, {"x": row})[0]["output_0"]
    np.testing.assert_allclose(chances[:, 1], CLEAR.sigmoid(row @ weights), atol=1e-9)
    seconds = seconds_of(lambda: cluster.evaluate_computation(predict, {"x": row}), runs=200)
    print(f"\nA logistic model predicts one row in {seconds * 1e3:.2f} ms from Python.")


def time_file(file: pathlib.Path, x: Array, limits: Limits) -> None:
    """The file holds x, before and after."""
    runtime = pm.LocalMooseRuntime(HOSTS, {HOSTS[0]: file.parent})

    def load() -> pm.Expression:
        with HOSTS[0]:
            return pm.output("sum", pm.sum(pm.load(file.name, dtype=pm.float64)))

    def save(x: Annotated[pm.Expression, pm.Argument(HOSTS[0], pm.float64)]) -> pm.Expression:
        return pm.save(file.name, x, HOSTS[0])

    loading, saving = (pm.trace(pm.computation(each)) for each in (load, save))
    steps = {
        "Loading": lambda: runtime.evaluate_computation(loading),
        "Saving": lambda: runtime.evaluate_computation(saving, {"x": x}),
    }
    for name, work in steps.items():
        size = f"{len(x):,} rows of 10"
        print_local(f"{name} `{file.suffix}`", size, seconds_of(work), file, limits)
        np.testing.assert_allclose(runtime.evaluate_computation(loading)["sum"], x.sum())


def time_files(folder: pathlib.Path, limits: Limits) -> None:
    for rows in (100, 200_000):
        x = uniform(rows, 10).round(6)
        np.save(folder / "x.npy", x)
        np.savetxt(folder / "x.csv", x, "%.6f", ",", header=",".join("abcdefghij"), comments="")
        for name in ("x.npy", "x.csv"):
            time_file(folder / name, x, limits)


def compare(limits: Limits) -> None:
    with tempfile.TemporaryDirectory() as scratch, pm.local_cluster() as cluster:
        time_prediction(cluster)
        print_header("Work", "Size", "ms", "MB", "× floor")
        time_files(pathlib.Path(scratch), limits)
        for operations in (1_000, 100_000):
            time_program(cluster, operations, pathlib.Path(scratch) / "long.moose", limits)
