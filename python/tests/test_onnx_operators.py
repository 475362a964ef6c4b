"""Each operator against ONNX's reference implementation, with public and with secret weights."""

import pathlib
import re

import numpy as np
import onnx
import pytest
from onnx import TensorProto, numpy_helper

import pymoose as pm
from onnx_models import RNG, Graph, assert_predicts, floats, ints, model_of, with_public_weights
from pymoose import _native

IMAGE = [4, 7, 6]
FLOAT, INT64 = TensorProto.FLOAT, TensorProto.INT64


def unary(operator, **attributes):
    return [5], lambda g, x: getattr(g, operator)(x, **attributes)


def of_positive(operator, *more):
    return [5], lambda g, x: getattr(g, operator)(g.Add(g.Abs(x), 0.5), *more)


def binary(operator):
    return [3, 5], lambda g, x: g.Cast(getattr(g, operator)(x, floats(3, 1)), to=FLOAT)


def on_image(operator, *inputs, opset=21, **attributes):
    return IMAGE, lambda g, x: getattr(g, operator)(x, *inputs, **attributes), opset


def rows_of(g, x):
    return g.Unsqueeze(g.Gather(g.Shape(x), np.int64(0)), ints(0))


def logic(g, x):
    a, b = g.Less(x, 0.3), g.Greater(x, -0.3)
    return g.Where(g.Xor(g.And(a, b), g.Or(g.Not(a), g.IsNaN(x))), x, g.Neg(x))


def attention(g, x):
    heads = g.Concat(rows_of(g, x), ints(4, 6), g.Div(g.Shape(x, start=2), ints(3)), axis=0)
    projected = g.Reshape(g.MatMul(x, floats(6, 12)), heads)
    q, k, v = g.Split(g.Transpose(projected, perm=[0, 2, 1, 3]), axis=1, num_outputs=3, outputs=3)
    mask = g.Trilu(
        g.ConstantOfShape(ints(4, 4), value=numpy_helper.from_array(np.float32([-np.inf]))),
        np.int64(1),
    )
    scores = g.Add(g.Div(g.MatMul(q, g.Transpose(k, perm=[0, 1, 3, 2])), 1.5), mask)
    return g.MatMul(g.Softmax(scores), v)


def rows_inside_an_axis(g, x):
    merged = g.Reshape(x, g.Concat(g.Mul(rows_of(g, x), ints(4)), ints(-1), axis=0))
    return g.Reshape(g.Relu(merged), g.Shape(x))


def class_token(g, x):
    token = g.Expand(floats(1, 1, 6), g.Concat(rows_of(g, x), ints(1, 1), axis=0))
    return g.Concat(token, x, axis=1)


def embedding(g, x):
    return g.Gather(floats(3, 9, 2), g.Cast(g.Clip(g.Mul(x, 3.0), -8.0, 8.0), to=INT64), axis=1)


def residual(g, x):
    statistics = floats(4), floats(4), floats(4), floats(4) ** 2 + 0.5
    y = g.BatchNormalization(g.Conv(x, floats(4, 4, 3, 3) / 4, pads=[1] * 4), *statistics)
    return g.Flatten(g.GlobalAveragePool(g.Relu(g.Add(y, x))))


UNARY = """Abs Ceil Dropout Elu Erf Exp Floor Gelu HardSigmoid HardSwish Identity LeakyRelu
LogSoftmax Mish Relu Selu Sigmoid Softmax Softplus Tanh"""
BINARY = "Add Sub Mul Div Max Min Sum Less Greater LessOrEqual GreaterOrEqual"
POOL = {"kernel_shape": [3, 2], "strides": [2, 3]}
CASES = {
    **{operator: unary(operator) for operator in UNARY.split()},
    **{operator: of_positive(operator) for operator in ("Log", "Sqrt", "Reciprocal")},
    **{operator: binary(operator) for operator in BINARY.split()},
    **{
        f"Reduce{kind}": on_image(f"Reduce{kind}", ints(1, -1), keepdims=0)
        for kind in ("Sum", "Mean", "Max", "Min", "Prod", "L1", "L2", "SumSquare")
    },
    **{f"Pow {y}": of_positive("Pow", y) for y in (0.0, 2.0, 3.0, -2.0, 0.5, -0.5, 1.7)},
    **{
        f"Pad {mode}": on_image("Pad", ints(0, 0, 2, 1, 0, 1, 0, 3), mode=mode)
        for mode in ("constant", "edge", "reflect", "wrap")
    },
    "Pad axes": on_image("Pad", ints(1, 2), 1.5, ints(-2)),
    "Pow of tensors": of_positive("Pow", floats(5)),
    "Mean": ([5], lambda g, x: g.Mean(x, floats(5), x)),
    "PRelu": ([5], lambda g, x: g.PRelu(x, floats(5))),
    "Sign": ([5], lambda g, x: g.Sign(g.Floor(x))),
    "Equal": ([5], lambda g, x: g.CastLike(g.Equal(g.Floor(x), 0.0), x)),
    "Gelu tanh": unary("Gelu", approximate="tanh"),
    "LeakyRelu alpha": unary("LeakyRelu", alpha=0.3),
    "Clip": ([5], lambda g, x: g.Clip(x, "", 0.2)),
    "Clip 6": (*unary("Clip", min=-0.5, max=3.4e38), 6),
    "logic": ([5], logic),
    "Gemm": ([5], lambda g, x: g.Gemm(x, floats(3, 5), floats(3), alpha=0.5, beta=-2.0, transB=1)),
    "Gemm transA": ([5], lambda g, x: g.Gemm(floats(5, 2), x, transA=1, transB=1)),
    "Softmax axis": on_image("Softmax", axis=1),
    "ReduceMean 13": on_image("ReduceMean", axes=[2], opset=13),
    "ReduceSum all": on_image("ReduceSum"),
    "ReduceSum none": on_image("ReduceSum", noop_with_empty_axes=1),
    "ArgMax": ([6], lambda g, x: g.ArgMax(g.Floor(x), axis=1, select_last_index=1)),
    "ArgMin": ([6], lambda g, x: g.ArgMin(g.Floor(x), axis=-1, keepdims=0)),
    "Conv": on_image(
        "Conv", floats(6, 2, 3, 2), floats(6), group=2, dilations=[2, 1], strides=[1, 2]
    ),
    "Conv same": on_image("Conv", floats(2, 4, 2, 3), auto_pad="SAME_LOWER"),
    "Conv 1d": ([2, 9], lambda g, x: g.Conv(x, floats(3, 2, 4), pads=[2, 0], strides=[3])),
    "MaxPool": on_image("MaxPool", pads=[1, 1, 1, 1], **POOL),
    "MaxPool ceil": on_image("MaxPool", ceil_mode=1, kernel_shape=[2, 3], strides=[2, 2]),
    "MaxPool dilated": on_image("MaxPool", dilations=[2, 2], pads=[1, 1, 1, 1], **POOL),
    "MaxPool same": on_image("MaxPool", auto_pad="SAME_UPPER", kernel_shape=[2, 3], strides=[2, 2]),
    "AveragePool": on_image("AveragePool", pads=[1, 1, 1, 1], **POOL),
    "AveragePool padding": on_image("AveragePool", pads=[1, 0, 1, 1], count_include_pad=1, **POOL),
    "AveragePool ceil": on_image("AveragePool", ceil_mode=1, kernel_shape=[2, 3], strides=[2, 2]),
    "GlobalMaxPool": on_image("GlobalMaxPool"),
    "LayerNormalization": on_image("LayerNormalization", floats(7, 6), floats(7, 6), axis=2),
    "InstanceNormalization": on_image("InstanceNormalization", floats(4), floats(4), epsilon=0.1),
    "RMSNormalization": on_image("RMSNormalization", floats(6), opset=23),
    "Reshape": on_image("Reshape", ints(0, -1, 0)),
    "Flatten": on_image("Flatten", axis=2),
    "Transpose": on_image("Transpose"),
    "Slice": on_image(
        "Slice", ints(0, -2, 1), ints(2**63 - 1, -99, 5), ints(0, 2, 3), ints(1, -2, 3)
    ),
    "Slice 9": on_image("Slice", starts=[1], ends=[-1], axes=[1], opset=9),
    "Split": ([5], lambda g, x: g.Split(x, ints(2, 3), axis=1, outputs=2)[1]),
    "Squeeze": ([3, 1], lambda g, x: g.Unsqueeze(g.Squeeze(x, ints(-1)), ints(0, -2))),
    "Squeeze 11": ([3, 1], lambda g, x: g.Unsqueeze(g.Squeeze(x, axes=[2]), axes=[1]), 11),
    "Gather": on_image("Gather", np.int64([[0, -1], [2, 2]]), axis=2),
    "Tile": on_image("Tile", ints(2, 1, 3, 1)),
    "Range": ([5], lambda g, x: g.Gather(x, g.Mod(g.Range(*ints(-3, 4, 2)), ints(5)), axis=1)),
    "Constant": ([2], lambda g, x: g.Mul(x, g.Constant(value_floats=[2.0, 3.0]))),
    "attention": ([4, 6], attention),
    "rows inside an axis": ([4, 6], rows_inside_an_axis),
    "class token": ([4, 6], class_token),
    "embedding": ([4], embedding),
    "residual": (IMAGE, residual),
    "Scaler": unary("Scaler", offset=floats(5).tolist(), scale=[3.0]),
    **{f"Normalizer {norm}": unary("Normalizer", norm=norm) for norm in ("L1", "L2")},
    "Normalizer MAX": ([5], lambda g, x: g.Normalizer(g.Abs(x), norm="MAX")),
    "Binarizer": unary("Binarizer", threshold=0.25),
    "Imputer": ([3], lambda g, x: g.Imputer(g.Floor(x), imputed_value_floats=[7.0, 8.0, 9.0])),
    "OneHotEncoder": ([2], lambda g, x: g.OneHotEncoder(g.Cast(x, to=INT64), cats_int64s=[0, -1])),
    "ArrayFeatureExtractor": ([5], lambda g, x: g.ArrayFeatureExtractor(x, ints(4, 0))),
    "LinearRegressor": unary(
        "LinearRegressor", coefficients=floats(10).tolist(), targets=2, intercepts=[1.0, 2.0]
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_operator(name):
    row_shape, build, *opset = CASES[name]
    proto = model_of(row_shape, build, opset=(*opset, 21)[0])
    assert_predicts(proto, floats(3, *row_shape))


def test_the_manual_lists_the_operators():
    manual = (pathlib.Path(__file__).parents[2] / "docs/private-inference.md").read_text()
    listed = re.findall(r"`([A-Z]\w+)`", manual.split("## Operators")[1].split("\n## ")[0])
    assert set(listed) == set(_native.onnx_operators())


def test_softmax_before_opset_13_joins_the_last_axes():
    x = floats(2, 3, 4)
    powers = np.exp(x)
    expected = powers / powers.sum((1, 2), keepdims=True)
    assert_predicts(model_of([3, 4], lambda g, x: g.Softmax(x), opset=11), x, expected)


def test_rows_without_a_norm_stay_as_they_are():
    x = np.float32([[0, 0], [3e3, 4e3]])
    assert_predicts(model_of([2], lambda g, x: g.Normalizer(x, norm="L2")), x, [[0, 0], [0.6, 0.8]])


def test_the_rows_of_the_exporters_example_bind_only_if_the_graph_needs_them():
    assert_predicts(model_of([2], lambda g, x: g.Relu(x), rows=1), floats(5, 2))
    proto = model_of([2], lambda g, x: g.Reshape(x, ints(3, 2)), rows=3)
    assert_predicts(proto, floats(3, 2))
    with pytest.raises(RuntimeError, match="cannot reshape"):
        with_public_weights(pm.predictors.from_onnx(proto), floats(4, 2))


def test_open_extents_must_be_given():
    proto = model_of(["length"], lambda g, x: g.Relu(x))
    with pytest.raises(ValueError, match="shape of one row"):
        pm.predictors.from_onnx(proto)
    assert_predicts(proto, floats(2, 3), row_shapes={"x": [3]})


def test_everything_unknown_is_named_even_if_no_output_needs_it():
    g = Graph(IMAGE)
    g.LSTM(g.Sin("x"))
    g.Pad("x", ints(0), mode="mirror")
    g.BatchNormalization("x", training_mode=1)
    g.LinearRegressor("x", post_transform="PROBIT")
    with pytest.raises(ValueError, match="not supported") as error:
        pm.predictors.from_onnx(g.model(g.Relu("x", leak=1)))
    for word in ("LSTM", "Sin", "mirror", "training_mode", "PROBIT", "leak"):
        assert word in str(error.value)


def external(array):
    tensor = numpy_helper.from_array(array)
    onnx.external_data_helper.set_external_data(tensor, "weights.bin")
    return tensor


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda g, x: g.Add(x, "nothing"), "no node before it"),
        (lambda g, x: g.Add(x, floats(5)), r"node 1 \(Add\): shapes \[n,4,7,6\] and \[5\]"),
        (lambda g, x: g.Add(x, 1e9), "the range of"),
        (lambda g, x: g.Add(x, float("nan")), "not a number"),
        (lambda g, x: g.Add(x, np.float16(1)), "element type 10"),
        (lambda g, x: g.Add(x, g.Constant(value=external(floats(6)))), "another file"),
        (lambda g, x: g.Mul(x, g.Cast(rows_of(g, x), to=FLOAT)), "number of rows"),
        (lambda g, x: g.Reshape(x, g.Add(g.Shape(x), ints(1))), "number of rows"),
        (lambda g, x: g.Reshape(x, g.Cast(x, to=INT64)), "depends on the input"),
        (lambda g, x: g.MaxPool(x, outputs=2, **POOL)[1], "output 2 is not supported"),
        (lambda g, x: g.Dropout(x, 0.5, np.bool_(True)), "training mode"),
        (lambda g, x: g.ConstantOfShape(ints(2**15, 2**16)), "far more than its file"),
        (lambda g, x: g.Expand(x, ints(2**31, 2**31, 1, 1, 1, 1)), "more than"),
    ],
)
def test_faults_are_refused(build, message):
    with pytest.raises(ValueError, match=message):
        pm.predictors.from_onnx(model_of(IMAGE, build)).split("carole")


def test_a_future_opset_is_refused():
    with pytest.raises(ValueError, match="opset 99"):
        pm.predictors.from_onnx(model_of([2], lambda g, x: g.Relu(x), opset=99))


def damage(proto):
    """Changes one number, list, edge or operator."""
    node = proto.graph.node[RNG.integers(len(proto.graph.node))]
    number = int(RNG.choice([0, 1, -1, 2, -2, 3, 7, 33, 2**31, -(2**31), 2**63 - 1, -(2**63)]))
    shapes = [t for t in proto.graph.initializer if t.data_type == INT64]
    kind = RNG.integers(6)
    if kind == 0 and node.attribute:
        attribute = node.attribute[RNG.integers(len(node.attribute))]
        attribute.i = number
        if attribute.ints:
            attribute.ints[RNG.integers(len(attribute.ints))] = number
    elif kind == 1 and shapes:
        tensor = shapes[RNG.integers(len(shapes))]
        array = numpy_helper.to_array(tensor).copy()
        array.flat[RNG.integers(array.size)] = number
        tensor.CopyFrom(numpy_helper.from_array(array, tensor.name))
    elif kind == 2 and node.input:
        others = ["", "x", *(tensor.name for tensor in proto.graph.initializer)]
        node.input[RNG.integers(len(node.input))] = RNG.choice(others)
    elif kind == 3:
        node.op_type = RNG.choice(_native.onnx_operators())
    elif kind == 4 and proto.graph.initializer:
        tensor = proto.graph.initializer[RNG.integers(len(proto.graph.initializer))]
        shape = RNG.integers(3, size=RNG.integers(4))
        array = np.resize(numpy_helper.to_array(tensor), shape)
        tensor.CopyFrom(numpy_helper.from_array(array, tensor.name))
    elif node.attribute:
        del node.attribute[RNG.integers(len(node.attribute))]


def test_damaged_models_are_imported_or_refused():
    refused = 0
    for row_shape, build, *opset in list(CASES.values()) * 30:
        proto = model_of(row_shape, build, opset=(*opset, 21)[0])
        damage(proto)
        try:
            pm.predictors.from_onnx(proto).split("carole")
        except ValueError:
            refused += 1
    assert 5 * len(CASES) < refused < 25 * len(CASES)
