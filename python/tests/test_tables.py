"""Columns, filters and stacking, and what a release holds."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import pymoose as pm
from frames import Parties, assert_same, numeric, random_table, split
from parties import RUNTIME, Q, alice, bob, carole, next_line, rep, run


@pytest.fixture
def parties(tmp_path):
    return Parties(tmp_path)


def row_operations(t):
    x, y, numbers = t["x"], t["y"], numeric(t)
    changed = t.copy()
    changed["x"] = x * 2
    changed["one"] = 1
    changed["top"] = x.max()
    nonzero = t[t["k"] != 0]
    return {
        "as read": t,
        "changed": changed,
        "picked": t[["colour", "k"]].rename(columns={"k": "key"}),
        "dropped": t.drop(columns="x").rename(columns=str.upper),
        "arithmetic": (1 - x) * y / 4 + abs(y) ** 2 - (-x),
        "numpy": np.float64(2) * np.exp(y / 4),
        "tables": numbers + numbers[["y", "x", "k"]][["k", "x", "y"]] * np.array([1, 2, 3]),
        "scaled": (numbers - numbers.mean()) / numbers.std(),
        "clipped": numbers.clip(-1, 4),
        "tests": t.assign(a=x >= 5, b=lambda t: ~t["a"] ^ (y <= 0), c=y == 0.5)[["a", "b", "c"]],
        "filtered": t[(x > 4) & (t["colour"] != "red") | y.between(-1, 1)],
        "twice": nonzero[nonzero["colour"].isin(["red", "blue"])]["x"],
        "largest": t[x == x.max()],
        "none": t[t["colour"] == "never"],
        "invalid rows do not fail": nonzero.assign(q=1 / nonzero["k"], r=np.log(nonzero["k"] ** 2)),
        "nor here": np.sqrt(y[y >= 0]),
        "wider": nonzero.assign(z=x + y),
    }


@pytest.mark.parametrize("secret", [True, False], ids=["shares", "host"])
def test_row_operations_match_pandas(parties, secret):
    frame = random_table(0, 24)
    frames = split(frame) if secret else [frame]
    actual = parties.run(lambda *parts: row_operations(pm.concat(parts)), *frames)
    assert_same(actual, row_operations(frame))
    assert list(actual["tests"].dtypes) == [bool] * 3


def test_stacking_keeps_filters_and_matches_columns_by_name(parties):
    def study(a, b, concat=pm.concat):
        return {
            "tables": concat([a[a["x"] > 5], b[["y", "colour", "k", "x"]]]),
            "series": concat([a["x"], b["y"]]),
        }

    frames = random_table(0, 9), random_table(1, 5)
    assert_same(parties.run(study, *frames), study(*frames, pd.concat))


def test_columns_side_by_side(parties):
    a, b = (random_table(i, 9, prefix=p).reset_index(drop=True) for i, p in enumerate("ab"))
    actual = parties.run(lambda a, b: pm.concat([a[a["ax"] > 5], b["bcolour"]], axis=1), a, b)
    expected = pd.concat([a, b["bcolour"]], axis=1)[a["ax"] > 5].reset_index(drop=True)
    assert_same(actual, expected)
    with pytest.raises(RuntimeError, match="test_tables.py"):
        parties.run(lambda a, b: pm.concat([a, b], axis=1), a, b[:8])


def test_tables_of_expressions():
    def study(x: pm.Argument(alice, pm.float64)):
        with alice:
            table = pm.Table(x, ["a", "b"], valid=x[:, 0] > 1, categories={"b": ["no", "yes"]})
        with rep:
            assert (table.values.dtype, table.columns) == (Q, ["a", "b"])
            sums = table.with_values(pm.sum(table.values, 1), "sum")
            table["c"] = table["a"].values * 2
            doubled = table.with_values(table.values * 2, ["p", "q", "r"])
        assert sums.valid is table.valid
        return table.assign(sum=sums).reveal(to=bob), doubled.sum().reveal(to=bob), x

    x = np.array([[1.0, 0], [2, 1], [3, 0]])
    table, sums, same = run(study, x=x).values()
    b = pd.Categorical(["yes", "no"])
    assert_same(table, pd.DataFrame({"a": [2, 3], "b": b, "c": [4, 6], "sum": [3, 3]}))
    assert_same(sums, pd.Series({"p": 10, "q": 2, "r": 20}))
    np.testing.assert_array_equal(same, x)


@pytest.mark.parametrize(
    "table",
    [
        lambda x: pm.Table(x, ["a"]),
        lambda x: pm.Table(x, ["a", "b", "c"]),
        lambda x: pm.Series(x),
        lambda x: pm.Table(x, ["a", "b"]).with_values(x[1:, 0]),
    ],
)
def test_an_expression_must_have_the_shape_of_its_table(table):
    def study(x: pm.Argument(alice, pm.float64)):
        with alice:
            return table(x).mean().reveal(to=alice)

    with pytest.raises(RuntimeError, match="test_tables.py.*shape"):
        run(study, x=np.ones((4, 2)))


def revealed_numbers(parties, study, *frames):
    """All that the receiver gets: the program without its labels."""
    program = pm.MooseComputation.from_textual(parties.computation(study, *frames).to_textual())
    return parties.runtime.evaluate_computation(program)["result"]


def test_a_release_shows_neither_the_invalid_rows_nor_where_they_were(parties):
    def study(a, b):
        x = pm.concat([a, b])["x"]
        return x[x > 0] + 1

    for x in ([-1, 2, -3, 4], [2, 4, -7, -8]):
        numbers = revealed_numbers(parties, study, *split(pd.DataFrame({"x": x})))
        np.testing.assert_array_equal(numbers, [[1, 3], [1, 5], [0, 0], [0, 0]])


def test_a_mean_shows_neither_its_count_nor_its_sum(parties):
    frames = split(pd.DataFrame({"k": [1, 1, 1, 2], "x": [3, 4, 8, 9]}))

    def numbers(study):
        return revealed_numbers(parties, lambda a, b: study(pm.concat([a, b])), *frames)

    assert numbers(lambda t: t[t["k"] == 1]["x"].mean()) == pytest.approx([1, 5], abs=1e-11)
    np.testing.assert_array_equal(numbers(lambda t: t[t["k"] == 3]["x"].max()), [0, 0])
    groups = numbers(lambda t: t.groupby("k", min_count=2).mean())
    assert groups[0] == pytest.approx([1, 1, 5], abs=1e-11)
    assert not groups[1:].any()


def test_a_with_block_does_not_move_a_secret_table(parties):
    def study(a, b):
        t = pm.concat([a, b])
        with bob:
            t = t[t["x"] > 5].assign(z=t["y"] * 2, w=1)
            return t.groupby("k")["z"].mean().max()

    text = parties.computation(study, *split(random_table(0, 4))).to_textual()
    after = text[text.index("= Concat") :].splitlines()
    assert not [line for line in after if "@Host(bob)" in line]


@pytest.mark.parametrize(("kind", "spread"), [("laplace", 2**0.5), ("gaussian", 1)])
def test_noise(parties, kind, spread):
    def study(t):
        def noisy(x):
            return getattr(x, f"add_{kind}_noise")(3)

        return {
            "cells": noisy(t["x"]),
            "count": noisy(t["x"].count()),
            "groups": noisy(t.groupby("k").size()),
        }

    frame = random_table(0, 1000)
    actual = parties.run(study, frame)
    noise = actual["cells"] - frame["x"].to_numpy()
    # Each bound is about six standard errors.
    assert abs(noise.mean()) < 0.8 and noise.std() == pytest.approx(3 * spread, rel=0.22)
    assert 0 < abs(actual["count"] - 1000) < 60
    errors = abs(actual["groups"] - frame.groupby("k").size())
    assert list(errors.index) == [-2, -1, 0, 1, 2] and errors.between(1e-9, 60).all()


def test_a_result_may_stay_with_its_receiver(parties):
    def results(t):
        groups = t.groupby(["colour", "k"], **({"min_count": 1} if isinstance(t, pm.Table) else {}))
        return {
            "groups": groups.agg({"x": ["min", "count"]}),
            "table": t.describe(),
            "number": t["x"].sum(),
        }

    def study(t):
        saved = {**results(t), "bins": t["x"].hist([0, 5, 99])}
        return {name: x.reveal(to=bob).save(f"{name}.npy") for name, x in saved.items()}

    frame = random_table(0, 20)
    assert not any(np.size(output) > 1 or output for output in parties.run(study, frame).values())
    folder, expected = parties.storage["bob"], results(frame)
    assert_same({name: pm.read_result(folder / f"{name}.npy") for name in expected}, expected)
    assert pm.read_result(folder / "bins.npy")[7] == (frame["x"] >= 5).sum()


def test_results_by_name():
    def study(x: pm.Argument(alice, pm.float64)):
        with rep:
            total = pm.Summary(pm.sum(x)).reveal(to=bob)
        return {"total": total, "copies": [x, pm.identity(x, bob)]}

    outputs = run(study, x=[1.5, 2])
    assert outputs.pop("total") == 3.5
    assert {tag: list(x) for tag, x in outputs.items()} == {f"copies_{k}": [1.5, 2] for k in (0, 1)}


def test_labels_survive_compiling_and_renaming():
    @pm.computation
    def study(x: pm.Argument(alice, pm.float64)):
        return pm.Table(x, ["a", "b"]).sum().reveal(to=bob)

    compiled = pm.trace_and_compile(study.with_role_map({"bob": "dave"}))
    outputs = RUNTIME.evaluate_compiled(compiled, {"x": np.ones((3, 2))})
    assert outputs["output_0"].to_dict() == {"a": 3, "b": 3}


def test_the_package_does_not_import_pandas():
    check = "import sys, pymoose; sys.exit('pandas' in sys.modules)"
    subprocess.run(
        [sys.executable, "-c", check], check=True, env={"PYTHONPATH": ":".join(sys.path)}
    )


def test_an_error_names_the_users_line(parties):
    lines = []

    def study(t):
        lines.append(next_line())
        return t["x"] / (t["k"] - t["k"])

    with pytest.raises(RuntimeError, match="division by zero") as error:
        parties.run(study, random_table(0, 3))
    assert lines[0] in str(error.value)


def read(columns=("x",), **options):
    return pm.read_csv("t.csv", columns, **{"placement": alice, **options})


@pytest.mark.parametrize(
    ("study", "error", "message"),
    [
        (lambda t: t["z"], KeyError, "no column 'z' among"),
        (lambda t: t[["x", "x"]], ValueError, "'x' would be there twice"),
        (lambda t: t.rename(columns={"x": "y"}), ValueError, "'y' would be there twice"),
        (lambda t: t[:3], TypeError, "a name, a list of names or a mask"),
        (lambda t: t[t["x"]], TypeError, "a filter needs bools"),
        (lambda t: t[0 < t["x"] < 1], TypeError, "use &"),
        (lambda t: len(t), TypeError, "count"),
        (lambda t: t["colour"] == "pink", ValueError, "'pink' is not among the categories"),
        (lambda t: t["colour"] == 1, TypeError, "holds categories"),
        (lambda t: t["colour"] < "red", TypeError, "holds categories"),
        (lambda t: t["x"] == "red", TypeError, "'x' holds numbers"),
        (lambda t: t + t["x"], TypeError, "a table and a series"),
        (lambda t: t.assign(z=t[t["x"] > 0]["y"]), ValueError, "filtered further"),
        (lambda t: pm.concat([t, t[["x"]]]), ValueError, "cannot go below"),
        (lambda t: pm.concat([t[["x"]], read(dtype=pm.fixed(14, 23))]), ValueError, "one dtype"),
        (lambda t: t.reveal(to=rep), TypeError, "revealed to a host"),
        (lambda t: t.reveal(to=bob).save("t.csv"), ValueError, "in a .npy file"),
        (lambda t: read(placement=rep), ValueError, "read by its owner"),
        (lambda t: read("x"), TypeError, "a list of names"),
        (lambda t: read([]), ValueError, "name the columns"),
        (lambda t: read(dtype=pm.float64), ValueError, "holds fixed point"),
        (lambda t: read(categories={"z": ["a"]}), ValueError, "categories for 'z'"),
        (lambda t: read(categories={"x": ["a", "a"]}), ValueError, "different texts"),
        (lambda t: read(["colour"], categories={"colour": ["pink"]}), RuntimeError, "categories"),
    ],
)
def test_mistakes(parties, study, error, message):
    with pytest.raises(error, match=message):
        parties.run(study, random_table(0, 4))


def test_a_table_must_be_revealed():
    with pytest.raises(ValueError, match=r"not Table: call its reveal\(to=host\)"):
        run(lambda: read())
    with pytest.raises(ValueError, match="needs `with` and a replicated placement"):
        read().sum().add_laplace_noise(1).reveal(to=carole)
