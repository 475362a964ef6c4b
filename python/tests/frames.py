"""Runs one function on pandas' tables and on Moose's, to compare the two."""

import numpy as np
import pandas as pd

import pymoose as pm
from parties import Q, alice, bob, carole, rep

OWNERS = [alice, bob, carole]
COLOURS = ["red", "green", "blue", "never"]


def random_table(seed, rows, ids=None, prefix=""):
    """Its keys have ties, and its ids are a sample of `ids` numbers."""
    rng = np.random.default_rng(seed)
    columns = {
        "k": rng.integers(-2, 3, rows),
        "x": rng.normal(5, 3, rows).round(3),
        "y": rng.integers(-8, 8, rows) / 2,
        "colour": pd.Categorical(rng.choice(COLOURS[:3], rows), COLOURS),
    }
    index = pd.Index([f"P-{i}" for i in rng.permutation(ids or rows)[:rows]], name="id")
    return pd.DataFrame(columns, index).add_prefix(prefix)


def numeric(table):
    return table.drop(columns=[name for name in table.columns if "colour" in name])


def split(frame):
    """For two owners, so that the stacked table is on shares."""
    return frame[: len(frame) // 2], frame[len(frame) // 2 :]


class Parties:
    """Alice, bob and carole, with a folder each."""

    def __init__(self, folder):
        self.storage = {owner.name: folder / owner.name for owner in OWNERS}
        for path in self.storage.values():
            path.mkdir()
        self.runtime = pm.LocalMooseRuntime(self.storage, self.storage)

    def computation(self, function, *frames, placement=rep, dtype=Q):
        """The owners have the frames in turn. Carole gets what the function returns."""
        for owner, frame in zip(OWNERS, frames, strict=False):
            frame.to_csv(self.storage[owner.name] / "t.csv", index=frame.index.name is not None)

        def read(owner, frame):
            texts = frame.select_dtypes("category")
            categories = {name: list(texts[name].cat.categories) for name in texts}
            return pm.read_csv("t.csv", list(frame), frame.index.name, categories, dtype, owner)

        def revealed(x):
            return x.reveal(to=carole) if hasattr(x, "reveal") else x

        def study():
            with placement:
                results = function(*map(read, OWNERS, frames))
            if isinstance(results, dict):
                return {name: revealed(x) for name, x in results.items()}
            return {"result": revealed(results)}

        return pm.computation(study)

    def run(self, function, *frames, **options):
        computation = self.computation(function, *frames, **options)
        outputs = self.runtime.evaluate_computation(computation)
        return outputs.get("result", outputs)


def assert_same(actual, expected, rtol=1e-9, atol=1e-9, any_order=False, **options):
    """But for the ids, which are never released, and for whole numbers that come back as floats."""
    if isinstance(expected, dict):
        assert list(actual) == list(expected)
        for name in expected:
            try:
                assert_same(actual[name], expected[name], rtol, atol, any_order, **options)
            except AssertionError as error:
                raise AssertionError(f"{name}: {error}") from None
        return
    if not isinstance(expected, pd.DataFrame | pd.Series):
        assert isinstance(actual, int | float)
        np.testing.assert_allclose(actual, expected, rtol, atol)
        return
    if expected.index.name == "id":
        expected = expected.reset_index(drop=True)
    if any_order:
        actual, expected = (
            x.sort_values(list(x), key=_rounded, ignore_index=True) for x in (actual, expected)
        )
    is_series = isinstance(expected, pd.Series)
    check = pd.testing.assert_series_equal if is_series else pd.testing.assert_frame_equal
    check(actual, expected, check_dtype=False, check_exact=False, rtol=rtol, atol=atol, **options)


def _rounded(column):
    return column if column.dtype == "category" else column.astype(float).round(6)
