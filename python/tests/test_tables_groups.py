import pandas as pd
import pytest

import pymoose as pm
from frames import Parties, assert_same, numeric, random_table, split


@pytest.fixture
def parties(tmp_path):
    return Parties(tmp_path)


def grouped(table, keys, min_count=1):
    if not isinstance(table, pd.DataFrame | pd.Series):
        return table.groupby(keys, min_count=min_count)
    if min_count > 1:
        table = table[table.groupby(keys)["x"].transform("size") >= min_count]
    return table.groupby(keys, observed=True)


def aggregates(t):
    by_colour = grouped(t, "colour")
    return {
        "all": by_colour[["x", "y"]].agg(["max", "count", "mean", "min", "sum"]),
        "two keys": grouped(t, ["k", "colour"]).agg({"x": "min", "y": "mean"}),
        "size": grouped(t, "y").size(),
    }


@pytest.mark.parametrize("secret", [True, False], ids=["shares", "host"])
@pytest.mark.parametrize(("rows", "least"), [(1, -99), (2, -99), (37, -99), (64, 6), (9, 99)])
def test_groups_match_pandas(parties, secret, rows, least):
    def study(t):
        return aggregates(t[t["x"] > least])

    frame = random_table(rows, rows)
    frames = split(frame) if secret else [frame]
    actual = parties.run(lambda *parts: study(pm.concat(parts)), *frames)
    assert_same(actual, study(frame), check_index_type=least < 99 and rows > 2)


def test_every_spelling(parties):
    def study(t):
        groups, numbers = grouped(t, "k"), grouped(numeric(t), "k")
        means = groups["x"].mean()
        return {
            **{f: getattr(numbers, f)() for f in ("count", "sum", "mean", "min", "max")},
            "series": groups["x"].agg(["min", "size"]),
            "named": groups.agg(top=("x", "max"), n=("colour", "count")),
            "named series": groups["y"].agg(low="min"),
            "lists": groups.agg({"x": ["sum", "max"], "y": "min"}),
            "by a mask": grouped(t["y"], t["x"] > 5).sum(),
            "of a mask": grouped(t.assign(big=t["x"] > 5), "k")["big"].agg(["sum", "max", "mean"]),
            "arithmetic": groups["x"].max() - means,
            "filtered": means[means > 5],
            "reset": means.reset_index(),
            "statistic": means.max(),
            "tenths": grouped(t.assign(z=t["x"]), "z").size(),
        }

    frame = random_table(5, 40)
    assert_same(parties.run(study, frame), study(frame))


@pytest.mark.parametrize("secret", [True, False], ids=["shares", "host"])
@pytest.mark.parametrize(
    ("min_count", "groups"), [(2, 3), (3, 2), (4, 1), (10, 1), (11, 0), (99, 0)]
)
def test_small_groups_are_hidden(parties, secret, min_count, groups):
    frame = (
        random_table(0, 16)
        .assign(k=[7] * 3 + [1] + [4] * 10 + [-3] * 2)
        .sample(frac=1, random_state=0)
    )

    def study(t):
        return grouped(t, "k", min_count)["x"].agg(["size", "mean", "max"])

    frames = split(frame) if secret else [frame]
    actual = parties.run(lambda *parts: study(pm.concat(parts)), *frames)
    assert len(actual) == groups
    assert_same(actual, study(frame))


def test_by_default_groups_have_ten_rows_and_the_review_says_so(parties):
    def study(a, b):
        return pm.concat([a, b]).groupby("k").size()

    frames = split(random_table(0, 19).assign(k=[1] * 9 + [2] * 10))
    assert parties.run(study, *frames).to_dict() == {2: 10}
    assert "fewer than 10 rows" in parties.computation(study, *frames).disclosure()


def test_a_mean_of_sums_beyond_the_range(parties):
    frame = random_table(0, 60).assign(x=lambda t: t["x"] * 1e5 + 1e6, k=[0, 1] * 30)
    actual = parties.run(lambda a, b: pm.concat([a, b]).groupby("k")["x"].mean(), *split(frame))
    assert_same(actual, frame.groupby("k")["x"].mean(), rtol=1e-14)


@pytest.mark.parametrize(
    ("study", "error", "message"),
    [
        (lambda t: t.groupby("z"), KeyError, "no column 'z' among"),
        (lambda t: t.groupby("id"), KeyError, "ids serve only to merge"),
        (lambda t: t.groupby([]), ValueError, "at least one key"),
        (lambda t: t.groupby("k", min_count=0), ValueError, "min_count is a whole number"),
        (lambda t: t.groupby("k").mean(), TypeError, "'colour' holds categories"),
        (lambda t: t.groupby("k")["x"].agg("median"), ValueError, "one of .* not 'median'"),
        (lambda t: t.groupby("k").agg({"z": "count"}), KeyError, "no column 'z'"),
        (lambda t: t.groupby("k").agg(top="max"), TypeError, "must be a pair"),
        (lambda t: t.groupby("k").agg(), TypeError, "agg takes functions"),
        (lambda t: t[["k"]].groupby("k").sum(), ValueError, "no column to aggregate"),
    ],
)
def test_mistakes(parties, study, error, message):
    with pytest.raises(error, match=message):
        parties.run(study, random_table(0, 4))
