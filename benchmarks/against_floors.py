"""Each operator beside the least time that its work could take."""

import operator_cases
from timing import PRECISIONS, TRIO, Limits, Timing, Workload, measure, print_header, print_row

import pymoose as pm
from pymoose.computation.dtypes import DType


def floor_of(workload: Workload, dtype: DType, timing: Timing, limits: Limits) -> float:
    ring = 64 if dtype in (PRECISIONS["narrow"], pm.ring64, pm.float64) else 128
    if workload.placement == TRIO:
        return limits.floor(timing.rounds, timing.bytes_sent, workload.multiply_adds, ring)
    # One host moves its operands and its result once, and multiplies for itself alone.
    elements = timing.count + sum(x.size for x in (*workload.alices, *workload.bobs))
    moved = timing.bytes_sent + elements * ring // 8
    return limits.floor(timing.rounds, moved, workload.multiply_adds // 3, ring)


def compare(limits: Limits, runs: int) -> None:
    with pm.local_cluster() as cluster:
        for title, dtypes, cases in operator_cases.tables():
            print_header(
                title, *(f"{name}: {what}" for name in dtypes for what in ("ms", "× floor"))
            )
            for name, workload in cases:
                cells = []
                for dtype in dtypes.values():
                    timing = measure(cluster, workload, dtype, runs)
                    floor = floor_of(workload, dtype, timing, limits)
                    cells += [timing.seconds * 1e3, round(timing.seconds / floor, 1)]
                print_row(name, *cells)
