"""Times private inference with secret weights on three TLS workers, and checks the predictions.

usage: inference.py MODEL.onnx [RUNS]

MODEL.npz holds the rows `x` and the library's own predictions `y`. See examples/inference.
"""

import pathlib
import statistics
import sys
import tempfile
import time

import numpy as np
import numpy.typing as npt
import onnx

import pymoose as pm


def top_five(scores: npt.NDArray[np.float64]) -> list[list[int]]:
    return [[int(position) for position in row[:5]] for row in np.argsort(-scores)]


def main(path: pathlib.Path, runs: int) -> bool:
    data = np.load(path.with_suffix(".npz"))
    x, expected = data["x"].astype(np.float64), data["y"].astype(np.float64)
    start = time.perf_counter()
    model = pm.predictors.from_onnx(onnx.load(path))
    program, weights = model.split("carole")
    print(f"import: {time.perf_counter() - start:.2f} s, {weights.size:,} secret numbers")

    seconds = []
    with tempfile.TemporaryDirectory() as folder:
        np.save(f"{folder}/weights.npy", weights)
        with pm.local_cluster(storage={"carole": folder}) as cluster:
            cluster.approve(program)
            for _ in range(1 + runs):
                start = time.perf_counter()
                outputs, _ = cluster.evaluate_computation(program, {model.input_names[0]: x})
                seconds.append(time.perf_counter() - start)
            parties = cluster.last_stats.values()

    print(f"first run: {seconds[0]:.2f} s")
    print(f"median of {runs} more: {statistics.median(seconds[1:]):.2f} s for {len(x)} rows")
    print(f"sent: {sum(party.bytes_sent for party in parties) / 1e6:.1f} MB")
    print(f"rounds: {max(party.rounds for party in parties)}")
    print(f"careful re-run: {any(party.reran_carefully for party in parties)}")
    actual = outputs[model.output_names[0]].reshape(len(x), -1)
    expected = expected.reshape(actual.shape)
    print(f"largest error: {np.abs(actual - expected).max():.1e}")
    print(f"top classes of the first row: {top_five(actual)[0]}")
    print(f"in the clear:                 {top_five(expected)[0]}")
    return top_five(actual) == top_five(expected)


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        raise SystemExit(__doc__)
    repeats = int(sys.argv[2]) if len(sys.argv) == 3 else 3
    sys.exit(0 if main(pathlib.Path(sys.argv[1]), repeats) else "the top classes differ")
