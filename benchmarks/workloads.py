"""Times the standard workloads on three TLS workers on loopback, and checks each result.

Usage: PYTHONPATH=build/python build/venv/bin/python benchmarks/workloads.py [WORKLOAD...]
"""

import argparse
import inspect
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

import pymoose as pm

Array = NDArray[np.float64]
# Takes the operations to use, NumPy's or pymoose's, and then Alice's and Bob's values.
Formula = Callable[..., Any]
Workload = tuple[Formula, list[Array], list[Array]]

PRECISIONS = {
    "narrow": (pm.fixed(15, 16, ring=64), 2.0**-16),
    "wide": (pm.fixed(24, 40), 2.0**-40),
}
# Inputs are rounded to one unit, and a hundred products in a row spread that.
TOLERATED_UNITS = 2000

rng = np.random.default_rng(0)


def uniform(*shape: int, low: float = -1, high: float = 1) -> Array:
    return rng.uniform(low, high, shape)


def clear_softmax(x: Array, axis: int) -> Array:
    powers = np.exp(x - x.max(axis=axis, keepdims=True))
    return np.asarray(powers / powers.sum(axis=axis, keepdims=True))


CLEAR = SimpleNamespace(
    sigmoid=lambda x: 1 / (1 + np.exp(-x)),
    relu=lambda x: np.maximum(x, 0),
    softmax=clear_softmax,
    sum=np.sum,
)


def chain(size: int) -> Workload:
    def formula(_: Any, x: Any, rotation: Any) -> Any:
        for _step in range(100):
            x = x @ rotation
        return x

    return formula, [uniform(size, size)], [np.linalg.qr(uniform(size, size))[0]]


def logistic_regression(batch: int, steps: int) -> Workload:
    def formula(ops: Any, xs: Any, ys: Any, w: Any, b: Any, rate: Any, momentum: Any) -> Any:
        w_step = b_step = None
        for step in range(steps):
            x = xs[step]
            miss = ops.sigmoid(x @ w + b) - ys[step]
            dw = x.T @ miss * (1 / batch) * rate
            db = ops.sum(miss, axis=0) * (1 / batch) * rate
            w_step = dw if w_step is None else dw + w_step * momentum
            b_step = db if b_step is None else db + b_step * momentum
            w, b = w - w_step, b - b_step
        return w

    xs = uniform(steps, batch, 100)
    ys = (xs @ uniform(100, 1) > 0).astype(float)
    return formula, [xs, ys], [uniform(100, 1) / 10, uniform(1), np.array([0.1]), np.array([0.9])]


def network() -> Workload:
    def formula(ops: Any, x: Any, w1: Any, b1: Any, w2: Any, b2: Any, w3: Any, b3: Any) -> Any:
        return ops.relu(ops.relu(x @ w1 + b1) @ w2 + b2) @ w3 + b3

    layers = [(784, 128), (128, 128), (128, 10)]
    weights = [part for m, n in layers for part in (uniform(m, n) / 20, uniform(n))]
    return formula, [uniform(128, 784)], weights


def on_a_grid(count: int) -> Array:
    """Values that both precisions hold exactly, so that every comparison has one right answer."""
    return np.round(uniform(count) * 2**16) / 2**16


WORKLOADS: dict[str, Callable[[], Workload]] = {
    "dot1000": lambda: (lambda _, x, y: x @ y, [uniform(1000, 1000)], [uniform(1000, 1000)]),
    "chain10": lambda: chain(10),
    "chain100": lambda: chain(100),
    "mul": lambda: (lambda _, x, y: x * y, [uniform(10**6)], [uniform(10**6)]),
    "less": lambda: (lambda _, x, y: x < y, [on_a_grid(10**6)], [on_a_grid(10**6)]),
    "div": lambda: (lambda _, x, y: x / y, [uniform(10**5)], [uniform(10**5, low=0.5, high=100)]),
    "sigmoid": lambda: (lambda ops, x: ops.sigmoid(x), [uniform(10**5, low=-8, high=8)], []),
    "softmax": lambda: (
        lambda ops, x: ops.softmax(x, axis=1),
        [uniform(10**4, 10, low=-4, high=4)],
        [],
    ),
    "logreg128": lambda: logistic_regression(128, 100),
    "logreg2048": lambda: logistic_regression(2048, 10),
    "mlp": network,
}


def computation_of(formula: Formula, owners: dict[str, str], dtype: Any) -> Any:
    hosts = {name: pm.host_placement(name) for name in ("alice", "bob", "carole")}
    trio = pm.replicated_placement("trio", list(hosts.values()))

    def run(*inputs: Any) -> Any:
        secrets = []
        for value, owner in zip(inputs, owners.values(), strict=True):
            with hosts[owner]:
                secrets.append(pm.cast(value, dtype))
        with trio:
            result = formula(pm, *secrets)
        with hosts["carole"]:
            return pm.output("result", pm.cast(result, pm.float64))

    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    parameters = [
        inspect.Parameter(name, kind, annotation=pm.Argument(hosts[owner], pm.float64))
        for name, owner in owners.items()
    ]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return pm.computation(run)


def measure(cluster: Any, name: str, precision: str, runs: int) -> str:
    formula, alices, bobs = WORKLOADS[name]()
    dtype, unit = PRECISIONS[precision]
    arguments = {f"x{i}": value for i, value in enumerate(alices + bobs)}
    owners = {key: "alice" if i < len(alices) else "bob" for i, key in enumerate(arguments)}
    computation = computation_of(formula, owners, dtype)
    expected = formula(CLEAR, *arguments.values())

    seconds = []
    for _ in range(1 + runs):
        outputs, _timings = cluster.evaluate_computation(computation, arguments)
        error = np.abs(outputs["result"] - expected).max()
        if error > TOLERATED_UNITS * unit:
            raise SystemExit(f"{name}, {precision}: the result is off by {error:.1e}")
        parties = cluster.last_stats.values()
        seconds.append(max(party["seconds"] for party in parties))
    megabytes = sum(party["bytes_sent"] for party in parties) / 1e6
    rounds = max(party["rounds"] for party in parties)
    return (
        f"{name:<11}{precision:<8}{min(seconds[1:]) * 1e3:>9.1f}{seconds[0] * 1e3:>10.1f}"
        f"{megabytes:>8.1f}{rounds:>8}{error:>9.0e}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", help=f"any of {', '.join(WORKLOADS)}")
    parser.add_argument("--runs", type=int, default=5)
    options = parser.parse_args()
    print(f"{'':19}{'best ms':>9}{'first ms':>10}{'MB':>8}{'rounds':>8}{'error':>9}")
    with pm.local_cluster(["alice", "bob", "carole"]) as cluster:
        for precision in PRECISIONS:
            for name in options.workloads or WORKLOADS:
                print(measure(cluster, name, precision, options.runs), flush=True)


if __name__ == "__main__":
    main()
