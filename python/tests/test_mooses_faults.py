"""What Moose gets wrong or cannot do. Further cases are rows of test_operations.py."""

import numpy as np
import pytest

import pymoose as pm
from parties import Q, alice, assert_close, bob, carole, mirror, on, rep, run, secretly, value

X = np.arange(-3.0, 3.0).reshape(2, 3)


@pytest.mark.parametrize("placement", [bob, rep])
def test_concatenate_keeps_the_order_of_many(placement):
    parts = np.arange(13.0)[:, None]
    assert_close(on(placement, lambda *xs: pm.concatenate(xs), *parts, fixed=Q), parts[:, 0])


def test_negative_fixed_point_on_a_host():
    assert_close(on(bob, lambda x: pm.mean(x @ (x * -2).T), X, fixed=Q), np.mean(X @ (X * -2).T))
    assert_close(on(bob, lambda x: pm.maximum([x, -x]), X, fixed=Q), abs(X))


def test_secret_functions_at_their_edges():
    assert_close(secretly(pm.div, [1.0, 100], [-4.0, 0.99]), [-0.25, 100 / 0.99], 1e-9)
    assert_close(secretly(pm.exp, [-9.5, -500], fixed=pm.fixed(14, 23)), np.exp([-9.5, -500]), 1e-5)
    assert secretly(pm.sqrt, 0.0) == 0
    assert_close(secretly(pm.mean, np.full(5000, 3.0), fixed=pm.fixed(14, 10)), 3.0, 2**-9)


@pytest.mark.parametrize(
    ("function", "x", "operation"),
    [(lambda x: x**8, 1e6, "mul_"), (pm.identity, np.nan, "cast_0"), (lambda x: 1 / x, 0.0, "div")],
)
def test_overflow_and_nan_are_errors(function, x, operation):
    with pytest.raises(RuntimeError, match=operation):
        secretly(function, x)


def test_layouts():
    assert_close(on(bob, lambda x: pm.reshape(x, [6]), np.asfortranarray(X)), X.ravel())
    assert_close(secretly(lambda x: pm.index_axis(x, 1, 2), X > 0), X[:, 2] > 0)


def test_secret_positions_beyond_256():
    assert secretly(lambda x: pm.argmax(x, 0, 700), -abs(np.arange(700.0) - 650)) == 650


def test_an_expression_has_no_truth_value():
    with alice:
        x, y = value(), value()
        for test in (x < y, x == y, x):
            with pytest.raises(TypeError, match="pm.where"):
                bool(test)
    assert len({x, y, x}) == 2


def test_a_fixed_constant_heeds_its_placement():
    with bob:
        comp = pm.computation(lambda: pm.constant(1.5, Q, placement=alice))
        assert "bob" not in comp.to_textual()


def test_outputs():
    assert run(lambda: pm.output("s", pm.constant("né\n", placement=alice), bob)) == {"s": "né\n"}
    with pytest.raises(RuntimeError, match="already taken"):
        run(lambda: [pm.output("z", pm.constant(v, placement=bob), bob) for v in (1.0, 2.0)])


def test_floats_on_shares_are_encoded_and_stay_secret():
    def readme(x: pm.Argument(alice, pm.float64), y: pm.Argument(bob, pm.float64)):
        with rep:
            z = pm.mul(pm.add(x, y), pm.add(x, y))
        with carole:
            return pm.output("z", z), pm.shape(z, alice)

    assert run(readme, x=np.array(1.0), y=np.array(2.0))["z"] == 9
    to_floats = [
        line for line in pm.computation(readme).to_textual().splitlines() if "Cast" in line
    ]
    assert [line[-13:] for line in to_floats if "-> Tensor<Float64>" in line] == ["@Host(carole)"]


def test_long_chains():
    def chain(x):
        for _ in range(50_000):
            x = pm.identity(x)
        return x

    assert_close(secretly(chain, X), X)


def test_float32_to_and_from_fixed():
    x = X.astype(np.float32)
    assert_close(on(bob, lambda x: pm.cast(pm.cast(x, Q), pm.float32), x), x)


def test_mixed_placements_and_empty_operands():
    def public(dtype):
        return pm.constant(X, dtype, placement=mirror)

    assert_close(secretly(lambda x: pm.add_n([x, x * x, public(Q)]), X), 2 * X + X * X)
    assert_close(secretly(lambda x: pm.concatenate([public(Q), x]), X), np.concatenate([X, X]))
    assert_close(on(bob, lambda x: x * public(pm.float64), X), X * X)
    assert_close(secretly(pm.less, np.empty((0, 3)), X[0]), np.empty((0, 3), bool))
