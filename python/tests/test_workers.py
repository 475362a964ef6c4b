"""GrpcMooseRuntime against real `moose-worker` processes on loopback."""

import contextlib
import json
import re
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import pymoose as pm
from parties import Q, alice, assert_close, bob, carole, computation_on, next_line, rep
from pymoose import _commands

X = np.arange(6.0).reshape(2, 3)
PRODUCT = computation_on(rep, pm.mul, [X, X], Q)


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    folders = {role: tmp_path_factory.mktemp(role) for role in ("alice", "bob")}
    (folders["alice"] / "table.csv").write_text("a,b,c\n1,2,3\n4,5,6\n")
    return folders


@pytest.fixture(scope="module")
def cluster(folders):
    with pm.local_cluster([alice, bob, carole], storage=folders) as cluster:
        yield cluster


def is_listening(endpoint):
    host, port = endpoint.rsplit(":", 1)
    with socket.socket() as probe:
        return probe.connect_ex((host, int(port))) == 0


def test_outputs_and_timings(cluster):
    endpoints = {alice: cluster.endpoints["alice"], "bob": cluster.endpoints["bob"]}
    endpoints[carole] = cluster.endpoints["carole"]
    runtime = pm.GrpcMooseRuntime(endpoints, certs=cluster.certs, identity="coordinator")
    outputs, timings = runtime.evaluate_computation(*PRODUCT)
    assert_close(outputs["z"], X * X)
    assert set(timings) == {"alice", "bob", "carole"}
    assert all(isinstance(each, int) and each > 0 for each in timings.values())


def test_merges_the_outputs_of_all_workers(cluster):
    def f(x: pm.Argument(alice, pm.float64)):
        return pm.output("b", x, bob), pm.output("a", pm.greater(x, 2, alice), alice)

    outputs, _ = cluster.evaluate_computation(pm.computation(f), {"x": X})
    assert list(outputs) == ["b", "a"]
    assert_close(outputs["a"], X > 2)


def test_storage_needs_each_owners_approval(cluster, folders):
    @pm.computation
    def copy(target: pm.Argument(bob, vtype=pm.StringType())):
        query = json.dumps({"select_columns": ["c", "a"]})
        return pm.save(target, pm.load("table.csv", query, pm.float64, placement=alice), bob)

    for owner in (alice, bob):
        with pytest.raises(RuntimeError, match="approv"):
            cluster.evaluate_computation(copy, {"target": "copy.npy"})
        cluster.approve(copy, owner, allow={"target": ["copy.npy"]} if owner == bob else None)
    assert cluster.evaluate_computation(copy, {"target": "copy.npy"})[0] == {}
    assert_close(np.load(folders["bob"] / "copy.npy"), [[3.0, 1], [6, 4]])
    with pytest.raises(RuntimeError, match="approv"):
        cluster.evaluate_computation(copy, {"target": "other.npy"})


def test_a_failing_worker_is_an_error_at_the_users_line(cluster):
    line = next_line()
    job = computation_on(bob, lambda x: pm.inverse(x), [np.zeros((2, 2))])
    with pytest.raises(RuntimeError, match=re.escape(line) + "inverse_0"):
        cluster.evaluate_computation(*job)
    # A peer may pass the error on before bob has logged it.
    deadline = time.monotonic() + 10
    while "inverse_0" not in cluster.log(bob):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    assert_close(cluster.evaluate_computation(*PRODUCT)[0]["z"], X * X)


def test_only_the_named_client_may_submit(cluster):
    runtime = pm.GrpcMooseRuntime(cluster.endpoints, cluster.certs, "bob")
    with pytest.raises(RuntimeError, match="bob"):
        runtime.evaluate_computation(*PRODUCT)
    with pytest.raises(ValueError, match="both"):
        pm.GrpcMooseRuntime(cluster.endpoints, cluster.certs)


def test_without_certificates_only_loopback(cluster):
    own_worker = cluster.endpoints["alice"].replace("127.0.0.1", "0.0.0.0")
    with pytest.raises(RuntimeError, match="loopback"):
        pm.GrpcMooseRuntime({alice: own_worker})


def peak_memory(process):
    with open(f"/proc/{process.pid}/status") as status:
        return 1024 * int(re.search(r"VmHWM:\s*(\d+)", status.read())[1])


@contextlib.contextmanager
def plaintext_worker(name, port=0):
    command = [_commands.WORKER, f"--identity={name}", f"--port={port}", "--insecure"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as worker:
        try:
            yield worker, re.search(r"listening on (\S+)", worker.stderr.readline())[1]
        finally:
            worker.kill()


def test_each_worker_gets_only_its_own_arguments():
    def f(x: pm.Argument(alice, pm.float64)):
        return pm.identity(pm.sum(x, placement=alice), bob)

    x = np.ones(8_000_000)
    with plaintext_worker("alice") as (first, here), plaintext_worker("bob") as (second, there):
        runtime = pm.GrpcMooseRuntime({alice: here, bob: there})
        assert runtime.evaluate_computation(pm.computation(f), {"x": x})[0] == {"output_0": x.size}
        assert peak_memory(second) < x.nbytes < peak_memory(first)


def test_as_in_moose_a_worker_may_bear_its_address_and_start_after_the_runtime():
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    runtime = pm.GrpcMooseRuntime({alice: f"127.0.0.1:{port}"})
    runtime.set_default()

    @pm.computation
    def total(x: pm.Argument(alice, pm.float64)):
        return pm.sum(x, placement=alice)

    try:
        with plaintext_worker(f"127.0.0.1:{port}", port):
            assert total(X)[0] == {"output_0": X.sum()}
    finally:
        pm.set_current_runtime(None)
    with pytest.raises(ValueError, match="pm.computation"):
        runtime.evaluate_computation(total.func)


def test_a_worker_that_dies_is_an_error():
    def endless(x: pm.Argument(alice, pm.float64)):
        with alice:
            return pm.fori_loop(0, 1_000_000, lambda _, y: y @ x, x)

    with plaintext_worker("alice") as (worker, endpoint), ThreadPoolExecutor() as pool:
        runtime = pm.GrpcMooseRuntime({alice: endpoint})
        run = pool.submit(runtime.evaluate_computation, pm.computation(endless), {"x": np.eye(300)})
        assert "running" in worker.stderr.readline()
        worker.kill()
        with pytest.raises(RuntimeError, match="alice.*was lost"):
            run.result(timeout=20)


def test_a_query_as_an_argument(cluster):
    @pm.computation
    def column(query: pm.Argument(alice, vtype=pm.StringType())):
        return pm.load("table.csv", query, pm.float64, placement=alice)

    query = json.dumps({"select_columns": ["b"]})
    cluster.approve(column, alice, allow={"query": [query]})
    assert_close(cluster.evaluate_computation(column, {"query": query})[0]["output_0"], [[2], [5]])


def test_a_worker_that_cannot_start(tmp_path):
    missing = {"bob": tmp_path / "missing"}
    with (
        pytest.raises(RuntimeError, match="'bob' did not start"),
        pm.local_cluster(storage=missing),
    ):
        pass


def test_workers_end_with_the_context():
    with pm.local_cluster([alice]) as cluster:
        assert is_listening(cluster.endpoints["alice"])
    assert not is_listening(cluster.endpoints["alice"]) and not cluster.certs.exists()


def test_workers_end_with_a_killed_python(tmp_path):
    script = f"""
import os, tempfile, pymoose as pm
tempfile.tempdir = {str(tmp_path)!r}
with pm.local_cluster(["alice"]) as cluster:
    print(cluster.endpoints["alice"], flush=True)
    os._exit(0)
"""
    endpoint = subprocess.check_output([sys.executable, "-c", script], text=True).strip()
    deadline = time.monotonic() + 20
    while is_listening(endpoint):
        assert time.monotonic() < deadline
        time.sleep(0.02)
