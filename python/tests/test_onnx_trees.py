import operator

import numpy as np
import pytest
from onnx import TensorProto, numpy_helper

import pymoose as pm
from onnx_models import (
    RNG,
    Graph,
    assert_predicts,
    model_of,
    random_tree,
    tree_attributes,
    trees_model,
    with_public_weights,
    with_secret_weights,
)
from parties import NAMES, alice, bob, carole, dave
from pymoose import _native
from pymoose.predictors import from_onnx

MODES = {"LEQ": operator.le, "LT": operator.lt, "GTE": operator.ge, "GT": operator.gt}
MODES |= {"EQ": operator.eq, "NEQ": operator.ne}
YES, NO = {0: 1}, {0: 0}


def votes(trees, x, outputs=1):
    """[rows, trees, outputs], by walking as ONNX Runtime does."""
    found = np.zeros((len(x), len(trees), outputs))
    for row, number in np.ndindex(found.shape[:2]):
        tree = trees[number]
        while not isinstance(tree, dict):
            feature, mode, threshold, if_true, if_false, *missing = tree
            value = np.float32(x[row, feature])
            holds = MODES[mode](value, np.float32(threshold)) or (np.isnan(value) and any(missing))
            tree = if_true if holds else if_false
        found[row, number, list(tree)] = list(tree.values())
    return found


def rows(count, features):
    """Many lie exactly on a threshold."""
    return RNG.integers(-7, 8, (count, features)).astype(np.float32) / 4


@pytest.mark.parametrize(("depth", "stops"), [(0, 0), (1, 0), (4, 0.3), (7, 0), (40, 1)])
def test_every_mode_and_shape(depth, stops):
    modes = list(MODES) if depth < 5 else ["LEQ", "LT", "GTE", "GT"]
    trees = [random_tree(depth, 30, (0, 1), stops, modes) for _ in range(3)]
    x = rows(65, 30)
    proto = trees_model(trees, 30, n_targets=2, base_values=[10.0, -3.0])
    assert_predicts(proto, x, votes(trees, x, 2).sum(1) + [10, -3])


def test_every_leaf_of_a_deep_tree_is_reached():
    tree = {0: -1}
    for level in range(50):
        tree = (level, "LT", 0.5, tree, {0: level})
    x = np.eye(51, 50)
    assert_predicts(trees_model([tree], 50), x, votes([tree], x)[:, 0])


@pytest.mark.parametrize(
    ("name", "combine"), [("AVERAGE", np.mean), ("MIN", np.min), ("MAX", np.max)]
)
def test_aggregates_and_the_post_transform(name, combine):
    trees, x = [random_tree(3, 4) for _ in range(5)], rows(20, 4)
    proto = trees_model(trees, 4, aggregate_function=name, post_transform="LOGISTIC")
    assert_predicts(proto, x, 1 / (1 + np.exp(-combine(votes(trees, x), 1))))


@pytest.mark.parametrize("mode", MODES)
def test_features_are_compared_as_float32(mode):
    thresholds = np.float32([0.1, -0.1, 1234.567, 5.1, -3, 1e-3, 2**22])
    near = [np.nextafter(thresholds, side, dtype=np.float32) for side in (-np.inf, np.inf)]
    x = np.float64(np.concatenate([thresholds, *near, [0.1, -0.1, 5.1, 1234.567]]))[:, None]
    trees = [(0, mode, t, {i: 1}, {i: 0}) for i, t in enumerate(thresholds)]
    assert_predicts(trees_model(trees, 1, n_targets=7), x, votes(trees, x, 7).sum(1))


@pytest.mark.parametrize("mode", MODES)
def test_thresholds_finer_than_a_unit_or_beyond_the_range(mode):
    thresholds = np.float32([1e-35, -1e-35, 0, 1e30, -np.inf, 0.1, -0.1, 1.0000001, 0.99999994])
    x = np.float32([[0], [1], [-1], [0.1], [-0.1], [30000]])
    trees = [(0, mode, t, {i: 1}, {i: 0}) for i, t in enumerate(thresholds[:8])]
    model, expected = from_onnx(trees_model(trees, 1, n_targets=8)), votes(trees, x, 8).sum(1)
    narrow = pm.fixed(16, 16, ring=64)
    assert (with_public_weights(model, x, narrow) == expected).all()
    assert (with_secret_weights(model, x, fixedpoint_dtype=narrow) == expected).all()


def test_missing_values_go_where_their_flags_say():
    trees = [random_tree(3, 3, modes=list(MODES)) for _ in range(8)]
    trees += [(0, "LEQ", np.inf, YES, NO, 0), (1, "GT", 1e30, YES, NO, 1)]
    x = np.where(RNG.random((60, 3)) < 0.3, np.nan, rows(60, 3))
    proto, expected = trees_model(trees, 3), votes(trees, x).sum(1)
    model = from_onnx(proto, missing_value=-999)
    np.testing.assert_allclose(with_secret_weights(model, x), expected, atol=1e-5)
    stand_ins = np.nan_to_num(x, nan=-999)
    np.testing.assert_allclose(with_public_weights(model, stand_ins), expected[:, 0], atol=1e-5)
    with pytest.raises(RuntimeError, match="NaN|not a number"):
        with_secret_weights(from_onnx(proto), x)


def test_missing_values_reach_only_what_understands_them():
    with pytest.raises(ValueError, match="cannot take missing values"):
        from_onnx(model_of([2], lambda g, x: g.Relu(g.Identity(x))), missing_value=-1)
    filling = {"imputed_value_floats": [5.0, 6.0], "replaced_value_float": np.nan}
    model = from_onnx(model_of([2], lambda g, x: g.Relu(g.Imputer(x, **filling))), missing_value=9)
    assert with_secret_weights(model, [[np.nan, -1], [2, np.nan]]).tolist() == [[5, 0], [2, 6]]


def test_a_long_chain_of_categories_stays_small():
    tree = NO
    for category in range(0, 200, 2):
        tree = (0, "EQ", category, YES, tree)
    x = np.arange(-1, 202.0)[:, None]
    assert_predicts(trees_model([tree], 1), x, votes([tree], x)[:, 0])


def test_the_operator_of_opset_5():
    def tensor(values, dtype=np.float32):
        return numpy_helper.from_array(np.array(values, dtype))

    attributes = {
        "n_targets": 2,
        "tree_roots": [0],
        "nodes_modes": tensor([6, 0, 6], np.uint8),
        "nodes_featureids": [0, 1, 1],
        "nodes_splits": tensor([0, 0.5, 0]),
        "membership_values": tensor([1, -0.5, 0.25, np.nan, -1, np.nan]),
        "nodes_truenodeids": [1, 0, 2],
        "nodes_trueleafs": [0, 1, 1],
        "nodes_falsenodeids": [2, 1, 3],
        "nodes_falseleafs": [0, 1, 1],
        "leaf_targetids": [0, 1, 0, 1],
        "leaf_weights": tensor([1, 2, 3, 4]),
    }
    proto = model_of([2], lambda g, x: g.TreeEnsemble(x, **attributes), ml_opset=5)
    assert_predicts(proto, rows(200, 2))


def classifier(trees, labels, **attributes):
    g = Graph([4])
    attributes |= tree_attributes(trees, "class")
    label, scores = g.TreeEnsembleClassifier(
        "x", outputs=2, classlabels_int64s=labels, **attributes
    )
    return g.model(g.ZipMap(scores, classlabels_int64s=labels), labels=[label]), label


@pytest.mark.parametrize("transform", ["NONE", "LOGISTIC", "SOFTMAX"])
def test_twelve_classes_each_with_its_base_value(transform):
    trees = [random_tree(2, 4, [number // 2]) for number in range(24)]
    x, base, labels = rows(10, 4), RNG.normal(size=12), list(range(100, 112))
    proto, label = classifier(trees, labels, base_values=base.tolist(), post_transform=transform)
    scores = votes(trees, x, 12).sum(1) + base
    powers = np.exp(scores)
    expected = {"LOGISTIC": powers / (1 + powers), "SOFTMAX": powers / powers.sum(1)[:, None]}
    assert_predicts(proto, x, expected.get(transform, scores))
    assert_predicts(proto, x, 100 + scores.argmax(1), outputs=[label])


def test_one_score_for_two_classes():
    x = rows(10, 4)
    shares, margins = [(0, "LT", 0, {0: 0.25}, {0: 0.875})], [(0, "LT", 0, {0: -1}, {0: 2})]
    p, s = votes(shares, x)[:, 0], votes(margins, x)[:, 0]
    assert_predicts(classifier(shares, [0, 1])[0], x, np.hstack([1 - p, p]))
    assert_predicts(classifier(margins, [0, 1])[0], x, np.hstack([-s, s]))
    proto, label = classifier(margins, [3, 8], base_values=[0.5], post_transform="LOGISTIC")
    assert_predicts(proto, x, 1 / (1 + np.exp(np.hstack([s + 0.5, -s - 0.5]))))
    assert_predicts(proto, x, np.where(s[:, 0] > 0, 8, 3), outputs=[label])


def test_doubles_are_compared_as_doubles():
    attributes = tree_attributes([(0, "LEQ", 0, YES, NO)])
    del attributes["nodes_values"]
    attributes["nodes_values_as_tensor"] = numpy_helper.from_array(np.float64([1 + 2**-30, 0, 0]))
    build = lambda g, x: g.TreeEnsembleRegressor(x, n_targets=1, **attributes)  # noqa: E731
    proto = model_of([1], build, element=TensorProto.DOUBLE)
    assert_predicts(proto, np.float64([[1 + 2**-30], [1 + 2**-29]]), [[1], [0]])


@pytest.mark.parametrize("owner", [alice, bob, carole, dave], ids=NAMES)
def test_any_host_can_own_the_trees(owner):
    trees, x = [random_tree(3, 4) for _ in range(3)], rows(9, 4)
    actual = with_secret_weights(from_onnx(trees_model(trees, 4)), x, owner)
    np.testing.assert_allclose(actual, votes(trees, x).sum(1), atol=1e-6)


def test_the_public_program_shows_only_the_padded_shape():
    def program(depth, stops, **options):
        trees = [random_tree(depth, 9, stops=stops) for _ in range(4)]
        bases = {"base_values": [RNG.normal()]} if stops else {}
        return from_onnx(trees_model(trees, 9, **bases)).split(carole, **options)[0].to_textual()

    assert program(3, 0) == program(3, 0.4) != program(4, 0)
    assert program(2, 0.5, tree_depth=5) == program(5, 0)


@pytest.mark.parametrize(
    ("dtype", "most_bits"), [(pm.fixed(24, 40), 750), (pm.fixed(16, 16, ring=64), 400)]
)
def test_what_a_secret_node_costs(dtype, most_bits):
    model = from_onnx(trees_model([random_tree(6, 30) for _ in range(20)], 30))
    program, weights = model.split(carole, fixedpoint_dtype=dtype)
    runtime = pm.LocalMooseRuntime(NAMES, {"carole": {"weights.npy": weights}})

    def cost(count):
        runtime.evaluate_computation(program, {"x": np.float64(rows(count, 30))})
        stats = runtime.last_stats.values()
        return 8 * sum(each.bytes_sent for each in stats), max(each.rounds for each in stats)

    (bits, rounds), (more_bits, _) = cost(1), cost(33)
    assert (more_bits - bits) / (32 * 20 * 63) <= most_bits
    assert rounds <= 8  # Sharing the rows, picking features, 3 to compare, 2 for leaves, revealing.


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"nodes_truenodeids": [997, 997, 0, 0, 0]}, "roots"),
        (
            {"nodes_truenodeids": [997, 997, 0, 0, 0], "nodes_falsenodeids": [991, 994, 0, 0, 0]},
            "roots",
        ),
        ({"nodes_truenodeids": [5, 0, 0, 0, 0]}, "no node 5"),
        ({"nodes_featureids": [2, 0, 0, 0, 0]}, "with 2 features"),
        ({"nodes_values": [1.0]}, "1 entries, not 5"),
        ({"nodes_values": [np.nan] * 5}, "not a number"),
        ({"nodes_modes": ["BRANCH_ODD"] * 5}, "BRANCH_ODD"),
        ({"target_ids": [0, 0, 1]}, "out of range"),
        ({"n_targets": 2**29}, "far more"),
        ({"base_values": [1.0, 2.0]}, "base_values"),
    ],
)
def test_faulty_trees_are_refused(change, message):
    with pytest.raises(ValueError, match=message):
        from_onnx(trees_model([(0, "LT", 0, (1, "LT", 0, YES, NO), NO)], 2, **change))


def test_a_cycle_is_refused():
    attributes = tree_attributes([(0, "LT", 0, (1, "LT", 0, YES, NO), NO)])
    for name in [name for name in attributes if name.startswith("nodes_")]:
        del attributes[name][2]
    for name in [name for name in attributes if name.startswith("target_")]:
        del attributes[name][0]
    attributes["nodes_truenodeids"][1] = 997
    with pytest.raises(ValueError, match="cycle"):
        from_onnx(model_of([2], lambda g, x: g.TreeEnsembleRegressor(x, **attributes)))


def test_damaged_bytes_are_imported_or_refused():
    trees = [random_tree(2, 4, [number], modes=list(MODES)) for number in range(3)]
    original = np.frombuffer(classifier(trees, [0, 1, 2])[0].SerializeToString(), np.uint8)
    refused = 0
    for attempt in range(3000):
        damaged = original.copy()
        damaged[RNG.integers(len(damaged))] ^= 1 << RNG.integers(8)
        cut = RNG.integers(len(damaged)) if attempt % 10 == 0 else None
        hosts = "", "", "carole" * (attempt % 2)
        try:
            file = _native.OnnxFile.read(damaged[:cut].tobytes())
            file.imported(NAMES[:3], ("Fixed128", 24, 40), [], {}, 9, *hosts, "w.npy", 0)
        except ValueError as error:
            assert not isinstance(error, UnicodeError)
            refused += 1
    assert 1500 < refused < 3000
