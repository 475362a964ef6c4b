"""Times the product on three TLS workers on loopback, and checks every result.

Usage: PYTHONPATH=build/python build/venv/bin/python benchmarks/run.py [PART...]
"""

import argparse
import pathlib
import subprocess
import sys
from collections.abc import Callable

import against_floors
import against_peers
import applications
import features
import scale
import slow_links
from timing import Limits

HERE = pathlib.Path(__file__).parent
BUILD = HERE.parent / "build"


def program(*command: str | pathlib.Path) -> Callable[[], object]:
    return lambda: subprocess.run(command, check=True)


def main() -> None:
    parts: dict[str, Callable[[], object]] = {
        "peers": lambda: against_peers.compare(options.peers, options.chart, options.runs),
        "floors": lambda: against_floors.compare(Limits(*options.limits), options.runs),
        "applications": lambda: applications.compare(Limits(*options.limits), runs=2),
        "latency": program(BUILD / "bin/moose-latency-benchmark"),
        "features": lambda: features.compare(Limits(*options.limits)),
        "scale": lambda: scale.compare(runs=2),
        "links": slow_links.compare,
        "join": program(sys.executable, HERE / "join.py"),
        "training": program(sys.executable, HERE / "training.py", "accuracy"),
        "steps": program(sys.executable, HERE / "training.py", "steps", "10", "1000"),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; by default all")
    parser.add_argument("--runs", type=int, default=9, help="of which the best counts")
    parser.add_argument(
        "--limits",
        type=float,
        nargs=4,
        default=(),
        metavar=("ROUND_US", "BYTE_NS", "NARROW_GMACS", "WIDE_GMACS"),
        help="what this machine can do at best, for the floors",
    )
    parser.add_argument("--peers", type=pathlib.Path, default=HERE / "peers.json")
    parser.add_argument("--chart", type=pathlib.Path, default=BUILD / "performance.svg")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(parts):
        parser.error(f"there is no part {', '.join(unknown)}")
    for name in options.parts or parts:
        print(f"\n## {name}", flush=True)
        parts[name]()


if __name__ == "__main__":
    main()
