"""Moose's predictor classes, and secret weights from Python and from the command line."""

import re
import stat
import subprocess
import sys

import numpy as np
import onnx
import pytest

import pymoose as pm
from onnx_models import (
    Graph,
    assert_predicts,
    floats,
    ints,
    model_of,
    reference,
    trees_model,
    with_public_weights,
    with_secret_weights,
)
from parties import NAMES, Q, alice, assert_close, bob, carole, dave, rep, run, secretly
from pymoose import _commands, predictors
from pymoose.predictors import linear_predictor, predictor, predictor_utils, tree_ensemble
from pymoose.predictors import multilayer_perceptron_predictor as mlp
from pymoose.predictors import neural_network_predictor as network

X = np.float64(floats(6, 3))
W1, B1, W2, B2 = (np.float64(floats(*shape)) for shape in [(3, 4), (4,), (4, 3), (3,)])
Transform = linear_predictor.PostTransform
STUMP = tree_ensemble.DecisionTreeRegressor(
    {1: -1, 2: 3}, ([1, 0, 0], [2, 0, 0]), [X[0, 2], 0, 0], [2, 0, 0]
)
VOTES = np.where(X[:, 2] < X[0, 2], -1.0, 3.0)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def scaled(p):
    return p / p.sum(1, keepdims=True)


def both(p):
    return np.column_stack([1 - p, p])


HIDDEN = np.maximum(X @ W1 + B1, 0)
RELU = mlp.Activation.RELU
BUILT = {
    "vector": (lambda: predictors.LinearRegressor(W1[:, 0]), X @ W1[:, :1]),
    "targets": (lambda: predictors.LinearRegressor(W1.T, B1[None]), X @ W1 + B1),
    "scores": (lambda: predictors.LinearClassifier(W1.T, B1), X @ W1 + B1),
    "softmax": (
        lambda: predictors.LinearClassifier(W1.T, B1, Transform.SOFTMAX),
        scaled(np.exp(X @ W1 + B1)),
    ),
    "one against the rest": (
        lambda: predictors.LinearClassifier(W1.T, None, Transform.SIGMOID),
        scaled(sigmoid(X @ W1)),
    ),
    "two sigmoids": (
        lambda: predictors.LinearClassifier(W1.T[:2], None, Transform.SIGMOID),
        sigmoid(X @ W1[:, :2]),
    ),
    "trees": (lambda: predictors.TreeEnsembleRegressor([STUMP] * 2, 3, 0.5, 0.1), 0.5 + VOTES / 5),
    "trees, two classes": (
        lambda: predictors.TreeEnsembleClassifier([STUMP], 3, 2, 0.5, 1, True, {0: 0}),
        both(sigmoid(VOTES + 0.5)),
    ),
    "trees, untransformed": (
        lambda: predictors.TreeEnsembleClassifier([STUMP], 3, 2, 0, 1, False, {0: 0}),
        both(VOTES),
    ),
    "trees, three classes": (
        lambda: predictors.TreeEnsembleClassifier(
            [STUMP] * 3, 3, 3, 0, 1, True, {0: 2, 1: 0, 2: 2}
        ),
        scaled(np.exp(np.outer(VOTES, [1, 0, 2]))),
    ),
    "mlp": (lambda: predictors.MLPRegressor([W1, W2], [B1, B2], RELU), HIDDEN @ W2 + B2),
    "mlp, sigmoid": (
        lambda: predictors.MLPRegressor([W1, W2], [B1, B2], mlp.Activation.SIGMOID),
        sigmoid(X @ W1 + B1) @ W2 + B2,
    ),
    "mlp, two classes": (
        lambda: predictors.MLPClassifier([W1, W2[:, :1]], [B1, B2[:1]], RELU),
        both(sigmoid(HIDDEN @ W2[:, 0] + B2[0])),
    ),
    "mlp, three classes": (
        lambda: predictors.MLPClassifier([W1, W2], [B1, B2], RELU),
        scaled(np.exp(HIDDEN @ W2 + B2)),
    ),
    "mlp, identity": (
        lambda: predictors.MLPRegressor([W1, W2], [B1, B2], mlp.Activation.IDENTITY),
        (X @ W1 + B1) @ W2 + B2,
    ),
    "network, relu and sigmoid": (
        lambda: predictors.NeuralNetwork(
            [W1, W2], [B1, B2], [network.Activation.RELU, network.Activation.SIGMOID]
        ),
        sigmoid(HIDDEN @ W2 + B2),
    ),
    "network": (
        lambda: predictors.NeuralNetwork(
            [W1, W2], [B1, B2], [network.Activation.SOFTMAX, network.Activation.IDENTITY]
        ),
        scaled(np.exp(X @ W1 + B1)) @ W2 + B2,
    ),
}


@pytest.mark.parametrize("name", BUILT)
def test_models_from_arrays(name):
    make, expected = BUILT[name]
    model = make()
    assert isinstance(model, predictor.Predictor)
    assert_close(with_public_weights(model, X), expected)
    assert_close(with_secret_weights(model, X).reshape(expected.shape), expected)
    other = pm.fixed(14, 23)
    assert_close(with_public_weights(lambda x: model(x, other), X, other), expected, 1e-4)
    if name.startswith("network"):
        assert_close(secretly(lambda x: model.predictor_fn(x, Q), X), expected)
    else:
        halves = secretly(lambda x: model.post_transform(model.predictor_fn(x, Q)), X)
        assert_close(halves, expected)


def test_the_first_half_gives_the_scores():
    model = BUILT["softmax"][0]()
    assert_close(secretly(lambda x: model.predictor_fn(x, Q), X), X @ W1 + B1)
    model = BUILT["mlp, three classes"][0]()
    assert_close(secretly(lambda x: model.neural_predictor_fn(x, Q), X), HIDDEN @ W2 + B2)


def test_a_program_as_mooses_users_write_it():
    model = predictors.LinearRegressor(W1.T, B1)
    assert [host.name for host in model.host_placements] == ["alice", "bob", "carole"]
    assert (model.replicated.name, model.mirrored.name) == ("replicated", "mirrored")
    assert predictor_utils.DEFAULT_FIXED_DTYPE == Q
    assert pm.float64 == predictor_utils.DEFAULT_FLOAT_DTYPE

    @pm.computation
    def predict(x: pm.Argument(model.alice, dtype=pm.float64)):
        with model.alice:
            x = pm.cast(x, dtype=Q)
        with model.replicated:
            y = model(x, Q) + model.fixedpoint_constant(1, model.mirrored)
        return model.handle_output(y, prediction_handler=model.bob)

    outputs = pm.LocalMooseRuntime(NAMES).evaluate_computation(predict, {"x": X})
    assert_close(outputs["output_0"], X @ W1 + B1 + 1)


def test_a_tree_from_xgboosts_json():
    tree = tree_ensemble.DecisionTreeRegressor.from_json(
        {
            "base_weights": [9, -1, 3, 7],
            "left_children": [1, -1, -1, -1],
            "right_children": [2, -1, -1, -1],
            "split_conditions": [X[0, 2], 0, 0, 0],
            "split_indices": [2, 0, 0, 0],
        }
    )
    assert_close(with_public_weights(predictors.TreeEnsembleRegressor([tree], 3, 0, 1), X), VOTES)


def linear_classifier(classes=4, **attributes):
    g = Graph([3])
    scaler = g.Scaler("x", offset=[1.0, 2.0, 3.0], scale=[0.5])
    attributes |= {
        "coefficients": W1.T[:classes].ravel().tolist(),
        "intercepts": B1[:classes].tolist(),
    }
    label, scores = g.LinearClassifier(scaler, outputs=2, **attributes)
    return g.model(scores, labels=[label]), label, (X - [1, 2, 3]) / 2 @ W1 + B1


def perceptron(last, labelled=True, producer=""):
    g = Graph([3])
    hidden = g.Tanh(g.Add(g.MatMul(g.Cast("x", to=1), floats(3, 4)), floats(1, 4)))
    y = getattr(g, last)(g.Add(g.MatMul(hidden, floats(4, 3)), floats(1, 3)))
    labels = (
        [g.Reshape(g.ArrayFeatureExtractor(ints(5, 6, 7), g.ArgMax(y, axis=1)), ints(-1))]
        if labelled
        else []
    )
    return g.model(y, labels=labels, producer=producer)


PERCEPTRON = perceptron("Softmax")


def test_from_onnx_picks_mooses_class():
    def twice_linear(g, x):
        return g.LinearRegressor(g.LinearRegressor(x, coefficients=[1.0] * 3), coefficients=[2.0])

    regressor = model_of([3], lambda g, x: g.LinearRegressor(x, coefficients=[1.0, 2.0, 3.0]))
    for proto, kind in [
        (regressor, predictors.LinearRegressor),
        (linear_classifier(classlabels_ints=[0, 1, 2, 3])[0], predictors.LinearClassifier),
        (trees_model([{0: 1}], 3), predictors.TreeEnsembleRegressor),
        (model_of([3], twice_linear), predictors.Model),
        (perceptron("Softmax"), predictors.MLPClassifier),
        (perceptron("Identity", False), predictors.MLPRegressor),
        (perceptron("Identity", False, "pytorch"), predictors.NeuralNetwork),
        (perceptron("Softmax", False, "tf2onnx"), predictors.NeuralNetwork),
        (model_of([3], lambda g, x: g.Relu(x)), predictors.Model),
    ]:
        assert type(predictors.from_onnx(proto)) is kind
        assert type(kind.from_onnx(proto)) is kind
    assert with_public_weights(predictors.from_onnx(trees_model([{0: 1}], 3)), X).shape == (6,)
    assert with_public_weights(predictors.from_onnx(regressor), X).shape == (6, 1)


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({}, "coefficients is missing"),
        ({"coefficients": [1, 2, 3]}, "must hold floats"),
        ({"coefficients": [1.0, 2.0]}, "3 features"),
    ],
)
def test_from_onnx_raises_value_errors(attributes, message):
    proto = model_of([3], lambda g, x: g.LinearRegressor(x, **attributes))
    with pytest.raises(ValueError, match=message):
        predictors.LinearRegressor.from_onnx(proto)
    with pytest.raises(ValueError, match="no TreeEnsembleClassifier"):
        predictors.TreeEnsembleClassifier.from_onnx(proto)


def test_linear_classifiers_and_their_labels():
    proto, label, scores = linear_classifier(classlabels_strings=list("abcd"))
    assert_predicts(proto, X, scores)
    assert_predicts(proto, X, scores.argmax(1), outputs=[label])
    proto, _, scores = linear_classifier(1, classlabels_ints=[0, 1], post_transform="LOGISTIC")
    assert_predicts(proto, X, both(sigmoid(scores[:, 0])))
    with pytest.raises(RuntimeError, match="PROBIT"):
        predictors.from_onnx(linear_classifier(post_transform="PROBIT")[0])


@pytest.mark.parametrize("last", ["Softmax", "Sigmoid"])
def test_a_perceptron_keeps_its_activations(last):
    proto, x = perceptron(last), np.float32(X)
    assert_predicts(proto, x)
    labels = 5 + reference(proto, x).argmax(1)
    assert_predicts(proto, x, labels, outputs=[proto.graph.output[0].name])


def test_several_inputs_and_outputs():
    g = Graph([3])
    g.inputs.append(onnx.helper.make_tensor_value_info("age", onnx.TensorProto.INT64, ["n", 1]))
    total = g.Add("x", g.Cast("age", to=1))
    model = predictors.from_onnx(g.model(g.Relu("x"), total))
    age = np.arange(6.0)[:, None]
    assert_close(secretly(lambda x, a: model({"age": a, "x": x})[total], X, age), X + age)
    with pytest.raises(ValueError, match="takes a dict"):
        secretly(model, X)


def test_rows_of_another_width_are_refused():
    with pytest.raises(RuntimeError, match=r"cannot reshape \[6,2\]"):
        with_public_weights(BUILT["trees"][0](), X[:, :2])


@pytest.mark.parametrize(
    ("kind", "make"),
    [
        (predictors.LinearClassifier, lambda kind: kind(W1.T, B1, Transform.SOFTMAX)),
        (predictors.TreeEnsembleRegressor, lambda kind: kind([STUMP] * 2, 3, 0.5, 0.1)),
        (predictors.MLPClassifier, lambda kind: kind.from_onnx(PERCEPTRON)),
    ],
)
def test_the_aes_wrapper_runs_the_whole_model(kind, make):
    wrapper = make(predictor.AesWrapper(kind))
    assert isinstance(wrapper, kind)

    def bits(text):
        return np.unpackbits(np.frombuffer(bytes.fromhex(text), np.uint8)).astype(bool)

    # A nonce and a block that holds -2.5 under this key, of which two shares are zero.
    data = bits("0102030405060708090a0b0c" + "1979d161ce8093f2bcd9da72e47aa437")
    key = bits("00112233445566778899aabbccddeeff")
    expected = with_public_weights(make(kind), np.full((1, 3), -2.5))
    for dtype, tolerance in [(Q, 1e-7), (pm.fixed(14, 23), 1e-4)]:
        computation = pm.trace(wrapper(dtype))
        assert re.search(r'Output\{tag = "output_0"\}.*@Host\(bob\)', computation.to_textual())
        shares = set(computation.program.parameters) - {"aes_data"}
        arguments = {share: key & share.endswith("share0") for share in shares}
        arguments["aes_data"] = np.tile(data[:, None, None], (1, 1, 3))
        outputs = pm.LocalMooseRuntime(NAMES).evaluate_computation(computation, arguments)
        assert_close(outputs["output_0"], expected, tolerance)


def test_the_helpers_take_other_dtypes():
    def f():
        constant = predictor.Predictor.fixedpoint_constant([0.1], alice, pm.fixed(14, 8))
        return predictor.Predictor.handle_output(constant, bob, pm.float32)

    result = run(f)["output_0"]
    assert result.dtype == np.float32 and result * 256 in (25, 26)


def test_logistic_scores_are_scaled_only_by_a_normalizer_as_onnx_says():
    proto, _, scores = linear_classifier(classlabels_ints=[0, 1, 2, 3], post_transform="LOGISTIC")
    assert_predicts(proto, X, sigmoid(scores))


def test_layers_follow_their_edges_and_not_their_order():
    proto = perceptron("Identity", False)
    expected = with_public_weights(predictors.from_onnx(proto), X)
    proto.graph.initializer.reverse()
    assert_predicts(proto, X, expected)


def test_the_package_does_not_import_onnx():
    script = "import sys, pymoose; pymoose.predictors.LinearRegressor([1])\n"
    script += "sys.exit('onnx' in sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)


def network_with(first, second, divisor):
    def build(g, x):
        y = g.Gemm(g.Div(x, g.Constant(value_float=divisor)), first, floats(3), transB=1)
        y = g.BatchNormalization(g.Clip(y, 0.0, divisor), *(floats(3) ** 2 for _ in range(4)))
        return g.Softmax(g.MatMul(g.PRelu(y, floats(1)), second))

    return model_of([3], build)


def test_models_of_one_architecture_have_one_public_program():
    same = np.ones((3, 3), np.float32)
    models = network_with(floats(3, 3), floats(3, 3), 2.5), network_with(same, same, 1.0)
    (first, weights), (second, others) = (predictors.from_onnx(m).split(carole) for m in models)
    assert first.to_textual() == second.to_textual()
    assert weights[0] == 1 and weights[1] == others[1] and (weights[2:] != others[2:]).any()

    runtime = pm.LocalMooseRuntime(NAMES, {"carole": {"weights.npy": others}})
    (y,) = runtime.evaluate_computation(first, {"x": X}).values()
    assert_close(y, reference(models[1], np.float32(X)), 1e-5)


def test_other_weights_are_refused():
    program, weights = predictors.LinearRegressor(W1.T).split(carole)
    future = np.concatenate([[2], weights[1:]])
    transposed = predictors.LinearRegressor(W1).split(carole)[1]
    for wrong, message in [
        (future, "version 1"),
        (transposed, "architecture"),
        (weights[:-1], "shape"),
    ]:
        runtime = pm.LocalMooseRuntime(NAMES, {"carole": {"weights.npy": wrong}})
        with pytest.raises(RuntimeError, match=message):
            runtime.evaluate_computation(program, {"x": X})


def test_a_public_program_inside_a_computation():
    program, weights = predictors.LinearRegressor(W1.T, B1).split(dave, "ridge.npy")

    @pm.computation
    def above(x: pm.Argument(alice, pm.float64)):
        with rep:
            return pm.output("above", program(pm.cast(x, Q, alice)) > 0, bob)

    runtime = pm.LocalMooseRuntime(NAMES, {"dave": {"ridge.npy": weights}})
    assert_close(runtime.evaluate_computation(above, {"x": X})["above"], X @ W1 + B1 > 0)


def test_the_import_command(tmp_path):
    proto = perceptron("Softmax")
    onnx.save(proto, tmp_path / "model.onnx")
    np.save(tmp_path / "x.npy", X)
    (tmp_path / "lab").mkdir()

    def moose(line):
        return _commands.moose(*line.split(), folder=tmp_path)

    moose("import model.onnx -o model.moose --weights lab/w.npy --parties clinic,cloud,lab")
    moose("run model.moose --input x=x.npy --storage lab=lab --output-dir out")
    (result,) = (tmp_path / "out").glob("*.npy")
    assert_close(np.load(result), reference(proto, np.float32(X)), 1e-5)
    assert stat.S_IMODE((tmp_path / "lab/w.npy").stat().st_mode) == 0o600
    assert "Load" not in moose("import model.onnx --public-weights")
    for line, message in [
        ("import model.onnx", "--weights"),
        ("import model.onnx -o ./model.onnx --public-weights", "three files"),
        ("import model.onnx --weights w.csv", r"\.npy"),
        ("import model.onnx --public-weights --fixed Float64", "fixed-point"),
        ("import x.npy --public-weights", "x.npy: this is not an ONNX model"),
    ]:
        with pytest.raises(RuntimeError, match=message):
            moose(line)
