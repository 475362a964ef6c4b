"""A case for each operator, small and large, on shares and on a host."""

import dataclasses
import functools
import inspect
import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from timing import CLEAR, HOSTS, PRECISIONS, Array, Workload
from workloads import product, uniform

import pymoose as pm
from pymoose.computation.dtypes import DType
from pymoose.computation.placements import ReplicatedPlacement

SIZES = (60, 200_000)

erf = np.vectorize(math.erf)

Formula = Callable[..., Any]
# By name: with pymoose, and in the clear. Each takes as many matrices of ten columns as it names.
Operations = dict[str, tuple[Formula, Formula]]
Cases = Iterator[tuple[str, Workload]]

NOISE_SCALE = 2.0**-8


class AdditivePlacement(ReplicatedPlacement):
    """Only programs in the text format have use for one, so pymoose has none."""

    kind = 2


def alike(formula: Formula) -> tuple[Formula, Formula]:
    """For a formula that takes pymoose or NumPy first."""
    return functools.partial(formula, pm), functools.partial(formula, CLEAR)


def filled(x: pm.Expression) -> pm.Expression:
    shape = pm.shape(x)
    threes = pm.apply("Fill", shape, value=np.array(3.0), dtype=x.dtype)
    return x + pm.ones(shape, x.dtype) - pm.zeros(shape, x.dtype) + threes


def column_by_column(x: pm.Expression, y: pm.Expression) -> pm.Expression:
    return pm.fori_loop(0, 10, lambda i, z: pm.set_at(z, i, x[:, i] * y[:, i], axis=1), x)


def batch_by_batch(x: pm.Expression) -> pm.Expression:
    return pm.for_batches(1000, x, lambda rows, total: total + pm.sum(rows * rows, 0), x[0])


def convolved(x: pm.Expression, y: pm.Expression) -> pm.Expression:
    lists: dict[str, Any] = {"strides": [1], "dilations": [1], "before": [0], "after": [0]}
    return pm.apply("Conv", x[:, None], y[:2, None, :3], groups=1, **lists)


def stumps(x: pm.Expression, y: pm.Expression) -> pm.Expression:
    """Tree i tests column i against y[0, i], and its leaves are y[1, i] and y[2, i]."""
    features = pm.constant(np.eye(10)[:, None])
    return pm.apply("Forest", x, features, y[0, :, None], y[1:3].T[:, :, None])


def groups_in_the_clear(x: Array) -> Array:
    keys = np.floor(x[:, 0])
    groups = [[sum(keys == key), key, *x[keys == key].sum(0)] for key in np.unique(keys)]
    return np.pad(groups, [(0, len(x) - len(groups)), (0, 0)])


def sums_of_join(x: pm.Expression, y: pm.Expression) -> pm.Expression:
    ids = pm.argsort(x[:, 0])
    return pm.sum(pm.apply("Join", ids, x, ids[::-1], y, dtype=x.dtype), 0)


def bits_of(x: pm.Expression) -> pm.Expression:
    return pm.apply("BitDecompose", x, dtype=pm.bool_)


def through_additive_shares(x: pm.Expression, y: pm.Expression) -> pm.Expression:
    pair = AdditivePlacement("pair", tuple(HOSTS[:2]))
    return pm.apply("AdtToRep", pm.apply("RepToAdt", x * y, placement=pair)) * y


def mirrored(x: pm.Expression) -> pm.Expression:
    public = pm.apply("Mirror", x, placement=pm.mirrored_placement("all", HOSTS))
    return pm.apply("Demirror", public, placement=HOSTS[2])


def sampled(x: pm.Expression) -> pm.Expression:
    """Puts two samples on x and takes them off again."""
    seed = pm.apply("DeriveSeed", pm.apply("PrfKeyGen"), sync_key=list(range(16)))
    seeded = pm.apply("SampleSeeded", pm.shape(x), seed, dtype=x.dtype)
    fresh = pm.apply("Sample", pm.shape(x), dtype=x.dtype)
    return pm.apply("Xor", pm.apply("Xor", x + seeded, fresh), fresh) - seeded


ON_REALS: Operations = {
    "Add": alike(lambda _, x, y: x + y),
    "Sub, Neg": alike(lambda _, x, y: -x - y),
    "AddN": (lambda x, y: pm.add_n([x, y, x]), lambda x, y: x + y + x),
    "Mul": alike(lambda _, x, y: x * y),
    "Mul by a constant": alike(lambda _, x: x * 0.375),
    "Mul, broadcast, rank 3": alike(lambda _, x, y: x[:, :, None] * y[0, :2]),
    "Div": alike(lambda _, x, y: x / y),
    "Div by a constant": alike(lambda _, x: x / 3),
    "Sum": alike(lambda ops, x: ops.sum(x, 0)),
    "Mean": alike(lambda ops, x: ops.mean(x, 1)),
    "CumSum": alike(lambda ops, x: ops.cumsum(x, 1)),
    "SumTo": (lambda x: pm.apply("SumTo", pm.shape(x[:, :1]), x), lambda x: x.sum(1)[:, None]),
    "Scatter": (
        lambda x: pm.apply("Scatter", pm.shape(x), pm.arange(pm.shape(x)), x),
        lambda x: np.append(x.ravel()[1:], 0).reshape(x.shape),
    ),
    "Fill, Ones, Zeros": (filled, lambda x: x + 4),
    "Iota, Count": (
        lambda x: x + pm.arange([10], x.dtype) - pm.size(x, x.dtype, axis=1),
        lambda x: x + np.arange(10) - 10,
    ),
    "Less": alike(lambda _, x, y: x < y),
    "Greater": alike(lambda _, x, y: x > y),
    "Equal": alike(lambda _, x, y: x == y),
    "And, Or, Xor": alike(lambda _, x, y: (x < 2) & (y < 2) | (x < 1) ^ (y < 1)),
    "Mux": alike(lambda ops, x, y: ops.where(x < y, x, y)),
    "Check": (lambda x: pm.check(x > 0, x, "it is not positive"), lambda x: x),
    "Abs": alike(lambda ops, x: ops.abs(x)),
    "Sign": (lambda x: pm.sign(x - 2), lambda x: np.where(x < 2, -1, 1)),
    "Relu": alike(lambda ops, x: ops.relu(x - 2)),
    "Maximum": (lambda x, y: pm.maximum([x, y]), lambda x, y: np.maximum(x, y)),
    "Max": alike(lambda ops, x: ops.max(x, 1)),
    "Argmax": alike(lambda ops, x: ops.argmax(x, 1)),
    "Floor": alike(lambda ops, x: ops.floor(x)),
    "Cast": (lambda x: pm.cast(x, pm.fixed(12, 48)), lambda x: x),
    "Exp": alike(lambda ops, x: ops.exp(x)),
    "Pow2": (lambda x: pm.pow2(x), lambda x: np.exp2(x)),
    "Log": alike(lambda ops, x: ops.log(x)),
    "Log2": alike(lambda ops, x: ops.log2(x)),
    "Sqrt": alike(lambda ops, x: ops.sqrt(x)),
    "Rsqrt": (lambda x: pm.rsqrt(x), lambda x: x**-0.5),
    "Reciprocal": alike(lambda ops, x: ops.reciprocal(x)),
    "Sigmoid": alike(lambda ops, x: ops.sigmoid(x)),
    "Softmax": alike(lambda ops, x: ops.softmax(x, 1)),
    "Tanh": alike(lambda ops, x: ops.tanh(x)),
    "Erf": (lambda x: pm.erf(x), lambda x: erf(x)),
    "Gelu": (lambda x: pm.gelu(x), lambda x: x * (1 + erf(x / 2**0.5)) / 2),
    "Transpose": alike(lambda ops, x: ops.transpose(x)),
    "Permute, Regroup": alike(
        lambda ops, x: ops.transpose(ops.reshape(x, [-1, 2, 5]), axes=[2, 0, 1])
    ),
    "Reshape": alike(lambda ops, x: ops.reshape(x, ops.shape(x.T))),
    "Broadcast": alike(lambda ops, x: ops.broadcast_to(x[:, :1], ops.shape(x))),
    "ExpandDims, Squeeze": alike(lambda ops, x: ops.squeeze(ops.expand_dims(x, 1), 1)),
    "IndexAxis, AtLeast2D": (lambda x: pm.atleast_2d(pm.index_axis(x, 1, 3)), lambda x: x.T[3:4]),
    "Diag": (lambda x: pm.apply("Diag", x), lambda x: x.diagonal()),
    "Concat, Slice": alike(lambda ops, x, y: ops.concatenate([x, y], 1)[:, 1::2]),
    "Take": alike(lambda ops, x: ops.take(x, [9, 0, 3, 3], 1)),
    "Pad": (
        lambda x: pm.apply("Pad", x, before=[1, 1], after=[1, 1]),
        lambda x: np.pad(x, 1),
    ),
    "Shuffle": (lambda x: pm.sum(pm.shuffle(x), 0), lambda x: x.sum(0)),
    "Sort": alike(lambda ops, x: ops.sort(x, 1)),
    "Argsort": (lambda x: pm.argsort(x, 0), lambda x: x.argsort(0, kind="stable")),
    "SortBy": (
        lambda x, y: pm.sort_by(x[:, 0], y),
        lambda x, y: y[x[:, 0].argsort(kind="stable")],
    ),
    "Gather": (lambda x: x[pm.argsort(x[:, 0])], lambda x: x[x[:, 0].argsort(kind="stable")]),
    "Conv": (
        convolved,
        lambda x, y: y[:2, :3] @ np.lib.stride_tricks.sliding_window_view(x, 8, axis=1),
    ),
    "GroupBy": (
        lambda x: pm.apply(
            "GroupBy", x[:, 0] > 0, pm.floor(x[:, :1]), x, minima=0, maxima=0, min_count=1
        ),
        groups_in_the_clear,
    ),
    "Join": (sums_of_join, lambda x, y: np.r_[len(x), x.sum(0), y.sum(0)]),
    "Loop, SliceAt, SetAt": (column_by_column, lambda x, y: x * y),
    "LoopOver": (batch_by_batch, lambda x: x[0] + (x * x).sum(0)),
}
ON_RINGS: Operations = {
    "Mul": alike(lambda _, x, y: x * y),
    "Shl": (lambda x: pm.apply("Shl", x, amount=5), lambda x: x * 32),
    "Shr": (lambda x: pm.apply("Shr", x, amount=5), lambda x: x // 32),
    "TruncPr": (lambda x: pm.apply("TruncPr", pm.apply("Shl", x, amount=5), amount=5), lambda x: x),
    "And": (lambda x, y: pm.apply("And", x, y), lambda x, y: x.astype(int) & y.astype(int)),
    "Or": (lambda x, y: pm.apply("Or", x, y), lambda x, y: x.astype(int) | y.astype(int)),
    "Xor": (lambda x, y: pm.apply("Xor", x, y), lambda x, y: x.astype(int) ^ y.astype(int)),
    "RingFixedpointMean": (
        lambda x: pm.apply("RingFixedpointMean", x, axis=1, scaling_base=10, scaling_exp=3),
        lambda x: x.sum(1) * 100,
    ),
    "RingFixedpointArgmax": (
        lambda x: pm.apply("RingFixedpointArgmax", x, axis=1, upmost_index=10, dtype=pm.ring64),
        lambda x: x.argmax(1),
    ),
    "Msb": (lambda x, y: pm.apply("Msb", x - y, dtype=pm.bool_), lambda x, y: x < y),
    "EqualZero": (lambda x, y: pm.apply("EqualZero", x - y, dtype=pm.bool_), lambda x, y: x == y),
    "BitExtract, RingInject": (
        lambda x: pm.apply(
            "RingInject", pm.apply("BitExtract", x, bit_idx=7), bit_idx=3, dtype=pm.ring64
        ),
        lambda x: x // 128 % 2 * 8,
    ),
    "BitDecompose, BitCompose": (
        lambda x: pm.apply("BitCompose", bits_of(x), dtype=pm.ring64),
        lambda x: x,
    ),
    "ShlDim, Index": (
        lambda x: pm.apply(
            "Index", pm.apply("ShlDim", bits_of(x), amount=3, bit_length=64), index=10
        ),
        lambda x: x // 128 % 2,
    ),
}
ON_SECRET_REALS: Operations = {
    "AddNoise, Laplace": (lambda x: pm.add_laplace_noise(x, NOISE_SCALE), lambda x: x),
    "AddNoise, Gaussian": (lambda x: pm.add_gaussian_noise(x, NOISE_SCALE), lambda x: x),
}
ON_SECRET_RINGS: Operations = {
    "Share, Reveal": (
        lambda x: pm.apply("Reveal", pm.apply("Share", x), placement=HOSTS[2]),
        lambda x: x,
    ),
    "RepToAdt, AdtToRep": (through_additive_shares, lambda x, y: x * y * y),
}
ON_CLEAR_FLOATS: Operations = {
    "Select": (lambda x: pm.select(x, 0, x[:, 0] < 2), lambda x: x[x[:, 0] < 2]),
    "Forest": (stumps, lambda x, y: np.where(x < y[0], y[1], y[2])[:, :, None]),
    "Mirror, Demirror": (mirrored, lambda x: x),
    "FixedpointEncode, FixedpointDecode": (
        lambda x: pm.apply(
            "FixedpointDecode",
            pm.apply(
                "FixedpointEncode",
                x,
                fractional_precision=40,
                integral_precision=24,
                dtype=pm.fixed(24, 40),
            ),
            fractional_precision=40,
            dtype=pm.float64,
        ),
        lambda x: x,
    ),
    "RingFixedpointEncode, RingFixedpointDecode": (
        lambda x: pm.apply(
            "RingFixedpointDecode",
            pm.apply("RingFixedpointEncode", x, scaling_base=2, scaling_exp=40, dtype=pm.ring64),
            scaling_base=2,
            scaling_exp=40,
            dtype=pm.float64,
        ),
        lambda x: x,
    ),
}
ON_CLEAR_RINGS: Operations = {"PrfKeyGen, DeriveSeed, SampleSeeded, Sample": (sampled, lambda x: x)}


def at_each_size(operations: Operations, low: float, high: float) -> Cases:
    for size in SIZES:
        x, y = (uniform(size // 10, 10, low=low, high=high) for _ in range(2))
        for name, pair in operations.items():
            bobs = [y] if "y" in inspect.signature(pair[0]).parameters else []
            workload = Workload(lambda ops, *xs, pair=pair: pair[ops is not pm](*xs), [x], bobs)
            if name.startswith("AddNoise"):
                workload.noise = 40 * NOISE_SCALE
            yield f"{name}, {size}", workload


def reals(operations: Operations) -> Cases:
    return at_each_size(operations, 0.5, 4)


def rings(operations: Operations) -> Cases:
    return at_each_size(operations, 0, 2**20)


def products() -> Cases:
    def adjoint(ops: Any, x: Any, dz: Any) -> Any:
        if ops is not pm:
            return x.T @ dz
        return pm.apply("Adjoint", pm.shape(x.T @ dz), x, dz, of_right=True)

    for shape in [(1, 1, 1), (1, 4096, 1), (997, 61, 1013), (4096, 1, 64), (33, 3000, 17)]:
        workload = dataclasses.replace(product(*shape), formula=lambda ops, x, y: ops.dot(x, y))
        yield "Dot, {}×{} by {}".format(*shape), workload
    for count in (2, 500):
        stacks = [uniform(count, 20, 30)], [uniform(count, 30, 10)]
        workload = Workload(lambda _, x, y: x @ y, *stacks, count * 6000)
        yield f"MatMul, {count} of 20×30 by 10", workload
    for size in SIZES:
        factors = [uniform(size // 10, 10)], [uniform(size // 10, 10)]
        yield f"Adjoint, {size}", Workload(adjoint, *factors, size * 10)


def products_of_other_owners() -> Cases:
    for owners in [(2, 0, 1), (1, 2, 0), (2, 2, 2)]:
        workload = dataclasses.replace(product(300, 300, 300), owners=owners)
        yield f"Dot, 300³, parties {owners}", workload


def inverses() -> Cases:
    def formula(ops: Any, x: Any) -> Any:
        return pm.inverse(x) if ops is pm else np.linalg.inv(x)

    for n in (8, 450):
        yield f"Inverse, {n}×{n}", Workload(formula, [uniform(n, n) + n * np.eye(n)], [], n**3)


def on_a_host(*all_cases: Cases) -> Cases:
    for name, workload in itertools.chain(*all_cases):
        yield name, dataclasses.replace(workload, owners=(0, 0, 0), placement=HOSTS[0])


def tables() -> Iterator[tuple[str, dict[str, DType], Cases]]:
    """Each with its title, and the types at which its cases run."""
    ring, double = {"ring64": pm.ring64}, {"float64": pm.float64}
    yield (
        "On shares",
        {**PRECISIONS, "fixed(14, 23)": pm.fixed(14, 23)},
        itertools.chain(reals(ON_REALS | ON_SECRET_REALS), products(), products_of_other_owners()),
    )
    yield "On shares", ring, rings(ON_RINGS | ON_SECRET_RINGS)
    yield "On a host", double | PRECISIONS, on_a_host(reals(ON_REALS), products())
    yield "On a host", double, on_a_host(reals(ON_CLEAR_FLOATS), inverses())
    yield "On a host", ring, on_a_host(rings(ON_RINGS | ON_CLEAR_RINGS))
