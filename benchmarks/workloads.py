"""The twelve workloads on which the peers are timed. Each takes a factor for its elements."""

from collections.abc import Callable
from typing import Any

import numpy as np
from timing import Array, Workload

rng = np.random.default_rng(0)


def uniform(*shape: int, low: float = -1, high: float = 1) -> Array:
    return rng.uniform(low, high, shape)


def product(rows: int, terms: int, columns: int) -> Workload:
    x, y = uniform(rows, terms), uniform(terms, columns)
    return Workload(lambda _, x, y: x @ y, [x], [y], rows * terms * columns)


def chain(rows: int, size: int) -> Workload:
    def formula(_: Any, x: Any, rotation: Any) -> Any:
        for _step in range(100):
            x = x @ rotation
        return x

    rotation = np.linalg.qr(uniform(size, size))[0]
    return Workload(formula, [uniform(rows, size)], [rotation], 100 * rows * size**2, units=100)


def logistic_regression(batch: int, steps: int) -> Workload:
    def formula(ops: Any, xs: Any, ys: Any, w: Any, b: Any, rate: Any, momentum: Any) -> Any:
        w_step = b_step = None
        for step in range(steps):
            x = xs[step]
            miss = ops.sigmoid(x @ w + b) - ys[step]
            dw = x.T @ miss * scale * rate
            db = ops.sum(miss, axis=0) * scale * rate
            w_step = dw if w_step is None else dw + w_step * momentum
            b_step = db if b_step is None else db + b_step * momentum
            w, b = w - w_step, b - b_step
        return w

    scale = 2.0 ** -round(np.log2(batch))
    xs = uniform(steps, batch, 100)
    ys = (xs @ uniform(100, 1) > 0).astype(float)
    start = [uniform(100, 1) / 10, uniform(1), np.array([0.1]), np.array([0.9])]
    # Momentum carries each step's rounding on for about ten more.
    return Workload(formula, [xs, ys], start, 200 * batch * steps, units=10 * steps)


def network(rows: int) -> Workload:
    def formula(ops: Any, x: Any, w1: Any, b1: Any, w2: Any, b2: Any, w3: Any, b3: Any) -> Any:
        return ops.relu(ops.relu(x @ w1 + b1) @ w2 + b2) @ w3 + b3

    layers = [(784, 128), (128, 128), (128, 10)]
    weights = [part for m, n in layers for part in (uniform(m, n) / 20, uniform(n))]
    return Workload(formula, [uniform(rows, 784)], weights, rows * sum(m * n for m, n in layers))


WORKLOADS: dict[str, Callable[[int], Workload]] = {
    "dot1000": lambda n: product(*[round(1000 * n**0.5)] * 3),
    "chain10": lambda n: chain(10 * n, 10),
    "chain100": lambda n: chain(100 * n, 100),
    "mul": lambda n: Workload(lambda _, x, y: x * y, [uniform(n * 10**6)], [uniform(n * 10**6)]),
    "less": lambda n: Workload(lambda _, x, y: x < y, [uniform(n * 10**6)], [uniform(n * 10**6)]),
    "div": lambda n: Workload(
        lambda _, x, y: x / y, [uniform(n * 10**5)], [uniform(n * 10**5, low=0.5, high=100)]
    ),
    "sigmoid": lambda n: Workload(
        lambda ops, x: ops.sigmoid(x), [uniform(n * 10**5, low=-8, high=8)]
    ),
    "softmax": lambda n: Workload(
        lambda ops, x: ops.softmax(x, axis=1), [uniform(n * 10**4, 10, low=-4, high=4)]
    ),
    "logreg128": lambda n: logistic_regression(128 * n, 100),
    "logreg2048": lambda n: logistic_regression(2048 * n, 10),
    "mlp": lambda n: network(128 * n),
    "sort": lambda n: Workload(lambda ops, x: ops.sort(x), [uniform(n * 10**5)]),
}
