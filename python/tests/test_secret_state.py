import concurrent.futures
import hashlib
import json
import pathlib
import shutil

import numpy as np
import pytest

import pymoose as pm
from parties import Q, alice, assert_close, bob, carole, dave, rep

TRIO = ["alice", "bob", "carole"]
X = np.array([[1.5, -2.25, 1000.0], [0.0, 2.0**-40, -7.0]])
KEPT = pathlib.Path(__file__).parent / "shares"


@pytest.fixture
def folders(tmp_path):
    for name in [*TRIO, "dave"]:
        (tmp_path / name).mkdir()
    return {name: tmp_path / name for name in [*TRIO, "dave"]}


def saving(dtype=Q, keys=("x.shares",), then=lambda x: x):
    def save(x: pm.Argument(alice, pm.float64)):
        own = pm.cast(x, dtype, alice)
        with rep:
            return [pm.save(key, then(own)) for key in keys]

    return pm.computation(save)


def loading(dtype=Q, key="x.shares", placement=rep, receiver=carole):
    def load():
        return pm.output(
            "x",
            pm.cast(pm.load(key, dtype=dtype, placement=placement), pm.float64, receiver),
            receiver,
        )

    return pm.computation(load)


def run(folders, computation, **arguments):
    return (
        pm.LocalMooseRuntime(folders, folders).evaluate_computation(computation, arguments).get("x")
    )


def files(folders, key="x.shares"):
    return {name: (folders[name] / key).read_bytes() for name in TRIO}


def saves(file):
    """The records of a file, as docs/secret-state.md describes it."""
    assert file.startswith(b"moose-shares 1\n")
    return file[len(b"moose-shares 1\n") : -32]


def write(folder, *records, key="x.shares"):
    body = b"moose-shares 1\n" + b"".join(records)
    (folder / key).write_bytes(body + hashlib.sha256(body).digest())


def unsettled(file):
    return saves(file).replace(b'"settled":true', b'"settled":false')


@pytest.mark.parametrize(
    "dtype", [Q, pm.fixed(15, 16, ring=64), pm.fixed(14, 23, ring=64), pm.uint64, pm.bool_]
)
def test_a_secret_comes_back_in_a_later_session(folders, dtype):
    x = np.array([[0.0, 1.0, 1.0]])
    run(folders, saving(dtype), x=x)
    reordered = pm.replicated_placement("other", [carole, alice, bob])
    for placement, receiver in [(rep, alice), (reordered, bob), (reordered, dave)]:
        assert_close(run(folders, loading(dtype, placement=placement, receiver=receiver)), x, 0)
    assert (folders["bob"] / "x.shares").stat().st_mode & 0o777 == 0o600


def test_files_of_format_1_still_open(folders):
    for name in TRIO:
        shutil.copy(KEPT / "1" / f"{name}.shares", folders[name] / "x.shares")
    assert_close(run(folders, loading()), X, 0)


def test_no_partys_parts_add_up_to_the_value_and_each_save_differs(folders):
    seen = set()
    for _ in range(2):
        run(folders, saving(), x=np.zeros(1))
        for file in files(folders).values():
            parts = saves(file).split(b"\n", 1)[1]
            first, second = (int.from_bytes(parts[at : at + 16], "little") for at in (0, 16))
            assert (first + second) % 2**128 > 2**80
            seen |= {first, second}
    assert len(seen) == 6


def test_the_bound_is_kept(folders):
    run(folders, saving(then=pm.sigmoid), x=X)
    assert json.loads(saves(files(folders)["bob"]).split(b"\n")[0])["signed_bits"] <= 43
    run(folders, saving(then=lambda x: x * 100_000), x=X)
    assert_close(run(folders, loading()), X * 100_000)


def test_parts_of_different_saves_are_refused(folders):
    run(folders, saving(keys=["x.shares", "y.shares"], then=pm.shuffle), x=X)
    earlier = files(folders)
    shutil.copy(folders["bob"] / "y.shares", folders["bob"] / "x.shares")
    with pytest.raises(RuntimeError, match="parts of different saves"):
        run(folders, loading())
    run(folders, saving(), x=X)
    (folders["bob"] / "x.shares").write_bytes(earlier["bob"])
    with pytest.raises(RuntimeError, match="parts of different saves"):
        run(folders, loading())


@pytest.mark.parametrize(
    ("stages", "survivor"),
    [("100", 1), ("110", 1), ("111", 1), ("211", 2), ("122", 2)],
)
def test_one_whole_save_survives_wherever_a_run_stops(folders, stages, survivor):
    run(folders, saving(), x=X)
    old = files(folders)
    run(folders, saving(), x=X * 2)
    new = files(folders)
    for name, stage in zip(TRIO, map(int, stages), strict=True):
        write(
            folders[name],
            *[[saves(old[name])], [saves(old[name]), unsettled(new[name])], [saves(new[name])]][
                stage
            ],
        )
    assert_close(run(folders, loading()), X * survivor, 0)
    run(folders, saving(), x=X * 3)
    assert_close(run(folders, loading()), X * 3, 0)


def test_a_first_save_that_did_not_finish_is_refused(folders):
    run(folders, saving(), x=X)
    for name, file in files(folders).items():
        write(folders[name], unsettled(file))
    with pytest.raises(RuntimeError, match="did not finish"):
        run(folders, loading())


def test_a_failed_run_leaves_the_files_as_they_were(folders):
    run(folders, saving(), x=X)
    before = files(folders)
    with pytest.raises(RuntimeError, match="logarithm"):
        run(folders, saving(then=pm.log), x=X)
    with pytest.raises(RuntimeError, match="carole.*cannot open its folder"):
        for name in TRIO[:2]:
            (folders[name] / "sub").mkdir()
        run(folders, saving(keys=["x.shares", "sub/y.shares"]), x=X * 2)
    assert files(folders) == before


def test_saves_at_once_never_leave_a_mixture(folders):
    run(folders, saving(), x=X)

    def save(factor):
        try:
            run(folders, saving(), x=X * factor)
        except RuntimeError as error:
            assert "already being saved" in str(error)

    with concurrent.futures.ThreadPoolExecutor(2) as pool:
        for _ in range(15):
            list(pool.map(save, (2, 3)))
            loaded = run(folders, loading())
            assert_close(loaded, X * round(loaded[0, 2] / 1000), 0)
    assert [path.name for path in folders["alice"].iterdir()] == ["x.shares"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda own: own["bob"][:-1], "damaged"),
        (lambda own: own["bob"][:-40] + bytes([own["bob"][-40] ^ 1]) + own["bob"][-39:], "damaged"),
        (lambda own: own["bob"].replace(b"shares 1", b"shares 2"), "later release"),
        (lambda own: b"", "not a file of shares"),
        (lambda own: own["alice"], "the part of .alice."),
    ],
)
def test_a_bad_file_is_named(folders, change, message):
    run(folders, saving(), x=X)
    (folders["bob"] / "x.shares").write_bytes(change(files(folders)))
    with pytest.raises(RuntimeError, match=f"bob.*x.shares.*{message}"):
        run(folders, loading())


def test_another_type_or_placement_is_refused(folders):
    run(folders, saving(), x=X)
    with pytest.raises(RuntimeError, match=r"holds .*\(24, 40\).* loads .*\(20, 30\)"):
        run(folders, loading(pm.fixed(20, 30)))
    for computation in [loading(pm.uint64, placement=alice), loading(key="x.npy")]:
        with pytest.raises(RuntimeError, match="ends in .shares on a replicated placement"):
            run(folders, computation)


def test_a_rehearsal_reads_the_shares(folders):
    run(folders, saving(), x=X)
    assert loading().rehearse(storage=folders).operations[0].largest == 1000


def test_workers_need_each_owners_approval(folders):
    assert "its share of" in saving().disclosure(bob)
    assert "leaves in the clear" in loading().disclosure(bob)
    with pm.local_cluster(TRIO, {name: folders[name] for name in TRIO}) as cluster:
        cluster.approve(saving(), alice, carole)
        with pytest.raises(RuntimeError, match="bob"):
            cluster.evaluate_computation(saving(), {"x": X})
        cluster.approve(saving(), bob)
        cluster.evaluate_computation(saving(), {"x": X})
        cluster.approve(loading())
        assert_close(cluster.evaluate_computation(loading())[0]["x"], X, 0)


def test_a_save_without_the_guard_claims_no_bound(folders):
    unguarded = pm.LocalMooseRuntime(folders, folders)
    unguarded.guard = "off"
    unguarded.evaluate_computation(saving(), {"x": X})
    assert b'"signed_bits":128' in files(folders)["alice"]
    assert_close(run(folders, loading()), X, 0)
