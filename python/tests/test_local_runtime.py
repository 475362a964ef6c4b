"""Arguments, results and storage in one process."""

import concurrent.futures
import signal
import sys
import threading
import time

import numpy as np
import pytest

import pymoose as pm
from parties import NAMES, RUNTIME, Q, alice, assert_close, bob, computation_on, on, rep, run

X = np.arange(12.0).reshape(3, 4)


def echo(x: pm.Argument(alice, pm.float64)):
    return pm.identity(x, alice)


@pm.computation
def copy(key: pm.Argument(alice, vtype=pm.StringType())):
    return pm.save(key, pm.load(key, dtype=pm.float64, placement=alice), bob)


def long_run():
    def chain(x):
        for _ in range(3000):
            x = x @ x
        return x

    return computation_on(rep, chain, [np.zeros((400, 400))], Q)


@pytest.mark.parametrize(
    "x",
    [
        *(
            X,
            X.T,
            X[::2, ::-1],
            X[:0],
            np.array(2.5),
            np.broadcast_to(X[0], (2, 4)),
            X.astype(">f8"),
        ),
        np.frombuffer(b"\0" + X.tobytes(), offset=1),
        *(X > 5, X.astype(np.uint64), X.astype(np.int32), X.astype(np.float32)),
    ],
)
def test_arguments_come_back(x):
    result = on(bob, pm.identity, x)
    assert result.dtype == x.dtype.newbyteorder("=")
    assert_close(result, x)


def test_pythons_own_numbers_take_the_declared_dtype():
    assert_close(run(echo, x=[1, 2], surplus=object())["output_0"], [1.0, 2])


@pytest.mark.parametrize(
    "arguments",
    [{}, {"x": X.astype(np.float32)}, {"x": "text"}, {"x": None}, {"x": np.ma.masked_less(X, 3)}],
)
def test_wrong_arguments(arguments):
    with pytest.raises(RuntimeError, match="argument .x."):
        run(echo, **arguments)


def test_results_are_the_callers_own():
    x = X.copy()
    references = sys.getrefcount(x)
    run(echo, x=x)["output_0"][:] = -1
    assert (x == X).all() and sys.getrefcount(x) == references

    def twice():
        constant = pm.constant(X, placement=alice)
        return constant, pm.output("again", constant, bob)

    first = run(twice)
    first["output_0"][:] = -1
    assert (first["again"] == X).all() and (run(twice)["output_0"] == X).all()


def test_results_are_in_return_order():
    tags = ["z", "a", "m"]
    assert (
        list(run(lambda: [pm.output(t, pm.constant(1.0, placement=bob), bob) for t in tags]))
        == tags
    )


def test_fresh_randomness():
    def draw():
        with alice:
            return pm.sample(pm.constant([4], vtype=pm.ShapeType()), dtype=pm.ring64)

    assert (run(draw)["output_0"] != run(draw)["output_0"]).all()


def test_identities():
    with pytest.raises(ValueError, match="eve"):
        pm.LocalMooseRuntime(NAMES, {"eve": {}})
    with pytest.raises(RuntimeError, match="'alice' is not among"):
        pm.LocalMooseRuntime(["bob"]).evaluate_computation(pm.computation(echo), {"x": X})
    with pytest.raises(TypeError):
        RUNTIME.evaluate_compiled(pm.trace_and_compile(copy).to_bytes())


def test_storage_is_copied_and_persists():
    mapping = {"alice": {"x": X.copy(), "number": 1.5, "text": "hello"}}
    runtime = pm.LocalMooseRuntime(NAMES, mapping)
    mapping["alice"]["x"][:] = 0
    assert runtime.evaluate_computation(copy, {"key": "x"}) == {}
    assert runtime.evaluate_computation(copy, {"key": "number"}) == {}
    runtime.read_value_from_storage("bob", "x")[:] = 0
    assert_close(runtime.read_value_from_storage("bob", "x"), X)
    assert_close(runtime.read_value_from_storage("bob", "number"), 1.5)
    assert list(mapping) == ["alice"]
    with pytest.raises(TypeError):
        runtime.read_value_from_storage("alice", "text")


@pytest.mark.parametrize("dtype", [*"?bhilBHILfd"])
def test_storage_holds_every_dtype(dtype):
    x = X.astype(dtype)
    RUNTIME.write_value_to_storage("alice", "held", x)
    assert RUNTIME.read_value_from_storage("alice", "held").dtype == x.dtype
    if dtype in "?Lfd":
        run(lambda: pm.save("moved", pm.load("held", dtype=x.dtype, placement=alice), bob))
        assert_close(RUNTIME.read_value_from_storage("bob", "moved"), x)


def test_storage_refusals():
    runtime = pm.LocalMooseRuntime(NAMES, {"alice": {"x": X, "bits": X > 0}})
    with pytest.raises(RuntimeError, match="no such key"):
        runtime.evaluate_computation(copy, {"key": "missing"})
    with pytest.raises(RuntimeError, match="holds Bit, not Float64"):
        runtime.evaluate_computation(copy, {"key": "bits"})
    with pytest.raises(RuntimeError, match="query"):
        runtime.evaluate_computation(
            pm.computation(lambda: pm.load("x", "q", pm.float64, None, alice))
        )
    with pytest.raises(RuntimeError, match="eve"):
        runtime.write_value_to_storage("eve", "x", X)
    with pytest.raises(RuntimeError, match="eve"):
        runtime.read_value_from_storage("eve", "x")
    for wrong in ([1.0], X.astype(complex)):
        with pytest.raises(TypeError):
            runtime.write_value_to_storage("alice", "x", wrong)


def test_folders_as_storage(tmp_path):
    np.save(tmp_path / "x.npy", X)
    runtime = pm.LocalMooseRuntime(NAMES, {"alice": tmp_path})
    runtime.evaluate_computation(copy, {"key": "x.npy"})
    assert_close(runtime.read_value_from_storage("bob", "x.npy"), X)


def test_threads_share_a_runtime():
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda i: on(rep, lambda x: x * x + i, X, fixed=Q), range(20))
    for i, result in enumerate(results):
        assert_close(result, X * X + i)


def test_ctrl_c_stops_a_run_that_shows_progress(capsys):
    runtime = pm.LocalMooseRuntime(NAMES)
    runtime.progress = True
    shown = []

    def interrupt():  # This thread can only run because the run releases the GIL.
        while "% done" not in "".join(shown):
            time.sleep(0.01)
            shown.append(capsys.readouterr().err)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    threading.Thread(target=interrupt, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        runtime.evaluate_computation(*long_run())
    assert_close(runtime.evaluate_computation(pm.computation(echo), {"x": X})["output_0"], X)


def test_timeout_and_guard():
    runtime = pm.LocalMooseRuntime(NAMES)
    job = computation_on(rep, lambda x: x**8, [np.array(1e6)], Q)
    runtime.guard = "off"
    assert runtime.evaluate_computation(*job)["z"] < 1e40
    runtime.guard = "typo"
    with pytest.raises(ValueError, match="careful"):
        runtime.evaluate_computation(*job)
    runtime.guard, runtime.timeout = "fast", 0.05
    with pytest.raises(RuntimeError, match="time"):
        runtime.evaluate_computation(*long_run())


def test_a_string_and_a_number_can_be_written_to_storage():
    runtime = pm.LocalMooseRuntime(NAMES)
    runtime.write_value_to_storage(alice, "name", "number")
    runtime.write_value_to_storage(alice, "number", 2.5)

    def f():
        with alice:
            return pm.load("number", dtype=pm.float64), pm.load("name", vtype=pm.StringType())

    assert runtime.evaluate_computation(pm.computation(f)) == {
        "output_0": 2.5,
        "output_1": "number",
    }
