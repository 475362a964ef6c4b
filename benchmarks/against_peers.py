"""The workloads beside the peers' times, as a table and a chart."""

import json
import pathlib
import statistics

from matplotlib import pyplot
from timing import PRECISIONS, measure, print_header, print_row
from workloads import WORKLOADS

import pymoose as pm

PEERS = ("SPU", "MP-SPDZ")


def figures(seconds: float, megabytes: float, error: float) -> tuple[float, float, str]:
    return seconds * 1e3, megabytes, f"{error:.0e}".replace("e-0", "e-") if error else "0"


def compare(peers_file: pathlib.Path, chart: pathlib.Path, runs: int) -> None:
    peers = json.loads(peers_file.read_text())
    columns = [cell for name in ("Our", *PEERS) for cell in (f"{name} ms", "MB", "Error")]
    ratios: dict[str, list[float]] = {precision: [] for precision in PRECISIONS}
    with pm.local_cluster() as cluster:
        for precision, dtype in PRECISIONS.items():
            print_header(precision.title(), "Ratio", "Target", *columns, "Compiling", "Call")
            for name, workload in WORKLOADS.items():
                ours = measure(cluster, workload(1), dtype, runs)
                row = peers[precision][name]
                ratios[precision].append(min(row[peer]["seconds"] for peer in PEERS) / ours.seconds)
                print_row(
                    name,
                    ratios[precision][-1],
                    row["target"],
                    *figures(ours.seconds, ours.bytes_sent / 1e6, ours.error),
                    *(cell for peer in PEERS for cell in figures(**row[peer])),
                    ours.compiling * 1e3,
                    ours.call * 1e3,
                )
    mean = statistics.geometric_mean(ratio for each in ratios.values() for ratio in each)
    print(f"\nThe geometric mean of the ratios is {mean:.1f}. The chart is in {chart}.")
    draw(ratios, chart)


def draw(ratios: dict[str, list[float]], chart: pathlib.Path) -> None:
    pyplot.rcParams["svg.fonttype"] = "none"
    figure, axes = pyplot.subplots(figsize=(9, 3.2), layout="constrained")
    for side, (precision, values) in zip((-0.2, 0.2), ratios.items(), strict=True):
        bars = axes.bar([i + side for i in range(len(values))], values, 0.4, label=precision)
        axes.bar_label(bars, fmt="%.1f", fontsize=7)
    axes.set_xticks(range(len(WORKLOADS)), list(WORKLOADS), fontsize=8)
    axes.set_ylabel("Times as fast as the best peer")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    figure.savefig(chart, metadata={"Date": None, "Creator": None})
