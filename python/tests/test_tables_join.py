import numpy as np
import pandas as pd
import pytest

import pymoose as pm
from frames import Parties, assert_same, random_table
from parties import alice, bob, carole, rep, run

everywhere = pytest.mark.parametrize("placement", [rep, carole], ids=["shares", "host"])


@pytest.fixture
def parties(tmp_path):
    return Parties(tmp_path)


@everywhere
@pytest.mark.parametrize("by_tags", [False, True])
@pytest.mark.parametrize(
    ("left", "right", "ids"), [(40, 23, 50), (9, 64, 64), (16, 16, 16), (1, 1, 1), (1, 7, 7)]
)
def test_a_join_matches_pandas(parties, placement, by_tags, left, right, ids):
    a, b = random_table(left, left, ids), random_table(100 + right, right, ids)
    joined = parties.run(lambda a, b: a.merge(b, by_tags=by_tags), a, b, placement=placement)
    assert len(joined) > 0
    assert_same(joined, a.merge(b, on="id"), any_order=True)


@everywhere
@pytest.mark.parametrize("by_tags", [False, True])
@pytest.mark.parametrize("rows", [0, 5])
def test_no_match(parties, placement, by_tags, rows):
    a, b = random_table(0, 6), random_table(1, rows, prefix="b").rename(index=str.lower)

    def study(a, b):
        joined = a.merge(b, by_tags=by_tags)
        return {"rows": joined, "count": joined["x"].count(), "max": joined["x"].max()}

    expected = {"rows": a.merge(b, on="id"), "count": 0, "max": np.nan}
    assert_same(parties.run(study, a, b, placement=placement), expected)


def three_tables():
    return random_table(1, 30, 36), random_table(2, 25, 36, "b"), random_table(3, 33, 36, "c")


@everywhere
@pytest.mark.parametrize(
    "chain",
    [
        lambda a, b, c: a.merge(b, on="id").merge(c, on="id"),
        lambda a, b, c: a.merge(b.merge(c, on="id")[["cx", "bcolour"]], on="id"),
        lambda a, b, c: a.join([b, c], how="inner"),
        lambda a, b, c: a.merge(b, on="id").rename(columns={"x": "cx"}).merge(c, on="id"),
        lambda a, b, c: a[a["x"] > 3].merge(b, on="id").merge(c[c["ck"] != 0]["cy"], on="id"),
    ],
)
def test_a_chain_is_one_join(parties, placement, chain):
    frames = three_tables()
    assert parties.computation(chain, *frames).to_textual().count("= Join") == 1
    joined = parties.run(chain, *frames, placement=placement)
    assert len(joined) > 3
    assert_same(joined, chain(*frames), any_order=True)


def test_a_join_by_tags_carries_filters_and_new_columns(parties):
    def study(a, b, **options):
        a = a.assign(tall=a["x"] > 5)
        joined = a[a["colour"] != "red"].merge(b, on="id", **options)
        return joined[joined["tall"]]

    a, b, _ = three_tables()
    assert_same(
        parties.run(lambda a, b: study(a, b, by_tags=True), a, b), study(a, b), any_order=True
    )


def test_a_list_of_ids_picks_rows(parties):
    a, b, _ = three_tables()
    assert_same(
        parties.run(lambda a, b: a.merge(b), a[[]], b), b[b.index.isin(a.index)], any_order=True
    )


def test_row_numbers_lead_back_to_the_ids(parties):
    a, b, _ = three_tables()
    joined = parties.run(lambda a, b: a.assign(row=a.row_numbers()).merge(b), a, b)
    assert sorted(a.index[joined["row"]]) == sorted(a.index.intersection(b.index))
    np.testing.assert_allclose(joined["bx"], b["bx"][a.index[joined["row"]]], atol=1e-11)


def test_stacked_tables_are_joined(parties):
    a, b, _ = three_tables()
    joined = parties.run(lambda x, y, b: pm.concat([x, y]).merge(b), a[:11], a[11:], b)
    assert_same(joined, a.merge(b, on="id"), any_order=True)


def test_the_order_of_the_matches_is_random(parties):
    a, b, _ = three_tables()
    first, second = (parties.run(lambda a, b: a.merge(b)["x"], a, b) for _ in range(2))
    assert sorted(first) == sorted(second)
    assert list(first) != list(second)


def test_the_owner_refuses_a_repeated_id(parties):
    a, b, _ = three_tables()
    with pytest.raises(RuntimeError, match="same id in two rows"):
        parties.run(lambda a, b: a.merge(b), a, pd.concat([b, b[:1]]))


def test_an_id_in_two_stacked_tables_is_refused(parties):
    a, b, _ = three_tables()
    with pytest.raises(RuntimeError, match="(?i)duplicate|same id|twice"):
        parties.run(lambda x, y, b: pm.concat([x, y]).merge(b), a[:11], a[10:], b)


@everywhere
@pytest.mark.parametrize("by_tags", [False, True])
@pytest.mark.parametrize("repeated", [2, 9], ids=["matched", "unmatched"])
def test_repeated_ids_of_an_expression_are_refused(placement, by_tags, repeated):
    def study(left: pm.Argument(alice, pm.uint64), right: pm.Argument(bob, pm.uint64)):
        a = pm.Series(pm.cast(left, pm.float64, alice), "a", ids=left).to_frame()
        b = pm.Series(pm.cast(right, pm.float64, bob), "b", ids=right)
        with placement:
            return a.merge(b, by_tags=by_tags).sum().reveal(to=carole)

    assert_same(
        run(study, left=[1, 2, 3], right=[3, 9, 2])["output_0"], pd.Series({"a": 5, "b": 5})
    )
    with pytest.raises(RuntimeError, match="(?i)duplicate|same id|twice"):
        run(study, left=[1, 2, 3], right=[repeated, 9, 2])
    unguarded = pm.LocalMooseRuntime(["alice", "bob", "carole"])
    unguarded.guard = "off"
    with pytest.raises(RuntimeError, match="(?i)duplicate|same id|twice"):
        unguarded.evaluate_computation(
            pm.computation(study),
            {"left": np.uint64([1, 2, 3]), "right": np.uint64([repeated, 9, 2])},
        )


def test_only_a_join_by_tags_discloses_the_match_count(parties):
    def page(by_tags):
        def study(a, b):
            return a.merge(b, by_tags=by_tags)["x"].mean()

        return parties.computation(study, *three_tables()[:2]).disclosure()

    assert "match count" in page(by_tags=True)
    assert "match count" not in page(by_tags=False)


@pytest.mark.parametrize("by_tags", [False, True])
def test_the_chain_can_be_rehearsed(parties, by_tags):
    def study(a, b):
        joined = a.merge(b, by_tags=by_tags)
        groups = joined.groupby("colour", min_count=2)["bx"].agg(["mean", "min", "max"])
        return {"groups": groups, "described": joined.describe(), "rows": joined[joined["x"] > 5]}

    rehearsal = parties.computation(study, *three_tables()[:2]).rehearse(storage=parties.storage)
    assert rehearsal.failure is None
    errors = {row.name: row.error for row in rehearsal.operations}
    assert errors["join_0"] < 1e-11
    assert errors["group_by_0"] < 1e-10


@pytest.mark.parametrize(
    ("study", "message"),
    [
        (lambda a, b, c: a.merge(b, how="left"), "a join is inner"),
        (lambda a, b, c: a.merge(b, on="k"), "on their index_col"),
        (lambda a, b, c: a.join(a), r"both tables have the columns \['k'"),
        (lambda a, b, c: a.merge(b).merge(c, by_tags=True), "by tags takes two"),
        (lambda a, b, c: a.merge(b, by_tags=True).merge(c), "by tags takes two"),
        (lambda a, b, c: a.merge(b).assign(z=1).merge(c), "merge all the tables first"),
        (lambda a, b, c: (j := a.merge(b))[j["x"] > 0].merge(c), "merge all the tables first"),
        (lambda a, b, c: a.merge(pm.Table(b.values, b.columns)), "has no ids"),
        (lambda a, b, c: pm.concat([a, b], axis=1), "merge them"),
        (lambda a, b, c: a["x"] + b["bx"], "of different tables"),
    ],
)
def test_mistakes(parties, study, message):
    with pytest.raises(ValueError, match=message):
        parties.run(study, *three_tables())


def test_two_owners_need_a_placement():
    a, b = (pm.read_csv("t.csv", ["x"], "id", placement=owner) for owner in (alice, bob))
    with pytest.raises(ValueError, match="alice and bob need a placement"):
        a.merge(b)


def test_the_review_warns_of_released_rows(parties):
    def page(release):
        return parties.computation(
            lambda a, b: release(a.merge(b)), *three_tables()[:2]
        ).disclosure()

    assert "alice's data leaves in the clear" in page(lambda joined: joined[["x"]])
    assert "data leaves in the clear" not in page(lambda joined: joined["x"].mean())
