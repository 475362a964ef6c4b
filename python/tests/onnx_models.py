"""Small ONNX models, and short ways to run them."""

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

import pymoose as pm
from parties import NAMES, RUNTIME, Q, carole, computation_on, rep

ML = "ai.onnx.ml"
_ML_OPERATORS = {s.name for s in onnx.defs.get_all_schemas_with_history() if s.domain == ML}
RNG = np.random.default_rng(6)


def floats(*shape):
    return RNG.normal(size=shape).astype(np.float32)


def ints(*values):
    return np.array(values, np.int64)


class Graph:
    """`graph.Relu(x)` adds a node and returns its result's name. Arrays become initializers."""

    def __init__(self, row_shape, opset=21, ml_opset=3, rows="n", element=onnx.TensorProto.FLOAT):
        self.inputs = [helper.make_tensor_value_info("x", element, [rows, *row_shape])]
        self.nodes, self.initializers = [], []
        self.opsets = [helper.make_opsetid("", opset), helper.make_opsetid(ML, ml_opset)]

    def name_of(self, value):
        if isinstance(value, str):
            return value
        array = np.float32(value) if isinstance(value, float) else value
        name = f"coefficient{len(self.initializers)}"
        self.initializers.append(numpy_helper.from_array(np.asarray(array), name))
        return name

    def __getattr__(self, operator):
        def add(*inputs, outputs=1, **attributes):
            names = [f"v{len(self.nodes)}_{i}" for i in range(outputs)]
            domain = ML if operator in _ML_OPERATORS else ""
            operands = [self.name_of(value) for value in inputs]
            self.nodes.append(
                helper.make_node(operator, operands, names, None, None, domain, **attributes)
            )
            return names[0] if outputs == 1 else names

        return add

    def model(self, *outputs, labels=(), producer=""):
        ports = [helper.make_tensor_value_info(y, onnx.TensorProto.INT64, None) for y in labels]
        ports += [helper.make_tensor_value_info(y, onnx.TensorProto.FLOAT, None) for y in outputs]
        graph = helper.make_graph(self.nodes, "model", self.inputs, ports, self.initializers)
        return helper.make_model(graph, opset_imports=self.opsets, producer_name=producer)


def model_of(row_shape, build, **options):
    graph = Graph(row_shape, **options)
    return graph.model(build(graph, "x"))


def reference(proto, x):
    return ReferenceEvaluator(proto).run(None, {"x": x})[-1]


def with_public_weights(model, x, fixed=Q):
    computation, arguments = computation_on(rep, model, [np.asarray(x, np.float64)], fixed)
    return RUNTIME.evaluate_computation(computation, arguments)["z"]


def with_secret_weights(model, x, owner=carole, **options):
    program, weights = model.split(owner, **options)
    runtime = pm.LocalMooseRuntime(NAMES, {owner.name: {"weights.npy": weights}})
    (y,) = runtime.evaluate_computation(program, {"x": np.asarray(x, np.float64)}).values()
    return y


def assert_predicts(proto, x, expected=None, tolerance=2e-5, **options):
    """Both ways give what ONNX's reference implementation gives, unless `expected` is given."""
    expected = np.asarray(reference(proto, x) if expected is None else expected, np.float64)
    model = pm.predictors.Model.from_onnx(proto, **options)
    for predict in (with_public_weights, with_secret_weights):
        actual = predict(model, x)
        assert actual.shape == expected.shape
        np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)


def tree_attributes(trees, prefix="target"):
    """A tree is `{output: weight}`, or (feature, mode, threshold, if true, if false[, missing]).

    The ids are neither in order nor positions.
    """
    nodes, votes = [], []

    def add(number, tree):
        entry = [number, 1000 - 3 * len(nodes), "LEAF", 0, 0.0, 0, 0, 0]
        nodes.append(entry)
        if isinstance(tree, dict):
            votes.extend((number, entry[1], output, float(w)) for output, w in tree.items())
        else:
            feature, mode, threshold, if_true, if_false, *missing = tree
            children = add(number, if_true), add(number, if_false)
            entry[2:] = f"BRANCH_{mode}", feature, float(threshold), *children, sum(missing)
        return entry[1]

    for number, tree in enumerate(trees):
        add(number, tree)
    of_nodes = "treeids nodeids modes featureids values truenodeids falsenodeids "
    names = [f"nodes_{name}" for name in (of_nodes + "missing_value_tracks_true").split()]
    names += [f"{prefix}_{name}" for name in ("treeids", "nodeids", "ids", "weights")]
    columns = [*zip(*nodes, strict=True), *zip(*votes, strict=True)]
    return {name: list(column) for name, column in zip(names, columns, strict=True)}


def trees_model(trees, features, **attributes):
    attributes = {"n_targets": 1, **tree_attributes(trees), **attributes}
    return model_of([features], lambda g, x: g.TreeEnsembleRegressor(x, **attributes))


def random_tree(depth, features, outputs=(0,), stops=0.0, modes=("LEQ", "LT", "GTE", "GT")):
    """The first branch always reaches the full depth. Thresholds are multiples of a quarter."""
    if depth == 0:
        return {output: RNG.normal() for output in outputs}
    second = 0 if RNG.random() < stops else depth - 1
    children = [random_tree(d, features, outputs, stops, modes) for d in (depth - 1, second)]
    split = int(RNG.integers(features)), RNG.choice(modes), RNG.integers(-6, 7) / 4
    return (*split, *children, int(RNG.integers(2)))
