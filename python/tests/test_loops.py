import numpy as np
import pytest

import pymoose as pm
from parties import RUNTIME, Q, alice, assert_close, bob, carole, computation_on, on, rep, secretly

X = np.random.default_rng(0).uniform(-1, 1, (7, 3))
W = np.array([0.5, -0.25, 1.0])
NARROW = pm.fixed(15, 16, ring=64)
PLACES = pytest.mark.parametrize(
    ("placement", "fixed", "tolerance"),
    [(rep, Q, 1e-7), (rep, NARROW, 2e-3), (carole, Q, 1e-7), (carole, None, 1e-12)],
    ids=["wide", "narrow", "host fixed", "host float"],
)


@PLACES
def test_carried_values_change_at_once(placement, fixed, tolerance):
    def step(_, state):
        return state[1], state[0] * state[1] + 0.25

    expected = X[0], W
    for i in range(5):
        expected = step(i, expected)
    result = on(placement, lambda a, b: pm.fori_loop(0, 5, step, (a, b))[0], X[0], W, fixed=fixed)
    assert_close(result, expected[0], tolerance)


@PLACES
def test_rows_are_read_and_set_by_the_index(placement, fixed, tolerance):
    def scores(x, w):
        def step(i, out):
            return pm.set_at(out, i, pm.dot(x[i], w) + x[:, 1][i] * pm.cast(i, x.dtype))

        return pm.fori_loop(0, 7, step, pm.zeros([7], x.dtype))

    assert_close(
        on(placement, scores, X, W, fixed=fixed), X @ W + X[:, 1] * np.arange(7), tolerance
    )


def with_row(x, i, value):
    if isinstance(x, pm.Expression):
        return pm.set_at(x, i, value)
    x = x.copy()
    x[i] = value
    return x


def set_and_read_later(i, x, a, b):
    changed = with_row(a, i, x[i] * b[i])
    return changed, b + (changed * changed * 0.25) * a


SETTING_STEPS = {
    "each its own": lambda i, x, a, b: (with_row(a, i, a[i] + x[i]), with_row(b, i, a[i] * x[i])),
    "both from one": lambda i, x, a, b: (with_row(a, i, b[i] + 1), with_row(a, i, b[i] - 1)),
    "the old one goes on": lambda i, x, a, b: (with_row(a, i, x[i] - b[i]), a),
    "swapped": lambda i, x, a, b: (b, with_row(a, i, x[i] * 2)),
    "twice": lambda i, x, a, b: (with_row(with_row(a, i, x[i] * 3), i, b[i] + a[i]), b),
    "of an input": lambda i, x, a, b: (a + with_row(x, i, b[0]), b * 0.5),
    "read later": set_and_read_later,
}


@PLACES
@pytest.mark.parametrize("step", SETTING_STEPS.values(), ids=SETTING_STEPS)
def test_setting_a_row_leaves_other_readers_the_old_value(step, placement, fixed, tolerance):
    def epochs(x):
        def epoch(_, state):
            return pm.fori_loop(0, 7, lambda i, state: step(i, x, *state), state)

        return pm.stack([*pm.fori_loop(0, 2, epoch, (x, x)), x])

    x = X / 2
    expected = x, x
    for i in [*range(7)] * 2:
        expected = step(i, x, *expected)
    assert_close(on(placement, epochs, x, fixed=fixed), [*expected, x], tolerance)
    np.testing.assert_array_equal(x, X / 2)


def test_updating_a_row_sends_no_more_for_a_longer_array():
    def bytes_of_an_iteration(rows):
        def sent(count):
            def update(x, y):
                return pm.fori_loop(0, count, lambda i, z: pm.set_at(z, i, z[i] + y), x)

            secretly(update, np.ones((rows, 3)), W)
            return sum(party.bytes_sent for party in RUNTIME.last_stats.values())

        return sent(4) - sent(3)

    assert bytes_of_an_iteration(4) == bytes_of_an_iteration(1000)


@pytest.mark.parametrize("placement", [rep, carole])
def test_a_row_that_outgrows_the_ring_is_an_error(placement):
    def doubled(x):
        def epoch(_, z):
            return pm.fori_loop(0, 2, lambda i, z: pm.set_at(z, i, z[i] + z[i]), z)

        return pm.fori_loop(0, 70, epoch, x)

    with pytest.raises(RuntimeError, match="overflow"):
        on(placement, doubled, np.ones(2), fixed=NARROW)


@PLACES
def test_nested_loops_over_batches_pad_the_last(placement, fixed, tolerance):
    def train(x, w):
        def step(batch, w):
            return w - 0.125 * (batch.T @ (batch @ w))

        return pm.fori_loop(0, 3, lambda _, w: pm.for_batches(4, x, step, w), w)

    expected = W
    for batch in [X[:4], X[4:]] * 3:
        expected = expected - 0.125 * batch.T @ (batch @ expected)
    assert_close(on(placement, train, X, W, fixed=fixed), expected, tolerance)


def test_batches_start_again_after_the_last():
    def total(x):
        return pm.fori_loop(0, 4, lambda i, t: t + pm.sum(pm.batch(x, i, 3)), pm.sum(x) * 0)

    assert_close(secretly(total, X), X.sum() + X[:3].sum())


def test_a_loop_may_start_later_or_not_run():
    assert_close(
        secretly(lambda x: pm.fori_loop(2, 5, lambda i, t: t + x[i], x[0]), X),
        X[[0, 2, 3, 4]].sum(0),
    )
    assert_close(secretly(lambda x: pm.fori_loop(3, 3, lambda i, t: t + 1, x), X), X)


def test_bits_integers_and_dicts_are_carried():
    def count(x):
        def step(i, state):
            negative = x[i] < 0
            return {"any": state["any"] | negative, "n": state["n"] + pm.cast(negative, pm.uint64)}

        last = pm.fori_loop(
            0, 2, step, {"any": pm.zeros([3], pm.bool_), "n": pm.zeros([3], pm.uint64)}
        )
        return last["n"] * 2 + pm.cast(last["any"], pm.uint64)

    assert_close(secretly(count, X), (X[:2] < 0).sum(0) * 2 + (X[:2] < 0).any(0))


def test_a_body_may_go_through_hosts_and_one_loop_follow_another():
    def both(x, w):
        def step(_, w):
            with bob:
                halved = pm.cast(pm.cast(w, pm.float64) / 2, Q)
            return halved + x[0]

        return pm.fori_loop(0, 2, lambda _, v: v * x[0], pm.fori_loop(0, 40, step, w))

    assert_close(secretly(both, X, W), 2 * X[0] ** 3)


def test_each_iteration_shuffles_and_draws_anew():
    def samples(x):
        def step(i, out):
            return pm.set_at(out[0], i, pm.shuffle(x)), pm.set_at(
                out[1], i, pm.add_laplace_noise(x, 1)
            )

        return pm.stack(pm.fori_loop(0, 6, step, (pm.zeros([6, 20], Q), pm.zeros([6, 20], Q))))

    for rows in secretly(samples, np.arange(20.0)):
        assert len(np.unique(rows, axis=0)) == 6


@pytest.mark.parametrize("placement", [rep, carole])
def test_an_overflow_names_its_iteration(placement):
    with pytest.raises(RuntimeError, match=r"test_loops.py:\d+.*, at loop_0 = 1[45]: overflow"):
        on(placement, lambda x: pm.fori_loop(0, 100, lambda _, v: v * 8, x), [1.0], fixed=Q)


def test_a_careful_run_goes_through_the_loop():
    result = secretly(lambda x, y: pm.fori_loop(0, 3, lambda _, v: v * y, x), [8e6], [0.5])
    assert_close(result, [1e6])
    assert RUNTIME.last_stats["alice"].reran_carefully


def unrolled(step, count):
    def function(x, w):
        state = w, w * 0.5
        for i in range(count):
            state = step(i, x, *state)
        return state[0] + state[1]

    return function


def squashed(x):
    return x - x * x * x * 0.125


@pytest.mark.parametrize(
    ("step", "rolls"),
    [
        (lambda i, x, a, b: (squashed(a * 0.5 + x[i]), a), True),
        (lambda i, x, a, b: (squashed(a * 0.5 + x[:, i + 2][:3]), b), True),
        (lambda i, x, a, b: (squashed(a * 0.5 + x[2 * i : 2 * i + 2].T[:3, 0] * 0.1), b), None),
        (lambda i, x, a, b: (squashed(a * 0.5) + b, b), True),
        (lambda i, x, a, b: (squashed(a * 0.5 + x[i % 7]), b), None),
        (lambda i, x, a, b: (squashed(a * (1 / (i + 2)) + x[i]), b), False),
        (lambda i, x, a, b: (squashed(a * 0.5 + (x[i] if i != 30 else x[0])), b - a * 0.1), None),
    ],
)
def test_unrolled_steps_are_rolled_up_where_they_repeat(step, rolls):
    rng = np.random.default_rng(1)
    x, w = rng.uniform(-0.5, 0.5, (130, 70)), rng.uniform(-0.5, 0.5, (1,))
    function = unrolled(step, 64)
    computation, arguments = computation_on(rep, function, [x, w], Q)
    assert_close(RUNTIME.evaluate_computation(computation, arguments)["z"], function(x, w))
    assert rolls in (None, "are repeated" in computation.cost(arguments))


def test_a_fault_in_a_rolled_step_names_its_own_operation():
    x = np.ones((64, 1))
    x[41] = -1
    with pytest.raises(RuntimeError, match="log_41 = Log"):
        secretly(unrolled(lambda i, x, a, b: (a * 0.5 + pm.log(x[i]), b), 64), x, [1.0])


def test_a_fault_counts_in_an_even_number_of_iterations():
    with pytest.raises(RuntimeError, match="logarithm"):
        secretly(
            lambda x, y: pm.fori_loop(0, 2, lambda _, v: v + pm.log(y + v * 0), x), [1.0], [-1.0]
        )


def test_the_program_does_not_grow_with_the_count():
    def program(count):
        return computation_on(
            rep, lambda x: pm.fori_loop(0, count, lambda _, v: pm.tanh(v), x), [W], Q
        )

    (few, arguments), (many, _) = program(2), program(2_000_000)
    assert few.to_textual().replace("count = 2}", "count = 2000000}") == many.to_textual()
    assert len(many.cost(arguments).splitlines()) == len(few.cost(arguments).splitlines())


def test_a_rehearsal_covers_the_body():
    computation, arguments = computation_on(
        rep, lambda x: pm.fori_loop(0, 4, lambda _, v: v * 3.1, x), [W], NARROW
    )
    product = next(row for row in computation.rehearse(arguments).operations if "mul" in row.name)
    assert product.largest == pytest.approx(3.1**4, 1e-3)
    assert 0 < product.error < 0.01


def leak(x):
    inner = []
    pm.fori_loop(0, 2, lambda i, v: inner.append(v) or v, x)
    return inner[0]


@pytest.mark.parametrize(
    ("function", "error", "message"),
    [
        (leak, RuntimeError, "cannot be in a loop"),
        (
            lambda x: pm.fori_loop(0, 2, lambda _, v: v[:2], x),
            RuntimeError,
            r"\[7,3\] becomes \[2,3\]",
        ),
        (lambda x: pm.fori_loop(0, 8, lambda i, v: v + x[i], x), RuntimeError, "runs 8 times"),
        (lambda x: pm.fori_loop(0, 2**25, lambda i, v: v, x), RuntimeError, "from 1 to 16777216"),
        (lambda x: pm.fori_loop(0, 2, lambda _, v: v < 0, x), ValueError, "one type"),
        (lambda x: pm.fori_loop(0, 2, lambda _, v: (v, v), x), ValueError, "nested as it was"),
    ],
)
def test_bad_loops_are_refused(function, error, message):
    with pytest.raises(error, match=message):
        secretly(function, X)


def test_a_review_follows_data_round_the_loop():
    @pm.computation
    def smuggle():
        secret = pm.load("x.npy", dtype=pm.float64, placement=alice)

        def step(_, state):
            return state[1] + pm.identity(state[0], bob) * 0, secret

        with alice:
            return pm.output("z", pm.fori_loop(0, 3, step, (0.0, 0.0))[0] * 0, bob)

    assert "alice's data leaves in the clear: carry_" in smuggle.disclosure()


def test_batches_of_unequal_arrays_are_refused():
    def total(x, y):
        return pm.for_batches(2, (x, y), lambda b, s: s + pm.sum(b[0] * b[1]), pm.sum(x))

    with pytest.raises((RuntimeError, ValueError), match="8 and 3 rows"):
        on(rep, total, np.ones(8), W)


@PLACES
def test_arithmetic_on_the_index_is_not_taken_for_a_constant(placement, fixed, tolerance):
    def schedule(x):
        return pm.fori_loop(0, 4, lambda i, s: s + x * (pm.cast(i, x.dtype) + 1.0), x)

    assert_close(on(placement, schedule, W, fixed=fixed), W * 11, tolerance)


def test_a_review_says_how_often_noise_is_drawn():
    def noisy(x):
        return pm.fori_loop(0, 1000, lambda _, s: s + pm.add_laplace_noise(x, 2.0), x)

    page = computation_on(rep, noisy, [W], Q)[0].disclosure()
    assert "no party knows, in each of 1000 iterations" in " ".join(page.split())
