"""Every operation against NumPy, on each placement and dtype that has it."""

import inspect
import math
import operator
import random

import numpy as np
import pytest

import pymoose as pm
from parties import (
    Q,
    alice,
    assert_close,
    bob,
    computation_on,
    mirror,
    on,
    rep,
    run,
    secretly,
    value,
)
from pymoose import _native

RNG = np.random.default_rng(0)
X, Y = RNG.uniform(-3, 3, (2, 3, 4))
Y[0] = X[0]
POSITIVE = RNG.uniform(0.1, 9, (3, 4))
CUBE = RNG.uniform(-3, 3, (2, 3, 4))
V = RNG.uniform(-3, 3, 4)
A, B = X > 0, Y > 1
WHOLE = np.arange(12, dtype=np.uint64).reshape(3, 4)
erf = np.vectorize(math.erf)


def softmax(x, axis):
    return np.exp(x) / np.exp(x).sum(axis, keepdims=True)


def same(function, *arrays):
    """For what is written alike for arrays and expressions."""
    return function, arrays, function(*arrays)


def both(name, *arrays, **options):
    """For a function that NumPy has under the same name."""
    expected = getattr(np, name)(*arrays, **options)
    return (lambda *xs: getattr(pm, name)(*xs, **options)), arrays, expected


ON_NUMBERS = {
    "identity": (pm.identity, [X], X),
    "add": both("add", X, V),
    "sub": (pm.sub, [X[:, :1], Y], X[:, :1] - Y),
    "mul": (pm.mul, [X, Y[0, 0]], X * Y[0, 0]),
    "div": (pm.div, [X[:1], -POSITIVE], X[:1] / -POSITIVE),
    "square": both("square", X),
    "dot matrices": both("dot", X, Y.T),
    "dot matrix vector": both("dot", X, V),
    "dot vector matrix": both("dot", V, X.T),
    "dot vectors": both("dot", V, V),
    "less": both("less", V, Y),
    "greater": both("greater", X, Y),
    "mux": (pm.mux, [A, X, V[0]], np.where(A, X, V[0])),
    "add_n": (lambda *xs: pm.add_n(xs), [X, Y, V], X + Y + V),
    "maximum": (lambda *xs: pm.maximum(list(xs)), [X, Y, V], np.maximum(np.maximum(X, Y), V)),
    "minimum": (lambda *xs: pm.minimum(xs), [X, V], np.minimum(X, V)),
    "clip": (lambda x: pm.clip(x, -1, 0.5), [X], X.clip(-1, 0.5)),
    "sum": both("sum", X),
    "sum axis": both("sum", X, axis=1),
    "sum keepdims": both("sum", CUBE, axis=(0, -1), keepdims=True),
    "sum axes": both("sum", CUBE, axis=(-1, -3)),
    "mean": both("mean", X),
    "mean axes": both("mean", CUBE, axis=(0, 1)),
    "mean keepdims": both("mean", X, axis=-1, keepdims=True),
    **{name: both(name, X) for name in ("abs", "exp", "tanh", "floor", "sign", "transpose")},
    **{name: both(name, POSITIVE) for name in ("log", "log2", "sqrt", "reciprocal")},
    "relu": (pm.relu, [X], np.maximum(X, 0)),
    "sigmoid": (pm.sigmoid, [X], 1 / (1 + np.exp(-X))),
    "rsqrt": (pm.rsqrt, [POSITIVE], POSITIVE**-0.5),
    "erf": (pm.erf, [X], erf(X)),
    "gelu": (pm.gelu, [X], X * (1 + erf(X / 2**0.5)) / 2),
    "softmax": (lambda x: pm.softmax(x, 0, 3), [X], softmax(X, 0)),
    "softmax last": (pm.softmax, [X], softmax(X, 1)),
    "argmax": (lambda x: pm.argmax(x, 1, 4), [X], X.argmax(1)),
    "argmax keepdims": both("argmax", X, axis=-2, keepdims=True),
    "argmax tie": both("argmax", np.array([1.0, 5, 5]), axis=0),
    "shape": (lambda x: pm.shape(x), [X], X.shape),
    "shape sliced": (lambda x: pm.sliced(pm.shape(x), 1, 3), [CUBE], (3, 4)),
    "shape subscript": (lambda x: pm.shape(x)[1, 2], [CUBE], (3,)),
    "ones": (lambda x: pm.ones(pm.shape(x)[:1], x.dtype), [X], np.ones(3)),
    "zeros": (lambda x: pm.zeros([2, 1], x.dtype) + x, [V], np.zeros((2, 1)) + V),
    "from the table": (lambda x: pm.diag(x), [X], X.diagonal()),
    "reflected": same(lambda x: (2 - x) * 3 + 1 / (4 + x) + 0.5 * -x / 2, X),
    "arrays": same(lambda x: (V + x) @ Y.T - [1, 2, 3], X),
    "array on the left": same(lambda x: Y @ x.T, X),
    "in place": (lambda x, y: operator.imul(operator.iadd(x, y), x), [X, Y], (X + Y) * X),
    "builtin abs": same(lambda x: abs(+x), X),
    **{n: same(getattr(operator, n), X, Y) for n in ("lt", "le", "gt", "ge", "eq", "ne")},
    "logic": same(lambda x: ((x > 0) & (1 >= x)) | ~(x >= -2), X),  # noqa: SIM300
    "powers": same(lambda x: x**0 + x**1 + x**2 + x**5, X),
    "roots": same(lambda x: x**0.5 + x**-0.5 + x**-2 + x**1.3, POSITIVE),
    "exponents": same(lambda x, y: 2**x + 3**x + y ** (x / 4), X, POSITIVE),
    "where": (lambda x: pm.where(x > 0, x, 0), [X], np.where(X > 0, X, 0)),
    "ufuncs": same(lambda x: np.maximum(np.exp(x), 1) + np.negative(np.abs(x)), X),
}

ARRANGEMENTS = {
    "concatenate": lambda m, x: m.concatenate([x, x[:1]]),
    "concatenate axis": lambda m, x: m.concatenate((x[:, 2:], x), axis=1),
    "stack": lambda m, x: m.stack([x, x[::-1]], axis=-1),
    "expand_dims": lambda m, x: m.expand_dims(x, 1),
    "expand_dims list": lambda m, x: m.expand_dims(x, [0, 3]),
    "squeeze": lambda m, x: m.squeeze(x[:1, :1]),
    "squeeze axis": lambda m, x: m.squeeze(x[:1, :1], 1),
    "transpose": lambda m, x: m.transpose(x[None]),
    "atleast_2d": lambda m, x: m.concatenate([m.atleast_2d(x[0]), m.atleast_2d(x)]),
    "atleast_2d scalar": lambda m, x: m.atleast_2d(x[0, 0]),
    "reshape": lambda m, x: m.reshape(x.T, [2, 6]),
    "reshape by shape": lambda m, x: m.reshape(x.T, m.shape(x)),
    "broadcast_to": lambda m, x: m.broadcast_to(x[0], (2, 4)),
    "subscripts": lambda m, x: x[-1, 1:][..., ::2],
}

ON_BITS = {
    "and": both("logical_and", A, B[0]),
    "or": both("logical_or", A, B),
    "xor": same(operator.xor, A, B),
    "not": both("logical_not", A),
    "constant": same(lambda x: (x & True) | False, A),
}

WAYS = {
    "float32": (lambda f, *xs: on(bob, f, *(narrowed(x) for x in xs)), 1e-4),
    "float64": (lambda f, *xs: on(bob, f, *xs), 1e-12),
    "host fixed": (lambda f, *xs: on(bob, f, *xs, fixed=Q), 1e-8),
    "shares": (secretly, 1e-8),
    "narrow shares": (lambda f, *xs: secretly(f, *xs, fixed=pm.fixed(14, 16, ring=64)), 3e-3),
    "floats on shares": (lambda f, *xs: on(rep, f, *xs), 1e-8),
}


def narrowed(x):
    return x.astype(np.float32) if x.dtype == np.float64 else x


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("name", ON_NUMBERS)
def test_on_numbers(name, way):
    function, arrays, expected = ON_NUMBERS[name]
    evaluate, tolerance = WAYS[way]
    assert_close(evaluate(function, *arrays), expected, tolerance)


@pytest.mark.parametrize("array", [X, A, WHOLE], ids=["real", "bool", "uint64"])
@pytest.mark.parametrize("way", ["float64", "host fixed", "shares"])
@pytest.mark.parametrize("name", ARRANGEMENTS)
def test_arrangements(name, way, array):
    result = WAYS[way][0](lambda x: ARRANGEMENTS[name](pm, x), array)
    assert result.dtype == array.dtype
    assert_close(result, ARRANGEMENTS[name](np, array))


@pytest.mark.parametrize("placement", [bob, rep], ids=["host", "shares"])
@pytest.mark.parametrize("name", ON_BITS)
def test_on_bits(name, placement):
    function, arrays, expected = ON_BITS[name]
    assert_close(on(placement, function, *arrays), expected)


@pytest.mark.parametrize("way", ["float64", "shares"])
def test_mooses_own_arrangements(way):
    evaluate = WAYS[way][0]
    assert_close(evaluate(lambda x: pm.atleast_2d(x, to_column_vector=True), V), V[:, None])
    assert_close(evaluate(lambda x: pm.index_axis(x, axis=1, index=2), X), X[:, 2])
    assert_close(evaluate(lambda x: pm.sliced(x, 1, 3), V), V[1:3])
    slices = [slice(1, None), slice(-3, -1)]
    assert_close(evaluate(lambda x: pm.strided_slice(x, slices), X), X[1:, -3:-1])
    assert_close(evaluate(lambda x: x[slices], X), X[1:, -3:-1])
    assert_close(evaluate(lambda x: x[..., 1:2, ...], CUBE), CUBE[:, 1:2, :])


def test_subscripts_are_numpys():
    choose = random.Random(0).choice
    bounds = [None, None, *range(-6, 7)]
    for _ in range(300):
        key = [
            choose(
                [choose([-2, -1, 0, 1]), slice(*map(choose, (bounds, bounds, [None, 2, -1, -3])))]
            )
            for _ in range(choose([0, 1, 2, 3]))
        ]
        for extra in choose([[], [...], [None], [None, ..., None]]):
            key.insert(choose(range(len(key) + 1)), extra)
        assert_close(on(bob, operator.itemgetter(tuple(key)), CUBE), CUBE[tuple(key)])


def test_only_on_a_host():
    assert_close(on(bob, pm.inverse, X[:, :3]), np.linalg.inv(X[:, :3]))
    for fixed in (None, Q):
        assert_close(on(bob, lambda x, m: pm.select(x, 1, m), X, A[0], fixed=fixed), X[:, A[0]])
    assert_close(on(bob, lambda x: x[x > 0], V), V[V > 0])
    assert not on(bob, lambda x: (x <= 1) | (x >= 1), np.nan)


def test_upmost_index_counts_only_on_shares():
    x = np.array([1.0, 2, 9])
    assert secretly(lambda x: pm.argmax(x, 0, 2), x) == 1
    assert on(bob, lambda x: pm.argmax(x, 0, 2), x, fixed=Q) == 2


def test_saturate():
    with pytest.raises(RuntimeError, match="exp_0"):
        secretly(pm.exp, 500.0)
    assert secretly(lambda x: pm.exp(x, saturate=True), 500.0) > 2**22


def test_precision_that_mooses_tests_demand():
    q = pm.fixed(8, 27)
    assert_close(secretly(pm.mux, A, X, Y, fixed=q), np.where(A, X, Y), 1.5e-7 / 4)
    x, w = np.array([2.0, 1.0]), np.array([0.5, 0.1])
    result = secretly(lambda x, w: pm.sigmoid(pm.dot(x, w)), x, w, fixed=q)
    assert abs(result - 1 / (1 + math.exp(-1.1))) < 1.5e-7
    assert (secretly(pm.dot, [1.0, 2], [3.0, -4], fixed=q) == -5).all()


@pytest.mark.parametrize("target", [pm.float32, np.float64, pm.bool_, np.dtype("uint64")])
@pytest.mark.parametrize("source", [np.float32, np.float64, np.bool_, np.uint64])
def test_cast(source, target):
    x = np.array([0, 0.5, 7.75]).astype(source)
    expected = x.astype(getattr(target, "numpy_dtype", target))
    result = on(bob, lambda x: pm.cast(x, target), x)
    assert result.dtype == expected.dtype and (result == expected).all()


def test_cast_edges():
    x = value()
    assert pm.cast(x, pm.float64, bob) is x
    with pytest.raises(RuntimeError):
        on(bob, lambda x: pm.cast(x, pm.uint64), -1.0)
    assert_close(on(mirror, lambda x: pm.cast(pm.cast(x, Q), pm.float64), X), X)
    assert_close(on(rep, lambda x: pm.cast(x, Q) * 2, X), X * 2)


@pytest.mark.parametrize("placement", [alice, mirror, rep], ids=["host", "mirrored", "shares"])
@pytest.mark.parametrize(
    ("given", "dtype", "expected"),
    [
        (X, None, X),
        (X.T, Q, X.T),
        (A, None, A),
        (WHOLE, None, WHOLE),
        (WHOLE, pm.float32, WHOLE.astype(np.float32)),
        (3, pm.float32, np.float32(3)),
        (2**64 - 1, pm.uint64, np.uint64(2**64 - 1)),
        (2.5, pm.uint64, np.uint64(2)),
        (-2.5, Q, np.float64(-2.5)),
        (3, Q, np.float64(3)),
        (0.5, None, np.float64(0.5)),
        ([[1.0, 2.0]], None, np.array([[1.0, 2.0]])),
    ],
)
def test_constant(given, dtype, expected, placement):
    result = on(placement, lambda: pm.constant(given, dtype))
    assert result.dtype == expected.dtype
    assert_close(result, expected)


@pytest.mark.parametrize("ring", [64, 128])
def test_fixed_outputs_are_floats(ring):
    x = np.array([-(2.0**-16), 0, -1000.25, 3])
    result = run(lambda: pm.constant(x, pm.fixed(14, 16, ring), placement=alice))["output_0"]
    assert (result == x).all()


@pytest.mark.parametrize("decryptor", [alice, rep], ids=["host", "shares"])
def test_decrypt(decryptor):
    def bits(text):
        return np.unpackbits(np.frombuffer(bytes.fromhex(text), np.uint8)).astype(bool)[:, None]

    def f(
        key: pm.Argument(decryptor, vtype=pm.AesKeyType()),
        data: pm.Argument(alice, vtype=pm.AesTensorType(Q)),
    ):
        return pm.cast(pm.decrypt(key, data, decryptor), pm.float64, bob)

    key = bits("00112233445566778899aabbccddeeff")
    parts = list(RNG.random((2, 128, 1)) < 0.5)
    parts.append(key ^ parts[0] ^ parts[1])
    shares = {
        f"key/{player.name}/share{j % 3}": parts[j % 3]
        for i, player in enumerate(rep.players)
        for j in (i, i + 1)
    }
    data = bits("0102030405060708090a0b0c" + "1979d161ce8093f2bcd9da72e47aa437")
    assert run(f, key=key, data=data, **shares)["output_0"] == [-2.5]


def test_every_operator_of_the_table_is_reachable():
    for name, snake, *_ in _native.operators():
        assert callable(getattr(pm, snake)), name
    words = np.array([1, 6], np.uint64)
    shifted = secretly(lambda x: pm.shl(pm.cast(x, pm.ring64, alice), amount=2), words)
    assert (shifted == words << 2).all()
    filled = on(bob, lambda x: pm.apply("Fill", pm.shape(x), dtype=x.dtype, value=np.array(2.5)), V)
    assert_close(filled, np.full(4, 2.5))


@pytest.mark.parametrize(
    ("error", "make"),
    [
        (NotImplementedError, lambda: pm.constant(np.ones(2, np.float16))),
        (TypeError, lambda: pm.constant(1, pm.bool_)),
        (ValueError, lambda: pm.constant("text", vtype=pm.TensorType(pm.float64))),
        (ValueError, lambda: pm.constant(-1, pm.uint64)),
        (ValueError, lambda: pm.cast(pm.constant("text"), pm.float64)),
        (ValueError, lambda: pm.cast(value(), None)),
        (ValueError, lambda: pm.add_n(value())),
        (ValueError, lambda: pm.add_n([])),
        (ValueError, lambda: pm.maximum([value(), value(Q)])),
        (ValueError, lambda: pm.concatenate([value(), value(Q)])),
        (ValueError, lambda: pm.add_n([value(), value(pm.float32)])),
        (ValueError, lambda: pm.maximum(value())),
        (ValueError, lambda: pm.concatenate(value())),
        (ValueError, lambda: pm.inverse(value(Q))),
        (ValueError, lambda: pm.index_axis(value(), 0, 1.0)),
        (ValueError, lambda: pm.sliced(value(), 0, None)),
        (ValueError, lambda: pm.shape(value())[0:2:1]),
        (ValueError, lambda: pm.reshape(value(), [-2])),
        (ValueError, lambda: pm.ones(value(), pm.float64)),
        (ValueError, lambda: pm.decrypt(value(), value())),
        (ValueError, lambda: pm.load(3, dtype=pm.float64)),
        (ValueError, lambda: pm.sum(value(), keepdims=True)),
        (ValueError, lambda: pm.sum(value(), (0, -1))),
        (ValueError, lambda: pm.sum(value(), 0.5)),
        (ValueError, lambda: value(pm.uint64) + 0.5),
        (ValueError, lambda: ~value()),
        (ValueError, lambda: value()[::0]),
        (ValueError, lambda: pm.apply("Shl", value(pm.ring64))),
        (ValueError, lambda: pm.apply("Cast", value())),
        (ValueError, lambda: pm.apply("Typo", value())),
        (TypeError, lambda: pm.apply("Abs", value(), typo=1)),
        (AssertionError, lambda: pm.mux(value(), value(), value())),
        (IndexError, lambda: value()[0.5]),
        (IndexError, lambda: value()[[0, 1]]),
        (IndexError, lambda: value()[np.array([0, 1])]),
        (TypeError, lambda: -value(pm.uint64)),
        (TypeError, lambda: value() + "text"),
        (TypeError, lambda: pm.exp(1.0)),
        (TypeError, lambda: list(value())),
        (TypeError, lambda: np.sum(value())),
    ],
)
def test_refusals(error, make):
    with alice, pytest.raises(error):
        make()


def test_mooses_operations_end_with_a_placement():
    names = """constant cast identity add sub mul div square dot less greater logical_and logical_or
    mux add_n maximum sum mean abs relu exp log log2 sqrt sigmoid softmax argmax inverse concatenate
    expand_dims squeeze transpose atleast_2d reshape shape ones zeros index_axis select sliced
    strided_slice load save output decrypt"""
    for name in names.split():
        parameters = inspect.signature(getattr(pm, name)).parameters.values()
        last = [each for each in parameters if each.kind is each.POSITIONAL_OR_KEYWORD][-1]
        assert (last.name, last.default) == ("placement", None), name


def test_a_host_ignores_the_upmost_index_of_a_softmax():
    assert_close(on(bob, lambda x: pm.softmax(x, 0, 1), X), softmax(X, 0))


def test_positions_are_uint64():
    assert secretly(lambda x: pm.argmax(x, 0, 3), X).dtype == np.uint64


def test_atleast_2d_refuses_a_higher_rank():
    with pytest.raises(RuntimeError, match="AtLeast2D"):
        on(bob, pm.atleast_2d, CUBE)


def test_the_shape_of_a_secret_serves_a_host_and_reveals_nothing():
    def ones(x):
        return pm.ones(pm.shape(pm.identity(x)), pm.float64, bob)

    assert_close(secretly(ones, X), np.ones_like(X))
    computation, arguments = computation_on(rep, ones, [X], Q)
    assert "revealed" not in str(computation.cost(arguments))


def test_operators_in_place_make_new_expressions():
    def f(x, y):
        z = x
        z -= y
        z /= y
        z @= y.T
        return z + x @ y.T

    assert_close(on(bob, f, X, POSITIVE), (X - POSITIVE) / POSITIVE @ POSITIVE.T + X @ POSITIVE.T)


def test_abs_of_unsigned_is_the_value():
    x = value(pm.uint64)
    assert abs(x) is x
