"""A prediction from Python, reading files, and tracing, parsing and compiling long programs."""

import pathlib
import tempfile
import time
from collections.abc import Callable
from typing import Annotated, Any

import numpy as np
from timing import CLEAR, HOSTS, PRECISIONS, TRIO, Workload, measure, print_header, print_row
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


def time_programs(cluster: pm.LocalCluster, folder: pathlib.Path) -> None:
    print_header(
        "Operations",
        "Tracing, ms",
        "Compiling",
        "Parsing",
        "First run, steps alike",
        "First run, all different",
    )
    for operations in (1_000, 100_000):
        alike, varied = (long_program(operations, each) for each in (False, True))
        tracing = seconds_of(lambda w=varied: w.computation(WIDE))  # type: ignore[misc]
        traced = varied.computation(WIDE)
        compiling = seconds_of(lambda c=traced: c.compiled(None))  # type: ignore[misc]
        traced.save(folder / "long.moose")
        parsing = seconds_of(lambda: pm.Computation.load(folder / "long.moose"))
        firsts = [measure(cluster, each, WIDE, 1).first for each in (alike, varied)]
        print_row(
            operations, *(seconds * 1e3 for seconds in (tracing, compiling, parsing, *firsts))
        )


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


def time_files(folder: pathlib.Path) -> None:
    print_header("Load", "Rows of 10", "ms", "MB/s")
    runtime = pm.LocalMooseRuntime(HOSTS, {HOSTS[0]: folder})
    for rows in (100, 200_000):
        x = uniform(rows, 10).round(6)
        np.save(folder / "x.npy", x)
        np.savetxt(folder / "x.csv", x, "%.6f", ",", header=",".join("abcdefghij"), comments="")
        for key in ("x.npy", "x.csv"):

            def total(key: str = key) -> pm.Expression:
                with HOSTS[0]:
                    return pm.output("sum", pm.sum(pm.load(key, dtype=pm.float64)))

            program = pm.trace(pm.computation(lambda: total()))
            np.testing.assert_allclose(runtime.evaluate_computation(program)["sum"], x.sum())
            seconds = seconds_of(lambda p=program: runtime.evaluate_computation(p))  # type: ignore[misc]
            print_row(key, rows, seconds * 1e3, (folder / key).stat().st_size / seconds / 1e6)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, pm.local_cluster() as workers:
        time_prediction(workers)
        time_files(pathlib.Path(scratch))
        time_programs(workers, pathlib.Path(scratch))
