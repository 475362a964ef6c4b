"""Features that are not one operator: reading programs and files, compiling, AES, convolutions."""

import pathlib
import tempfile
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from timing import HOSTS, PRECISIONS, TRIO, Workload, measure, print_header, print_row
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
        "Operations", "Tracing, ms", "Parsing", "First run, steps alike", "First run, all different"
    )
    for operations in (1_000, 100_000):
        alike, varied = (long_program(operations, each) for each in (False, True))
        tracing = seconds_of(lambda w=alike: w.computation(WIDE))  # type: ignore[misc]
        alike.computation(WIDE).save(folder / "long.moose")
        parsing = seconds_of(lambda: pm.Computation.load(folder / "long.moose"))
        firsts = [measure(cluster, each, WIDE, 1).first for each in (alike, varied)]
        print_row(operations, *(seconds * 1e3 for seconds in (tracing, parsing, *firsts)))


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


def convolution(channels: int, size: int) -> Workload:
    def formula(ops: Any, image: Any, filters: Any) -> Any:
        if ops is pm:
            ones, zeros = [1, 1], [0, 0]
            return pm.apply(
                "Conv",
                image,
                filters,
                strides=ones,
                dilations=ones,
                before=zeros,
                after=zeros,
                groups=1,
            )
        windows = np.lib.stride_tricks.sliding_window_view(image, (3, 3), axis=(2, 3))
        return np.einsum("ncyxij,fcij->nfyx", windows, filters, optimize=True)

    return Workload(
        formula, [uniform(1, channels, size, size)], [uniform(channels, channels, 3, 3)]
    )


@pm.computation
def decryption(
    key: pm.Argument(HOSTS[0], vtype=pm.AesKeyType()),  # type: ignore[valid-type]
    blocks: pm.Argument(HOSTS[1], vtype=pm.AesTensorType(WIDE)),  # type: ignore[valid-type]
) -> tuple[pm.Expression, pm.Expression]:
    on_shares, on_a_host = (pm.decrypt(key, blocks, each) for each in (TRIO, HOSTS[2]))
    return pm.output("secret", on_shares, HOSTS[2]), pm.output("clear", on_a_host, HOSTS[2])


def time_operators(cluster: pm.LocalCluster) -> None:
    print_header("Operation", "ms", "MB", "Rounds")
    for channels, size in [(3, 8), (64, 56)]:
        timing = measure(cluster, convolution(channels, size), WIDE, 3)
        print_row(
            f"Conv, {channels} channels of {size}×{size}",
            timing.seconds * 1e3,
            timing.bytes_sent / 1e6,
            timing.rounds,
        )
    bits = np.random.default_rng(0).integers(2, size=(224, 20_000)).astype(bool)
    for blocks in (10, 20_000):
        arguments = {"key": bits[:128, 0], "blocks": bits[:, :blocks]}
        for _ in range(3):
            outputs, micros = cluster.evaluate_computation(decryption, arguments)
        np.testing.assert_array_equal(outputs["secret"], outputs["clear"])
        parties = cluster.last_stats.values()
        print_row(
            f"Decrypt, {blocks} blocks",
            max((micros or {}).values()) / 1e3,
            sum(p.bytes_sent for p in parties) / 1e6,
            max(p.rounds for p in parties),
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, pm.local_cluster() as workers:
        time_files(pathlib.Path(scratch))
        time_operators(workers)
        time_programs(workers, pathlib.Path(scratch))
