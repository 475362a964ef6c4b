"""The program of score.moose, written in Python and run on three workers over mutual TLS.

Usage: score.py FOLDER, where FOLDER holds the three organisations' folders.
"""

import json
import sys
from pathlib import Path

import pymoose as pm

HOSTS = imaging, lab, hospital = [pm.host_placement(n) for n in ("imaging", "lab", "hospital")]
trio = pm.replicated_placement("trio", HOSTS)
MEASURES = (
    "radius texture perimeter area smoothness compactness concavity concave_points symmetry "
    "fractal_dimension"
)


def table(file: str, columns: list[str] | None = None) -> pm.Expression:
    query = json.dumps({"select_columns": columns}) if columns else ""
    return pm.cast(pm.load(file, query, pm.float64), pm.fixed(24, 40))


@pm.computation
def score() -> pm.Expression:
    with imaging:
        images = table("patients.csv")
    with lab:
        assays = table("patients.csv")
        weights, threshold = table("weights.csv", ["weight"]), table("threshold.csv")
    with hospital:
        records = table("patients.csv", [f"worst_{measure}" for measure in MEASURES.split()])
    with trio:
        above = pm.concatenate([images, assays, records], axis=1) @ weights > threshold
    with hospital:
        return pm.save("flagged.csv", above)


def main(folder: Path) -> None:
    with pm.local_cluster(HOSTS, {host.name: folder / host.name for host in HOSTS}) as cluster:
        cluster.approve(score)
        cluster.evaluate_computation(score)
    parties = {role: stats._asdict() for role, stats in cluster.last_stats.items()}
    (folder / "stats.json").write_text(json.dumps({"parties": parties}))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
