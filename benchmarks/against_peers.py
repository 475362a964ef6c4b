"""The workloads beside the peers' times, as a table and a chart."""

import json
import pathlib
import statistics

from matplotlib import pyplot
from timing import PRECISIONS, measure, print_header, print_row
from workloads import WORKLOADS

import pymoose as pm


def least_seconds(peer: dict[str, float]) -> float:
    """A peer gets the better of its time beside ours and its reference time."""
    return min(peer[key] for key in ("seconds", "reference_seconds") if key in peer)


def compare(peers_file: pathlib.Path, chart: pathlib.Path, runs: int) -> None:
    peers = json.loads(peers_file.read_text())
    ratios: dict[str, list[float]] = {precision: [] for precision in PRECISIONS}
    with pm.local_cluster() as cluster:
        for precision, dtype in PRECISIONS.items():
            print_header(
                precision.title(),
                "ms",
                "Compiling",
                "Call",
                "MB",
                "Error",
                "Best peer",
                "ms",
                "Ratio",
                "Target",
            )
            for name, workload in WORKLOADS.items():
                ours = measure(cluster, workload(1), dtype, runs)
                row = peers[precision][name]
                best = min(row["peers"], key=least_seconds)
                ratios[precision].append(least_seconds(best) / ours.seconds)
                print_row(
                    name,
                    ours.seconds * 1e3,
                    ours.compiling * 1e3,
                    ours.call * 1e3,
                    ours.bytes_sent / 1e6,
                    f"{ours.error:.0e}",
                    best["name"],
                    least_seconds(best) * 1e3,
                    ratios[precision][-1],
                    row["target"],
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
