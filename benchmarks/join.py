"""Times a secret join of two CSV tables on three TLS workers, and checks it against pandas.

The time is that of a first run: reading the files, compiling, the join and the sums to check.
"""

import argparse
import pathlib
import sys
import tempfile
import time

import numpy as np
import pandas as pd
from timing import HOSTS, TRIO

import pymoose as pm

alice, bob, carole = HOSTS
COLUMNS = {alice: ["a0", "a1", "a2"], bob: ["b0", "b1", "b2"]}


def random_table(rng: np.random.Generator, rows: int, columns: list[str]) -> pd.DataFrame:
    """Two of these have about two thirds of their ids in common. Eighths add up exactly."""
    ids = pd.Index([f"P-{i:08x}" for i in rng.permutation(rows * 3 // 2)[:rows]], name="id")
    return pd.DataFrame(rng.integers(-800, 800, (rows, len(columns))) / 8, ids, columns)


def write_tables(rows: int, storage: dict[str, pathlib.Path]) -> "pd.Series[float]":
    """Returns the sums that their join must have."""
    rng = np.random.default_rng(0)
    tables = {owner: random_table(rng, rows, columns) for owner, columns in COLUMNS.items()}
    for owner, table in tables.items():
        table.to_csv(storage[owner.name] / "t.csv")
    clear = tables[alice].merge(tables[bob], on="id")
    return clear.assign(matches=1, product=clear["a0"] * clear["b0"]).sum()


def sums_of_join(by_tags: bool = False) -> pm.Computation:
    def join() -> object:
        a, b = (pm.read_csv("t.csv", COLUMNS[x], "id", placement=x) for x in (alice, bob))
        with TRIO:
            joined = a.merge(b, by_tags=by_tags)
        # The product shows whether the right rows were paired.
        sums = joined.assign(matches=1, product=joined["a0"] * joined["b0"]).sum()
        return sums.reveal(to=carole)

    return pm.trace(pm.computation(join))


def folders_in(folder: pathlib.Path) -> dict[str, pathlib.Path]:
    storage = {host.name: folder / host.name for host in HOSTS}
    for path in storage.values():
        path.mkdir()
    return storage


def main(rows: int, by_tags: bool, folder: pathlib.Path) -> bool:
    join, storage = sums_of_join(by_tags), folders_in(folder)
    expected = write_tables(rows, storage)
    with pm.local_cluster(HOSTS, storage) as cluster:
        cluster.approve(join)
        start = time.perf_counter()
        actual = cluster.evaluate_computation(join)[0]["output_0"]
        seconds = time.perf_counter() - start

    print(f"{rows:,} rows each, {actual['matches']:,.0f} matches: {seconds:.2f} s")
    for role, party in cluster.last_stats.items():
        print(
            f"{role}: {party.seconds:.2f} s after reading, "
            f"peak {party.peak_memory_bytes / 1e6:,.0f} MB, "
            f"sent {party.bytes_sent / 1e6:,.1f} MB in {party.rounds} rounds"
            + (", and ran again carefully" if party.reran_carefully else "")
        )
    # Only the products are rounded, each by a unit of 2^-40 at most.
    return np.allclose(actual, expected, rtol=0, atol=rows * 2.0**-40)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", type=int, nargs="?", default=500_000)
    parser.add_argument("--by-tags", action="store_true", help="disclose the match count")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        is_right = main(options.rows, options.by_tags, pathlib.Path(scratch))
    sys.exit(0 if is_right else "the sums differ from pandas'")
