"""Convolutions, AES, trees, tables, training and state, small and large, beside their floors."""

import dataclasses
import pathlib
import tempfile
from collections.abc import Callable, Iterator
from typing import Annotated, Any

import join
import numpy as np
import onnx
import pandas as pd
from sklearn import linear_model
from timing import HOSTS, PRECISIONS, TRIO, Limits, Workload, print_header, print_row
from workloads import rng, uniform

import pymoose as pm
from pymoose import learn
from pymoose.computation.computation import Inspectable

WIDE = PRECISIONS["wide"]
alice, bob, carole = HOSTS
OfAlice = Annotated[pm.Expression, pm.Argument(alice, pm.float64)]
OfBob = Annotated[pm.Expression, pm.Argument(bob, pm.float64)]
Storage = dict[str, pathlib.Path]


@dataclasses.dataclass
class Application:
    name: str
    computation: Inspectable
    arguments: dict[str, Any]
    expected: Callable[[dict[str, Any]], Any]  # The first output, given all.
    tolerance: float = 1e-6
    multiply_adds: int = 0


def convolution(channels: int, size: int) -> Application:
    def formula(_: Any, image: Any, filters: Any) -> Any:
        ones, zeros = [1, 1], [0, 0]
        return pm.apply(
            "Conv",
            image,
            filters,
            strides=ones,
            dilations=ones,
            before=zeros,
            after=zeros,
            groups=1,
        )

    image, filters = uniform(1, channels, size, size), uniform(channels, channels, 3, 3)
    workload = Workload(formula, [image], [filters])
    windows = np.lib.stride_tricks.sliding_window_view(image, (3, 3), axis=(2, 3))
    clear = np.einsum("ncyxij,fcij->nfyx", windows, filters, optimize=True)
    return Application(
        f"Conv 3×3, {channels} channels of {size}×{size}",
        workload.computation(WIDE),
        workload.inputs(WIDE),
        lambda _: clear,
        multiply_adds=clear.size * channels * 9,
    )


def decryption(count: int) -> Application:
    def decrypt(
        key: Annotated[pm.Expression, pm.Argument(alice, vtype=pm.AesKeyType())],
        blocks: Annotated[pm.Expression, pm.Argument(bob, vtype=pm.AesTensorType(WIDE))],
    ) -> tuple[pm.Expression, pm.Expression]:
        on_shares, on_a_host = (pm.decrypt(key, blocks, each) for each in (TRIO, carole))
        return pm.output("secret", on_shares, carole), pm.output("clear", on_a_host, carole)

    bits = rng.integers(2, size=(224, count)).astype(bool)
    arguments = {"key": bits[:128, 0], "blocks": bits}
    name = f"Decrypt, {count:,} blocks"
    return Application(name, pm.computation(decrypt), arguments, lambda all: all["clear"], 0)


def forest(trees: int, depth: int, rows: int, storage: Storage) -> Application:
    """Full trees on 30 features, with secret weights. Node i has the children 2i + 1 and 2i + 2."""
    inner, size = 2**depth - 1, 2 ** (depth + 1) - 1
    features = rng.integers(30, size=(trees, size))
    values = uniform(trees, size).astype(np.float32)  # Thresholds, and then leaves.
    tree, node = np.indices((trees, size))
    branches, leaves = node < inner, node >= inner
    ensemble = onnx.helper.make_node(
        "TreeEnsembleRegressor",
        ["x"],
        ["y"],
        domain="ai.onnx.ml",
        n_targets=1,
        nodes_treeids=tree.ravel(),
        nodes_nodeids=node.ravel(),
        nodes_featureids=features.ravel(),
        nodes_values=values.ravel().tolist(),
        nodes_modes=np.where(branches, "BRANCH_LT", "LEAF").ravel().tolist(),
        nodes_truenodeids=((2 * node + 1) * branches).ravel(),
        nodes_falsenodeids=((2 * node + 2) * branches).ravel(),
        target_treeids=tree[leaves],
        target_nodeids=node[leaves],
        target_ids=0 * node[leaves],
        target_weights=values[leaves].tolist(),
    )
    inputs, outputs = (
        [onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [None, columns])]
        for name, columns in (("x", 30), ("y", 1))
    )
    graph = onnx.helper.make_graph([ensemble], "forest", inputs, outputs)
    opsets = [onnx.helper.make_opsetid("ai.onnx.ml", 3), onnx.helper.make_opsetid("", 18)]
    model = pm.predictors.from_onnx(onnx.helper.make_model(graph, opset_imports=opsets))
    program, weights = model.split("carole")
    np.save(storage["carole"] / "weights.npy", weights)

    x = uniform(rows, 30).astype(np.float32).astype(np.float64)
    row, each = np.indices((rows, trees))
    at = np.zeros((rows, trees), int)
    for _ in range(depth):
        at = 2 * at + 1 + (x[row, features[each, at]] >= values[each, at])
    clear = values[each, at].sum(1, dtype=np.float64, keepdims=True)
    name = f"{trees} trees of depth {depth}, {rows:,} rows"
    return Application(name, program, {"x": x}, lambda _: clear)


def joined(rows: int, by_tags: bool, storage: Storage) -> Application:
    sums = join.write_tables(rows, storage)
    name = f"Join{' by tags' * by_tags}, {rows:,} rows each"
    return Application(name, join.sums_of_join(by_tags), {}, lambda _: sums)


def groups(rows: int) -> Application:
    def aggregate(keys: OfAlice, values: OfBob) -> object:
        with alice:
            left = pm.Table(keys, ["key"])
        with bob:
            right = pm.Table(values, ["value"])
        with TRIO:
            table = pm.concat([left, right], axis=1)
        return table.groupby("key")["value"].agg(["count", "sum", "max"]).reveal(to=carole)

    keys, values = rng.integers(rows // 50, size=(rows, 1)).astype(float), uniform(rows, 1)
    clear = pd.Series(values[:, 0]).groupby(keys[:, 0]).agg(["count", "sum", "max"])
    arguments = {"keys": keys, "values": values}
    name = f"Group-by, {rows:,} rows"
    return Application(name, pm.computation(aggregate), arguments, lambda _: clear)


def training(rows: int, features: int) -> Application:
    def fit(x: OfAlice, y: OfBob) -> pm.Expression:
        with TRIO:
            chances = learn.LogisticRegression().fit(x, y).predict_proba(x)
        return pm.output("chances", chances, carole)

    x = uniform(rows, features)
    y = (x @ uniform(features) + uniform(rows) > 0).astype(float)
    reference = linear_model.LogisticRegression(solver="newton-cholesky", tol=1e-12).fit(x, y)
    name = f"Logistic regression, {rows:,} rows of {features}"
    chances = reference.predict_proba(x)
    return Application(name, pm.computation(fit), {"x": x, "y": y}, lambda _: chances, 1e-3)


def shares_as_arguments(count: int) -> Application:
    def reveal(x: Annotated[pm.Expression, pm.Argument(TRIO, pm.ring64)]) -> pm.Expression:
        return pm.output("x", x, carole)

    parts = rng.integers(2**40, size=(3, count), dtype=np.uint64)
    arguments = {
        f"x/{host.name}/share{j % 3}": parts[j % 3]
        for i, host in enumerate(HOSTS)
        for j in (i, i + 1)
    }
    name = f"Shares of {count:,} secrets as arguments"
    return Application(name, pm.computation(reveal), arguments, lambda _: parts.sum(0), 0)


def secret_state(count: int) -> Iterator[Application]:
    x = uniform(count)

    def keep(x: OfAlice) -> tuple[pm.Expression, pm.Expression]:
        with TRIO:
            return pm.output("sum", pm.sum(x), carole), pm.save("x.shares", x)

    def use() -> pm.Expression:
        return pm.output("x", pm.load("x.shares", dtype=pm.float64, placement=TRIO), carole)

    yield Application(
        f"Saving {count:,} secrets", pm.computation(keep), {"x": x}, lambda _: x.sum()
    )
    yield Application(f"Loading {count:,} secrets", pm.computation(use), {}, lambda _: x)


def applications(storage: Storage) -> Iterator[Application]:
    """One at a time, since they write the same files."""
    yield from (convolution(3, 8), convolution(64, 56))
    yield from (decryption(10), decryption(20_000))
    yield from (forest(*size, storage) for size in [(5, 3, 10), (100, 6, 1000)])
    yield from (
        joined(rows, by_tags, storage) for by_tags in (False, True) for rows in (100, 50_000)
    )
    yield from (groups(100), groups(50_000))
    yield from (training(100, 4), training(5000, 20))
    yield from (shares_as_arguments(60), shares_as_arguments(200_000))
    yield from (*secret_state(60), *secret_state(200_000))


def compare(limits: Limits, runs: int) -> None:
    print_header("Work", "ms", "MB", "Rounds", "× floor")
    with tempfile.TemporaryDirectory() as scratch:
        storage = join.folders_in(pathlib.Path(scratch))
        with pm.local_cluster(HOSTS, storage) as cluster:
            for each in applications(storage):
                cluster.approve(each.computation)
                times = []
                for _ in range(1 + runs):
                    outputs, _ = cluster.evaluate_computation(each.computation, each.arguments)
                    first = next(iter(outputs.values()))
                    np.testing.assert_allclose(first, each.expected(outputs), 0, each.tolerance)
                    parties = cluster.last_stats.values()
                    times.append(max(party.seconds for party in parties))
                sent = sum(party.bytes_sent for party in parties)
                rounds = max(party.rounds for party in parties)
                floor = limits.floor(rounds, sent, each.multiply_adds, ring=128)
                print_row(
                    each.name, min(times) * 1e3, sent / 1e6, rounds, round(min(times) / floor, 1)
                )
