"""Time and memory at ten times each workload's elements."""

from timing import PRECISIONS, measure, print_header, print_row
from workloads import WORKLOADS

import pymoose as pm


def compare(runs: int) -> None:
    print_header(
        "Workload", "Precision", "Growth of time for each element", "Peak MB", "Its shares, MB"
    )
    for precision, dtype in PRECISIONS.items():
        for name, workload in WORKLOADS.items():
            small, large = workload(1), workload(10)
            with pm.local_cluster() as cluster:  # A worker's peak is that of its whole life.
                usual, tenfold = (measure(cluster, each, dtype, runs) for each in (small, large))
            work = large.multiply_adds / small.multiply_adds if small.multiply_adds else 10
            elements = sum(x.size for x in [*large.alices, *large.bobs]) + tenfold.count
            shares = elements * 2 * (8 if precision == "narrow" else 16)
            growth = tenfold.seconds / usual.seconds / work - 1
            print_row(name, precision, f"{growth:+.0%}", tenfold.peak_memory / 1e6, shares / 1e6)
