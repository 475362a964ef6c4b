"""The operators that models need, against NumPy: on floats, on a host's fixed point, on shares."""

import itertools

import numpy as np
import pytest

import pymoose as pm
from onnx_models import RNG, model_of, reference
from parties import RUNTIME, Q, alice, assert_close, on, rep, secretly

NARROW = pm.fixed(15, 16, ring=64)


@pytest.fixture(
    params=[(alice, None, 1e-5), (alice, Q, 1e-5), (rep, Q, 1e-5), (rep, NARROW, 2e-3)],
    ids=["floats", "host", "shares", "narrow"],
)
def check(request):
    placement, fixed, tolerance = request.param

    def check(operator, arrays, expected, **attributes):
        actual = on(
            placement, lambda *x: pm.apply(operator, *x, **attributes), *arrays, fixed=fixed
        )
        assert_close(actual, expected, tolerance)

    return check


def normal(*shape):
    return RNG.normal(size=shape)


def test_arrangements(check):
    x = normal(2, 3, 5)
    check("Permute", [x], x.transpose(2, 0, 1), axes=[-1, 0, 1])
    check("Regroup", [x], x.reshape(2, 5, 3), shape=[0, -1, 3])
    check("Regroup", [x[:0]], np.zeros((0, 15)), shape=[-1, 15])
    check("Take", [x], x[:, [2, 2, 0, -2]], axis=1, indices=[2, 2, 0, -2])
    check("Take", [x], x[..., [4]], axis=-1, indices=[4])
    check("Pad", [x], np.pad(x, [(0, 1), (2, 0), (1, 1)]), before=[0, 2, 1], after=[1, 0, 1])
    for axis in range(3):
        check("Max", [x], x.max(axis), axis=axis)


@pytest.mark.parametrize(
    "shapes",
    [
        [(4,), (4,)],
        [(2, 3, 4), (4,)],
        [(4,), (2, 4, 3)],
        [(2, 1, 3, 4), (5, 4, 2)],
        [(0, 2, 2)] * 2,
    ],
)
def test_matmul(check, shapes):
    x, y = (normal(*shape) for shape in shapes)
    check("MatMul", [x, y], x @ y)


def test_conv(check):
    x, w = normal(2, 4, 7, 6), normal(6, 2, 3, 2)
    sliding = {"strides": [2, 1], "dilations": [1, 2]}
    proto = model_of(x.shape[1:], lambda g, x: g.Conv(x, w, group=2, pads=[1, 0, 2, 1], **sliding))
    check("Conv", [x, w], reference(proto, x), before=[1, 0], after=[2, 1], groups=2, **sliding)


def sent():
    return sum(stats.bytes_sent for stats in RUNTIME.last_stats.values())


def convolved(x, w):
    ones, zeros = [1, 1], [0, 0]
    return pm.apply("Conv", x, w, strides=ones, dilations=ones, before=zeros, after=zeros, groups=1)


def test_a_convolution_opens_the_image_and_not_its_windows():
    x = normal(1, 8, 20, 20)
    secretly(lambda x, w: convolved(x * x, w), x, normal(1, 8, 7, 7))
    assert sent() < 110 * x.size  # Each element lies in up to 49 windows.


def test_the_guard_covers_a_convolution():
    x = np.full((1, 16, 8, 8), 2.0**19)  # The products add up to exactly 2^128.
    with pytest.raises(RuntimeError, match="overflow"):
        secretly(convolved, x, x)
    assert secretly(convolved, x, x / 2**26).item() == 2**22
    assert all(stats.reran_carefully for stats in RUNTIME.last_stats.values())


def forest(x, features, *rest):
    fixed = x.dtype
    whole = pm.fixed(64, 0) if fixed.is_fixedpoint else fixed
    operands = [x, pm.cast(features, whole), *rest]
    text = "".join(
        f'v{i} = Input{{arg_name = "v{i}"}}: () -> {type_name(v.dtype)} () @Host(alice)\n'
        for i, v in enumerate(operands)
    )
    placement = pm.get_current_placement()
    where = "@Host(alice)" if placement == alice else "@Replicated(alice, bob, carole)"
    own = type_name(fixed)
    text += f"y = Forest: [{own}] -> {own} (v0, v1, v2, v3) {where}\n"
    text += f'z = Output{{tag = "y"}}: ({own}) -> {own} (y) @Host(alice)\n'
    inputs = {f"v{i}": v for i, v in enumerate(operands)}
    return pm.inline(pm.MooseComputation.from_textual(text), inputs)["y"]


def type_name(dtype):
    precision = f"({dtype.integral_precision}, {dtype.fractional_precision})"
    return f"Tensor<{dtype.ir_name}{precision if dtype.is_fixedpoint else ''}>"


@pytest.mark.parametrize(("placement", "fixed"), [(alice, None), (alice, Q), (rep, Q)])
def test_forest(placement, fixed):
    x, thresholds, leaves = normal(9, 4), normal(3, 7), normal(3, 8, 2)
    x[0], x[1] = 2**23 - 1, 1 - 2**23
    columns = RNG.integers(4, size=(3, 7))
    expected = np.zeros((9, 3, 2))
    for row, tree in itertools.product(range(9), range(3)):
        node = 0
        while node < 7:
            node = 2 * node + (1 if x[row, columns[tree, node]] < thresholds[tree, node] else 2)
        expected[row, tree] = leaves[tree, node - 7]
    operands = x, np.eye(4)[columns], thresholds, leaves
    assert_close(on(placement, forest, *operands, fixed=fixed), expected)
    with pytest.raises(RuntimeError, match=r"nodes \+ 1 = leaves"):
        on(placement, forest, *operands[:3], leaves[:, :7], fixed=fixed)


@pytest.mark.parametrize(
    ("operator", "attributes", "message"),
    [
        ("Permute", {"axes": [0, 0]}, "each axis"),
        ("Regroup", {"shape": [-1, -1]}, "negative"),
        ("Regroup", {"shape": [-1, 4]}, "cannot reshape"),
        ("Take", {"axis": 0, "indices": [2]}, "out of range"),
        ("Pad", {"before": [0, -1], "after": [0, 0]}, "before is"),
        ("Pad", {"before": [2**29] * 2, "after": [0, 0]}, "elements"),
        ("Max", {"axis": 2}, "out of range"),
    ],
)
def test_bad_attributes_are_refused(operator, attributes, message):
    with pytest.raises(RuntimeError, match=message):
        secretly(lambda x: pm.apply(operator, x, **attributes), normal(2, 3))
