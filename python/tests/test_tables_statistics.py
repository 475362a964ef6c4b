import numpy as np
import pandas as pd
import pytest

import pymoose as pm
from frames import Parties, assert_same, numeric, random_table, split

# pandas warns where it gives NaN.
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


@pytest.fixture
def parties(tmp_path):
    return Parties(tmp_path)


def statistics(t):
    names = ["count", "sum", "mean", "var", "std", "min", "max", "median", "corr", "cov"]
    return {
        **{name: getattr(numeric(t), name)() for name in names},
        "quantiles": numeric(t).quantile([0, 0.1, 0.9, 1]),
        "describe": t.describe(),
    }


@pytest.mark.parametrize("secret", [True, False], ids=["shares", "host"])
@pytest.mark.parametrize(
    ("rows", "kept"), [(1, None), (33, None), (50, 21), (8, 2), (8, 1), (8, 0)]
)
def test_statistics_match_pandas(parties, secret, rows, kept):
    frame = random_table(rows, rows)
    limit = None if kept is None else np.sort(frame["x"])[kept]

    def study(t):
        return statistics(t if kept is None else t[t["x"] < limit])

    frames = split(frame) if secret else [frame]
    assert_same(parties.run(lambda *parts: study(pm.concat(parts)), *frames), study(frame))


def test_a_series_and_the_options(parties):
    def study(t):
        x, y, numbers = t["x"], t["y"], numeric(t)
        names = ["count", "sum", "mean", "var", "std", "min", "max", "median", "describe"]
        return {
            **{name: getattr(x, name)() for name in names},
            "quantile": numbers.quantile(0.3),
            "quantiles": x.quantile([0.3, 0.4]),
            "ddof": numbers.var(ddof=0),
            "percentiles": t.describe([0.5, 0.025]),
            "corr": x.corr(y[y > 0]),
            "cov": x.cov(y),
            "share": (x > 5).mean(),
            "one column": numbers.corr()["x"],
            "two labels": numbers.mean()[["y", "k"]],
            "ratio": numbers.std() / numbers.max() * 100,
            "beside a number": numbers.mean() - x.min(),
            "tests": (numbers.mean() > 0) & ~(numbers.max() > 5),
        }

    frame = random_table(0, 30)
    assert_same(parties.run(study, frame), study(frame))


def test_accuracy_does_not_depend_on_the_scale(parties):
    rng = np.random.default_rng(0)
    common = rng.normal(size=(3000, 1))
    cells = (common + rng.normal(size=(3000, 4))) * [1e-3, 1e3, 1e5, 1] + [0, 5e3, 0, 1e6]
    frame = pd.DataFrame(cells, columns=["tiny", "large", "huge", "far"])

    def study(t):
        t = t[t["large"] > 4e3]
        return {name: getattr(t, name)() for name in ["sum", "mean", "std", "corr", "var", "cov"]}

    actual, expected = (
        parties.run(lambda a, b: study(pm.concat([a, b])), *split(frame)),
        study(frame),
    )
    assert expected["sum"]["far"] > 2**23 and expected["var"]["huge"] > 2**23
    # An input loses up to 2^-40, which is 1e-9 of the tiny column; a result is a few units off.
    assert_same(actual, expected, rtol=1e-8, atol=4 * 2**-40)
    assert not any(party.reran_carefully for party in parties.runtime.last_stats.values())


def test_a_constant_column_has_no_correlation(parties):
    def study(t):
        return {"corr": t.corr(), "std": t.std(), "cov": t.cov()}

    frame = numeric(random_table(0, 21)).assign(k=0.75, y=-12345.5)
    actual = parties.run(lambda a, b: study(pm.concat([a, b])), *split(frame))
    assert_same(actual, study(frame))
    assert actual["std"]["k"] == 0


@pytest.mark.parametrize("dtype", [pm.fixed(14, 23), pm.fixed(15, 16, ring=64)], ids=str)
def test_other_precisions(parties, dtype):
    def study(t):
        t = t[t["x"] > 2]
        return {"describe": t.describe(), "corr": numeric(t).corr()}

    frame = random_table(0, 40)
    actual = parties.run(lambda a, b: study(pm.concat([a, b])), *split(frame), dtype=dtype)
    assert_same(actual, study(frame), atol=64 * 2.0**-dtype.fractional_precision)


@pytest.mark.parametrize("secret", [True, False], ids=["shares", "host"])
def test_a_histogram_matches_numpy(parties, secret):
    def study(*parts):
        t = pm.concat(parts)
        t = t[t["k"] != 0]
        return {"table": t[["x", "y"]].hist(edges), "series": t["y"].hist(edges)}

    frame, edges = random_table(0, 80), [-3, -0.5, 0, 0.1, 3]
    assert {-3, -0.5, 0, 3} <= set(frame["y"][frame["k"] != 0])
    counts = {name: np.histogram(frame[name][frame["k"] != 0], edges)[0] for name in "xy"}
    expected = pd.DataFrame(counts, pd.IntervalIndex.from_breaks(edges, closed="left"))
    actual = parties.run(study, *(split(frame) if secret else [frame]))
    assert_same(actual, {"table": expected, "series": expected["y"]})
    assert actual["series"].dtype == np.int64


def test_what_is_not_defined_stays_so(parties):
    def study(t):
        none = t[t["x"] > 99]["x"]
        return {
            "ratio": 1 / none.mean() + t["x"].mean(),
            "less": (t["x"] < none.mean()).sum(),
            "differs": (t["x"] != none.mean()).sum(),
            "no rows": (none - none.mean()) / none.std(),
        }

    frame = random_table(0, 6)
    assert_same(parties.run(lambda a, b: study(pm.concat([a, b])), *split(frame)), study(frame))


@pytest.mark.parametrize("secret", [True, False], ids=["shares", "host"])
def test_a_cell_cannot_hold_what_is_not_defined(parties, secret):
    def study(*parts):
        x = pm.concat(parts)["x"]
        return x - x[x > 99].mean()

    frame = random_table(0, 6)
    with pytest.raises(RuntimeError, match="test_tables_statistics.py.*too few rows to be defined"):
        parties.run(study, *(split(frame) if secret else [frame]))


@pytest.mark.parametrize(
    ("study", "error", "message"),
    [
        (lambda t: t.mean(), TypeError, "mean needs numbers, but 'colour' holds categories"),
        (lambda t: t["x"].hist(10), ValueError, "rising edges"),
        (lambda t: t["x"].hist([1, 1]), ValueError, "rising edges"),
        (lambda t: t["x"].quantile(50), ValueError, "from 0 to 1"),
        (lambda t: t.count()["z"], KeyError, "no label 'z'"),
        (lambda t: t[["x"]].sum() + t[["y"]].sum(), ValueError, "the same labels"),
        (lambda t: t["x"] - t.count(), TypeError, "one number, or one for each column"),
    ],
)
def test_mistakes(parties, study, error, message):
    with pytest.raises(error, match=message):
        parties.run(study, random_table(0, 4))
