"""Checks that each model in a folder predicts what it should, with public and secret weights.

usage: check_models.py FOLDER

FOLDER/index.json lists each model's `name`, `output` and `atol`. NAME.onnx is the model, and
NAME.npz has its rows `x` and their predictions `y`.
"""

import json
import pathlib
import sys
from typing import Any

import numpy as np
import onnx

import pymoose as pm


def errors_of(path: pathlib.Path, output: str) -> list[float]:
    data = np.load(path.with_suffix(".npz"))
    model = pm.predictors.from_onnx(onnx.load(path))
    if model.output_names != [output]:
        raise SystemExit(f"{path.stem}: the outputs are {model.output_names}, not {output!r}")

    def predict(x: Any) -> Any:
        with model.replicated:
            y = model(pm.cast(x, pm.fixed(24, 40), model.alice))
        return pm.output(output, model.handle_output(y, model.bob), model.bob)

    predict.__annotations__["x"] = pm.Argument(model.alice, pm.float64)
    program, weights = model.split(model.carole)
    runtime = pm.LocalMooseRuntime(model.host_placements, {"carole": {"weights.npy": weights}})
    x, y = data["x"], data["y"].reshape(len(data["x"]), -1)
    errors = []
    for computation in (pm.computation(predict), program):
        actual = runtime.evaluate_computation(computation, {"x": x})[output]
        errors.append(float(np.abs(actual.reshape(y.shape) - y).max()))
    return errors


def main(folder: pathlib.Path) -> bool:
    entries = json.loads((folder / "index.json").read_text())
    failed = 0
    for entry in entries:
        public, secret = errors_of(folder / f"{entry['name']}.onnx", entry["output"])
        passed = public <= entry["atol"] and secret <= entry["atol"]
        failed += not passed
        verdict = "ok" if passed else "WRONG"
        print(f"{verdict:5} {entry['name']:44} public {public:.1e}  secret {secret:.1e}")
    print(f"{len(entries) - failed} of {len(entries)} models match")
    return failed == 0


if __name__ == "__main__":
    if len(sys.argv) != 2:
        raise SystemExit(__doc__)
    sys.exit(0 if main(pathlib.Path(sys.argv[1])) else 1)
