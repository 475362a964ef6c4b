"""Holds a run of score.moose against the same computation in the clear, and shows its cost.

Usage: check.py FOLDER STATS, where FOLDER holds the three organisations' folders. Only a demo can
do this: in earnest, nobody has all three.
"""

import csv
import json
import sys
from pathlib import Path


def read(path: Path) -> list[dict[str, str]]:
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def main(folder: Path, stats: Path) -> int:
    tables = [read(folder / role / "patients.csv") for role in ("imaging", "lab", "hospital")]
    patients = [a | b | c for a, b, c in zip(*tables, strict=True)]
    weights = {row["feature"]: float(row["weight"]) for row in read(folder / "lab/weights.csv")}
    threshold = float(read(folder / "lab/threshold.csv")[0]["threshold"])
    clear = [sum(float(p[name]) * w for name, w in weights.items()) > threshold for p in patients]
    secure = [row["col_0"] == "1" for row in read(folder / "hospital/flagged.csv")]

    flagged = [str(number) for number, flag in enumerate(secure, start=1) if flag]
    matches = sum(a == b for a, b in zip(secure, clear, strict=True))
    print(f"The hospital alone learned that {len(flagged)} of {len(secure)} patients are above")
    print(f"the threshold: numbers {', '.join(flagged[:10])}, ... (hospital/flagged.csv).")
    print(f"That matches the clear computation for {matches} of {len(clear)} patients.\n")

    print(f"{'party':<10}{'time':>10}{'rounds':>8}{'bytes sent':>12}")
    for role, cost in json.loads(stats.read_text())["parties"].items():
        milliseconds = 1000 * cost["seconds"]
        print(f"{role:<10}{milliseconds:>7.1f} ms{cost['rounds']:>8}{cost['bytes_sent']:>12,}")
    return 0 if secure == clear else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), Path(sys.argv[2])))
