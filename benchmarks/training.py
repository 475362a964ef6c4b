"""Trains on shares, and compares with scikit-learn and XGBoost or measures the workers' memory.

usage: training.py accuracy
       training.py steps COUNT...

`accuracy` fails if a model is further than one point of accuracy, or 2% of the mean squared error,
from its reference on the held-out rows. `steps` trains a perceptron on three TLS workers, which
start anew for each count. A count is a multiple of 10.
"""

import dataclasses
import sys
import time
import warnings
from collections.abc import Iterator
from typing import Annotated, Any

import numpy as np
import numpy.typing as npt
import xgboost
from sklearn import datasets, linear_model, model_selection, neural_network, preprocessing
from sklearn.exceptions import ConvergenceWarning

import pymoose as pm
from pymoose import learn

Array = npt.NDArray[np.float64]

PARTIES = ["alice", "bob", "carole"]
alice, bob, carole = map(pm.host_placement, PARTIES)
rep = pm.replicated_placement("rep", [alice, bob, carole])
OfAlice = Annotated[pm.Expression, pm.Argument(alice, pm.float64)]
OfBob = Annotated[pm.Expression, pm.Argument(bob, pm.float64)]
BATCHES = 10


def reference(model: Any, x: Array, y: Array) -> Any:
    """The same model from scikit-learn or XGBoost, fitted with the same settings."""
    name, settings = type(model).__name__, dataclasses.asdict(model)
    settings.pop("n_classes", None)
    if name.startswith("GradientBoosting"):
        kind = getattr(xgboost, name.replace("GradientBoosting", "XGB"))
        return kind(**settings, n_jobs=1).fit(x, y)
    if name == "LogisticRegression":  # The default solver stops short of the minimum.
        settings |= {"solver": "newton-cholesky", "tol": 1e-12, "max_iter": 1000}
    if not name.startswith("MLP"):
        return getattr(linear_model, name)(**settings).fit(x, y)

    # A seed means other weights there, so they are handed over. Nor does it stop early.
    def initial(x: OfAlice, y: OfAlice) -> list[pm.Expression]:
        with alice:
            outputs: list[pm.Expression] = (
                dataclasses.replace(model, max_iter=0).fit(x, y).reveal(alice)
            )
        return outputs

    runtime = pm.LocalMooseRuntime(PARTIES)
    weights = list(runtime.evaluate_computation(pm.computation(initial), {"x": x, "y": y}).values())
    network = getattr(neural_network, name)(**settings, n_iter_no_change=model.max_iter + 1)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        network.set_params(max_iter=1).fit(x, y)
        network.coefs_, network.intercepts_ = weights[::2], weights[1::2]
        return network.set_params(max_iter=model.max_iter, warm_start=True).fit(x, y)


def cases() -> Iterator[tuple[str, bool, Any]]:
    """The data, whether it is scaled first, and the model."""
    trees: dict[str, Any] = {"n_estimators": 30, "max_depth": 3}
    for data, classes in (("breast_cancer", 2), ("digits", 10)):
        for scaled in (True, False):
            yield data, scaled, learn.LogisticRegression(n_classes=classes)
        yield data, True, learn.MLPClassifier(32, n_classes=classes)
        sgd = learn.MLPClassifier(32, n_classes=classes, solver="sgd", learning_rate_init=0.01)
        yield data, True, sgd
        # The digits have 17 distinct values, so more bins would change nothing.
        for bins in (32, 256) if classes == 2 else (32,):
            boosting = learn.GradientBoostingClassifier(n_classes=classes, max_bin=bins, **trees)
            yield data, False, boosting
    yield "diabetes", False, learn.LinearRegression()
    yield "diabetes", False, learn.Ridge()
    yield "diabetes", True, learn.MLPRegressor(32, learning_rate_init=0.01)
    yield "diabetes", True, learn.MLPRegressor(32, solver="sgd", learning_rate_init=1e-4)
    for bins in (32, 256):
        boosting_errors = learn.GradientBoostingRegressor(max_bin=bins, learning_rate=0.1, **trees)
        yield "diabetes", False, boosting_errors


def compare(data: str, scaled: bool, model: Any) -> bool:
    x, y = getattr(datasets, f"load_{data}")(return_X_y=True)
    parts = model_selection.train_test_split(x, y.astype(float), test_size=0.3, random_state=0)
    x, held_x, y, held_y = parts
    classifies = hasattr(model, "predict_proba")
    metric = learn.accuracy_score if classifies else learn.mean_squared_error

    def score(x: OfAlice, held_x: OfAlice, y: OfBob, held_y: OfBob) -> pm.Expression:
        with rep:
            whole = learn.make_pipeline(learn.StandardScaler(), model) if scaled else model
            result = metric(held_y, whole.fit(x, y).predict(held_x))
        return pm.output("score", result, carole)

    arguments = {"x": x, "held_x": held_x, "y": y, "held_y": held_y}
    runtime, start = pm.LocalMooseRuntime(PARTIES), time.perf_counter()
    ours = float(runtime.evaluate_computation(pm.computation(score), arguments)["score"])
    seconds = time.perf_counter() - start
    sent = sum(party.bytes_sent for party in runtime.last_stats.values())

    if scaled:
        x, held_x = map(preprocessing.StandardScaler().fit(x).transform, (x, held_x))
    predicted = reference(model, x, y).predict(held_x)
    if classifies:
        ours, theirs = 100 * ours, 100 * float(np.mean(predicted == held_y))
    else:
        theirs = float(np.mean((predicted - held_y) ** 2))
    is_close = abs(ours - theirs) <= (1 if classifies else 0.02 * theirs)
    changed = [
        f"{field.name}={getattr(model, field.name)!r}"
        for field in dataclasses.fields(model)
        if getattr(model, field.name) != field.default
    ]
    print(
        f"| {data}{', scaled' * scaled} | `{type(model).__name__}({', '.join(changed)})` "
        f"| {ours:.2f} | {theirs:.2f} | {'yes' if is_close else 'no'} | {seconds:.1f} "
        f"| {sent / 1e6:,.0f} |",
        flush=True,
    )
    return is_close


def accuracy() -> bool:
    print("| Data | Model | On shares | Reference | Close | Seconds | MB sent |")
    print("|---|---|---|---|---|---|---|")
    return all([compare(*case) for case in cases()])


def steps(count: int) -> None:
    x, y = datasets.load_breast_cancer(return_X_y=True)
    size = -(-len(x) // BATCHES)

    def train(x: OfAlice, y: OfBob) -> pm.Expression:
        with rep:
            network = learn.MLPClassifier(16, batch_size=size, max_iter=count // BATCHES)
            score = learn.make_pipeline(learn.StandardScaler(), network).fit(x, y).score(x, y)
        return pm.output("score", score, carole)

    with pm.local_cluster() as cluster:
        start = time.perf_counter()
        arguments = {"x": x, "y": y.astype(float)}
        outputs, _ = cluster.evaluate_computation(pm.computation(train), arguments)
        seconds = time.perf_counter() - start
        peaks = [
            f"{role} {party.peak_memory_bytes / 1e6:.0f} MB"
            for role, party in sorted(cluster.last_stats.items())
        ]
    print(
        f"{count:,} steps: {seconds:.1f} s, training accuracy {outputs['score']:.3f}, "
        f"peak memory {', '.join(peaks)}"
    )


if __name__ == "__main__":
    command, *counts = sys.argv[1:] or [""]
    if command == "accuracy" and not counts:
        raise SystemExit(0 if accuracy() else 1)
    if command != "steps" or not counts or not all(n.isdigit() for n in counts):
        raise SystemExit(__doc__)
    if any(int(n) % BATCHES for n in counts):
        raise SystemExit(__doc__)
    for n in counts:
        steps(int(n))
