import math
import re

import numpy as np
import pytest
from timing import Workload

import pymoose as pm
from parties import Q, assert_close, carole, on, rep, secretly

NARROW = pm.fixed(15, 16, ring=64)
PLACES = pytest.mark.parametrize(
    ("placement", "fixed"),
    [(rep, Q), (rep, NARROW), (carole, Q), (carole, None)],
    ids=["wide", "narrow", "host fixed", "host float"],
)


def with_ties(seed, *shape):
    return np.random.default_rng(seed).integers(-6, 6, shape) / 4


@PLACES
@pytest.mark.parametrize(
    ("shape", "axis"),
    [((1,), 0), ((2,), 0), ((65,), -1), ((3, 9, 2), 1), ((2, 140), 1), ((0, 2), 0)],
)
def test_sorting_is_stable_along_any_axis(placement, fixed, shape, axis):
    x = with_ties(len(shape), *shape)
    assert_close(on(placement, lambda x: pm.sort(x, axis), x, fixed=fixed), np.sort(x, axis), 0)
    for descending, keys in [(False, x), (True, -x)]:
        order = on(
            placement, lambda x, d=descending: pm.argsort(x, axis, descending=d), x, fixed=fixed
        )
        assert_close(order, np.argsort(keys, axis, kind="stable"), 0)


@pytest.mark.parametrize("placement", [rep, carole])
@pytest.mark.parametrize(
    "x",
    [
        np.array([2**64 - 1, 0, 2**63, 5, 2**63 - 1], np.uint64),
        np.array([True, False, True, False]),
        np.array([2.0**23 - 1, -(2.0**23), 0, 2.0**-40, -(2.0**-40)]),
    ],
)
def test_extremes_and_other_dtypes_sort(placement, x):
    np.testing.assert_array_equal(on(placement, pm.sort, x, fixed=Q), np.sort(x))


@PLACES
def test_rows_follow_their_keys(placement, fixed):
    keys, rows = with_ties(1, 20), with_ties(2, 20, 3)
    assert_close(
        on(placement, pm.sort_by, keys, rows, fixed=fixed), rows[np.argsort(keys, kind="stable")], 0
    )


@PLACES
def test_top_k(placement, fixed):
    x = with_ties(3, 2, 9)
    order = np.argsort(-x, kind="stable")[:, :3]
    assert_close(on(placement, lambda x: pm.top_k(x, 3)[1], x, fixed=fixed), order, 0)
    assert_close(
        on(placement, lambda x: pm.top_k(x, 3)[0], x, fixed=fixed),
        np.take_along_axis(x, order, 1),
        0,
    )


@PLACES
@pytest.mark.parametrize("axis", [0, 1])
def test_gathering_by_secret_indices(placement, fixed, axis):
    x, indices = with_ties(4, 5, 6), np.array([[4, 0, 4], [2, 2, 1]], np.uint64)
    gathered = on(placement, lambda x, i: pm.take(x, i, axis), x, indices, fixed=fixed)
    assert_close(gathered, np.take(x, indices, axis), 0)


def test_bits_are_gathered_and_positions_need_no_check():
    x = with_ties(5, 9)
    assert_close(secretly(lambda x: (x < 0)[pm.argsort(x)], x), np.sort(x) < 0)


@pytest.mark.parametrize("placement", [rep, carole])
@pytest.mark.parametrize("index", [3, 4, 2**64 - 1])
def test_an_index_past_the_end_is_an_error(placement, index):
    with pytest.raises(RuntimeError, match="an index is not below 3"):
        on(placement, lambda x, i: x[i], np.arange(3.0), np.array([0, index], np.uint64), fixed=Q)


@PLACES
def test_running_sums_and_quantiles(placement, fixed):
    x, q = with_ties(6, 11, 2), [0, 0.1, 0.5, 0.99, 1]
    assert_close(on(placement, lambda x: pm.cumsum(x, 0), x, fixed=fixed), np.cumsum(x, 0), 0)
    assert_close(
        on(placement, lambda x: pm.quantile(x, q, 0), x, fixed=fixed), np.quantile(x, q, 0), 1e-3
    )
    assert_close(on(placement, lambda x: pm.quantile(x, 0.5), x, fixed=fixed), np.median(x), 1e-3)
    valid = with_ties(7, 11) < 0
    among = on(placement, lambda x, v: pm.quantile(x, q, 0, where=v), x, valid, fixed=fixed)
    assert_close(among, np.quantile(x[valid], q, 0), 1e-3)


@pytest.mark.parametrize("placement", [rep, carole])
def test_a_shuffle_keeps_rows_whole(placement):
    x = np.arange(120.0).reshape(40, 3)
    shuffled = on(placement, pm.shuffle, x, fixed=Q)
    assert not np.array_equal(shuffled, x)
    assert_close(shuffled[np.argsort(shuffled[:, 0])], x, 0)


def test_fixed_point_is_cast_to_integers_toward_zero():
    x = np.array([0, 0.999, 1, 7.5, -0.5, 2.0**22])
    assert_close(secretly(lambda x: pm.cast(x, pm.uint64), x), np.array([0, 0, 1, 7, 0, 2**22]), 0)
    with pytest.raises(RuntimeError, match="negative number"):
        secretly(lambda x: pm.cast(x, pm.uint64), [-1.0])


def laplace_cdf(z):
    return 0.5 + np.sign(z) * (1 - np.exp(-np.abs(z))) / 2


def normal_cdf(z):
    return (1 + np.vectorize(math.erf)(z / math.sqrt(2))) / 2


@pytest.mark.parametrize("fixed", [Q, NARROW])
@pytest.mark.parametrize("scale", [0.03, 100])
@pytest.mark.parametrize(
    ("add", "cdf"), [(pm.add_laplace_noise, laplace_cdf), (pm.add_gaussian_noise, normal_cdf)]
)
def test_noise_has_its_distribution_down_to_the_last_bit(add, cdf, scale, fixed):
    count = 4000
    noise = np.sort(secretly(lambda x: add(x, scale), np.full(count, 5.0), fixed=fixed) - 5)
    # Kolmogorov and Smirnov's test, which chance fails once in 10^7 times.
    assert np.abs(cdf(noise / scale) - (np.arange(count) + 0.5) / count).max() < 2.9 / count**0.5
    assert 0.45 < np.mean(noise * 2.0**fixed.fractional_precision % 2) < 0.55


def test_noise_that_the_type_cannot_hold_is_refused():
    with pytest.raises(RuntimeError, match="the scale must be from"):
        secretly(lambda x: pm.add_laplace_noise(x, 1e7), [0.0])


@pytest.mark.parametrize("placement", [rep, carole])
def test_a_check_fails_with_its_own_words(placement):
    def checked(x):
        return pm.check(x > 0, x, "a weight is not positive")

    assert_close(on(placement, checked, [1.0, 2.0]), [1.0, 2.0])
    with pytest.raises(RuntimeError, match="a weight is not positive"):
        on(placement, checked, [1.0, -2.0])


def test_short_lines_take_few_rounds_and_one_sort():
    x = with_ties(8, 50, 10)

    def cost(formula):
        report = Workload(formula, [x]).computation(Q).cost({"x0": x})
        rounds, *sent = map(int, re.search(r"^Total(.*)", report, re.M)[1].split())
        return rounds, sum(sent)

    rounds, once = cost(lambda _, x: pm.sort(x))
    assert rounds <= 10
    assert cost(lambda _, x: pm.sort(x) + pm.sort_by(x, -x, 1))[1] < 1.4 * once


@pytest.mark.parametrize("length", [8, 200])
def test_a_sort_that_is_there_for_its_shape_lends_no_narrower_order(length):
    x = with_ties(9, length) * 2.0**40

    def sorted_twice(x):
        shape = pm.shape(pm.sort(pm.cast(x, pm.fixed(24, 40))))
        return pm.sort_by(x, pm.reshape(x, shape))

    assert_close(secretly(sorted_twice, x, fixed=pm.fixed(60, 40)), np.sort(x), 0)
