import re

import numpy as np
import pytest

import pymoose as pm
from parties import Q, alice, assert_close, bob, carole, computation_on, on, rep, secretly
from pymoose import _commands

RNG = np.random.default_rng(1)


def any_(*shape):
    return RNG.uniform(-2, 2, shape)


def positive(*shape):
    return RNG.uniform(0.5, 3, shape)


UNARY = (
    "neg identity abs relu exp pow2 sigmoid tanh erf gelu softmax transpose atleast_2d floor sign"
)
OF_POSITIVES = "log log2 sqrt rsqrt reciprocal"
CASES = {
    **{name: (getattr(pm, name), any_(3, 4)) for name in UNARY.split()},
    **{
        name: (getattr(pm, name), positive(5))
        for name in ["log", "log2", "sqrt", "rsqrt", "reciprocal"]
    },
    "add": (pm.add, any_(3, 1, 2), any_(4, 1)),
    "sub": (pm.sub, any_(), any_(2, 3)),
    "mul": (pm.mul, any_(3, 2), any_(2)),
    "div": (pm.div, any_(3, 1), positive(3, 2)),
    "add_n": (lambda x, y: pm.add_n([x, y, x]), any_(2), any_(2)),
    "dot matrices": (pm.dot, any_(2, 3), any_(3, 4)),
    "dot vectors": (pm.dot, any_(3), any_(3)),
    "dot mixed": (lambda x, y: pm.dot(pm.dot(x, y), x), any_(3, 3), any_(3)),
    "matmul stacks": (pm.matmul, any_(2, 1, 2, 3), any_(4, 3, 2)),
    "matmul vector": (pm.matmul, any_(3), any_(2, 3, 4)),
    "sum": (lambda x: pm.sum(x, -2) + pm.sum(x), any_(2, 3, 2)),
    "mean": (lambda x: pm.mean(x, 0) * pm.mean(x), any_(3, 2)),
    "cumsum": (lambda x: pm.cumsum(x, 1), any_(2, 4)),
    "sum_to": (lambda x, y: pm.sum_to(pm.shape(y), x) * y, any_(3, 2), any_(1, 2)),
    "broadcast": (lambda x: pm.broadcast_to(x, [2, 3, 2]), any_(3, 1)),
    "reshape": (lambda x: pm.reshape(pm.reshape(x, [6]), [-1, 2]), any_(2, 3)),
    "expand_dims squeeze": (lambda x: pm.squeeze(x[None, :, None], 0), any_(3)),
    "permute": (lambda x: pm.transpose(x, axes=[1, 2, 0]), any_(2, 3, 4)),
    "take": (lambda x: pm.take(x, [2, 0, 2], 1), any_(2, 3)),
    "pad": (lambda x: pm.pad(x, before=[1, 0], after=[0, 2]), any_(2, 2)),
    "slice index_axis": (lambda x: x[1, ::-2], any_(3, 5)),
    "diag": (pm.diag, any_(3, 3)),
    "concat": (lambda x, y: pm.concatenate([x, y, x], 1), any_(2, 1), any_(2, 3)),
    "sort": (lambda x: pm.sort(x, 0, descending=True), any_(5, 2)),
    "sort_by": (lambda k, x: pm.sort_by(k, x), any_(4), any_(4, 2)),
    "mux": (lambda x, y: pm.where(x < y, x * y, y), any_(4, 2), any_(2)),
    "maximum": (lambda x, y: pm.maximum([x, y, x * 0.5]), any_(4, 2), any_(2)),
    "max": (lambda x: pm.max(x, 1), any_(3, 5)),
    "check": (lambda x: pm.check(x < 9, x, "too large"), any_(3)),
    "cast": (lambda x: pm.cast(pm.cast(x, pm.fixed(20, 44)) * 3, x.dtype), any_(3)),
}


def loss_of(function):
    def loss(*arguments):
        z = function(*arguments)
        return pm.sum(z * (pm.arange(pm.shape(z), z.dtype) * 0.25 - 1))

    return loss


def finite_differences(loss, arrays, step=1e-5):
    """One run in the clear has all the nudged inputs, along a first axis."""
    flat = np.concatenate([x.ravel() for x in arrays])
    nudged = flat + step * np.concatenate([np.eye(len(flat)), -np.eye(len(flat))])
    ends = np.cumsum([x.size for x in arrays])

    def losses(rows):
        def one(i, out):
            parts = zip(arrays, ends, strict=True)
            return pm.set_at(
                out,
                i,
                loss(*(pm.reshape(rows[i][end - x.size : end], x.shape) for x, end in parts)),
            )

        return pm.fori_loop(0, len(nudged), one, pm.zeros([len(nudged)], pm.float64))

    above, below = on(alice, losses, nudged).reshape(2, -1)
    return (above - below) / (2 * step)


def flat_gradient(loss, count):
    def gradient(*arguments):
        derivatives = pm.grad(loss, range(count))(*arguments)
        return pm.concatenate([pm.reshape(each, [-1]) for each in derivatives])

    return gradient


@pytest.mark.parametrize("name", CASES)
def test_derivatives_match_finite_differences(name):
    function, *arrays = CASES[name]
    loss = loss_of(function)
    expected, gradient = finite_differences(loss, arrays), flat_gradient(loss, len(arrays))
    assert_close(on(alice, gradient, *arrays), expected, 1e-6)
    assert_close(secretly(gradient, *arrays), expected, 1e-6)


def test_the_inverse_has_its_derivative_on_a_host():
    loss, x = loss_of(pm.inverse), any_(3, 3) + 4 * np.eye(3)
    assert_close(on(alice, flat_gradient(loss, 1), x), finite_differences(loss, [x]), 1e-6)


def test_a_batch_and_noise_pass_their_derivatives_on():
    def summed(x):
        def loss(x, i):
            return pm.sum(pm.add_gaussian_noise(pm.batch(x, i, 2) ** 2, 1))

        return pm.fori_loop(0, 2, lambda i, total: total + pm.grad(loss)(x, i), x * 0)

    assert_close(secretly(summed, [1.0, 2.0, 3.0]), [2.0, 4.0, 6.0])


def test_the_cases_cover_every_rule():
    texts = [
        computation_on(alice, function, arrays)[0].to_textual()
        for function, *arrays in CASES.values()
    ]
    covered = set(re.findall(r"= (\w+)", "".join(texts))) | {
        "Inverse",
        "SliceAt",
        "AddNoise",
        "Carry",
    }
    # These are Moose's names for Identity and Cast, and have their rules.
    covered |= {"Share", "Reveal", "Mirror", "Demirror", "FixedpointEncode", "FixedpointDecode"}
    rows = [line.split(" | ") for line in _commands.moose("operators", folder=".").splitlines()]
    ruled = {
        re.match(r"\| `(\w+)", row[0])[1]
        for row in rows
        if len(row) == 6 and "`" in row[0] and row[5] not in ("none |", "0 |", " |")
    }
    assert len(ruled) > 40
    assert ruled - covered == set()


def test_values_nesting_and_further_results():
    def both(x, y):
        def loss(parameters, scale):
            return pm.sum(parameters["a"] * parameters["b"][0] * x) * scale, y

        parameters = {"a": x, "b": [y], "unused": y}
        (value, aux), derivatives = pm.value_and_grad(loss, has_aux=True)(parameters, 2)
        return pm.stack(
            [value + aux * 0, derivatives["a"], derivatives["b"][0], derivatives["unused"]]
        )

    x, y = any_(2), any_(2)
    assert_close(
        secretly(both, x, y), [np.full(2, 2 * np.sum(x * x * y)), 2 * x * y, 2 * x * x, [0, 0]]
    )


def through_hosts(w, x):
    with alice:
        hidden = pm.tanh(w)
    with rep:
        return pm.sum(hidden * x * hidden)


def test_the_way_back_through_a_host_stays_on_shares():
    w, x = any_(3), any_(3)
    computation, arguments = computation_on(
        alice, lambda w, x: pm.grad(through_hosts)(w, x), [w, x]
    )
    learns = computation.cost(arguments).split("learns in the clear")[1]
    assert re.search(r"alice, besides.*\n  nothing\nbob, besides.*\n  nothing\n", learns)
    assert_close(on(alice, pm.grad(through_hosts), w, x), 2 * np.tanh(w) * x / np.cosh(w) ** 2)


def two_hosts(w, x):
    return pm.sum(pm.mul(pm.exp(w, alice), x, bob), placement=bob)


def test_two_hosts_need_a_replicated_placement():
    with pytest.raises(ValueError, match="take the gradient on a replicated placement"):
        on(carole, pm.grad(two_hosts), any_(2), any_(2))
    assert_close(on(rep, pm.grad(two_hosts), [0.0], [3.0]), [3.0])


@pytest.mark.parametrize(
    ("function", "name"),
    [
        (pm.shuffle, "Shuffle"),
        (lambda x: pm.fori_loop(0, 2, lambda _, v: v * x, x * 0 + 1), "Loop"),
    ],
)
def test_an_operator_without_a_derivative_is_named(function, name):
    with pytest.raises(ValueError, match=rf"{name} at .*\.py:\d+ has no derivative"):
        secretly(pm.grad(lambda x: pm.sum(function(x))), any_(3), fixed=Q)


def test_the_loss_must_have_one_element():
    with pytest.raises(RuntimeError, match=r"cannot reshape \[\] to \[3\]"):
        secretly(pm.grad(pm.exp), any_(3))


def test_a_loss_that_is_not_used_is_not_computed():
    assert_close(secretly(pm.grad(lambda x: pm.sum(pm.log(x))), [-2.0]), [-0.5])
